//go:build wide

package wide

import (
	"bufio"
	"context"
	"flag"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runnel-dev/runnel/internal/proctest"
	"github.com/runnel-dev/runnel/pkg/client"
)

var (
	program     = flag.String("runnel", proctest.Binary("runnel"), "the binary to measure")
	extraConfig = flag.String("config", "", "more YAML for its config, such as 'retention: {threads: 1m}'")
)

// patience is how long one job may take.
const patience = time.Minute

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}

// A site is a deployment on an empty store, with its world and its clients.
type site struct {
	*proctest.Site
	world
	t *testing.T

	server           *proctest.Process // "runnel serve", or in a cluster the runner.
	metrics          string
	agui, a2a, genui string // The edges' URLs.
	api              *client.Client
}

func newSite(t *testing.T) *site {
	s := &site{Site: proctest.NewSite(t), t: t}
	s.Config = proctest.Write(t, s.Dir, "runnel.yaml", s.serve(t)+*extraConfig)
	return s
}

// single starts "runnel serve".
func single(t *testing.T) *site {
	s := newSite(t)
	s.server, s.metrics = s.Serve(*program, filepath.Join(s.Dir, "data")), proctest.FreeAddr(t)
	s.server.Args = append(s.server.Args, "--metrics-listen", s.metrics)
	s.server.Up()
	return s.connect(s.server, s.server, s.server)
}

// cluster starts three NATS nodes, and a process for each of the four services.
func cluster(t *testing.T) *site {
	s := newSite(t)
	s.StartNATS(3)
	up := func(service string) *proctest.Process {
		p := s.Service(*program, service, 0)
		p.Up()
		return p
	}
	s.server = up("runner")
	return s.connect(up("agui-edge"), up("a2a-edge"), up("genui"))
}

func (s *site) connect(agui, a2a, genui *proctest.Process) *site {
	s.agui, s.a2a, s.genui = "http://"+agui.Addr, "http://"+a2a.Addr, "http://"+genui.Addr
	var err error
	// With no patience the client repeats no call, so it hides no failure.
	s.api, err = client.New(s.agui, client.Options{HTTP: web, Patience: time.Nanosecond})
	s.must(err)
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// attempt gives the order an id, and has the job do it.
func (s *site) attempt(j job, o order) (receipt, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	return j(s, ctx, o.numbered())
}

// repeat does a job count times, so many at once, and fails the test if one goes wrong.
func (s *site) repeat(count, atOnce int, j job, o order) []receipt {
	s.t.Helper()
	receipts := make([]receipt, count)
	proctest.Together(s.t, count, atOnce, func(n int) (err error) {
		receipts[n], err = s.attempt(j, o)
		return err
	})
	return receipts
}

// stored sums the streams, once the runners have finished.
func (s *site) stored() (bytes, writes float64) {
	s.AwaitIdle()
	for _, name := range []string{proctest.RunStream, proctest.ThreadStream, "RUNNEL_JOURNAL", "RUNNEL_INDEX", "RUNNEL_RECORDS", proctest.WorkStream} {
		s.Inspect(name, name+" answers", func(stream jetstream.Stream) bool {
			state := stream.CachedInfo().State
			bytes, writes = bytes+float64(state.Bytes), writes+float64(state.LastSeq)
			return true
		})
	}
	return bytes, writes
}

// gauges returns the server's metrics, by name.
func (s *site) gauges() map[string]float64 {
	s.t.Helper()
	body, err := fetch(s.t.Context(), http.MethodGet, "http://"+s.metrics+"/metrics", nil)
	s.must(err)
	defer body.Close()
	gauges := map[string]float64{}
	for lines := bufio.NewScanner(body); lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), " ")
		gauges[name], _ = strconv.ParseFloat(value, 64) // Comments give 0.
	}
	return gauges
}
