//go:build chaos

package chaos

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/runnel-dev/runnel"
	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/proctest"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/script"
)

const viewingConfig = `
agents: {shop: {model: script}}
runner: {concurrency: 6000, lease: 2m, grace: 1s}
`

// maxViewerBytes is what one viewer may add to an edge's resident memory.
const maxViewerBytes = 60 << 10

// Each case has an edge process of its own. Its viewers arrive all at once, hang
// up, and come back all at once, while every run is in the middle of a reply.
func TestViewersCostAnEdgeLittle(t *testing.T) {
	total := 5000
	if testing.Short() {
		total = 1500
	}
	s := newSite(t)
	s.StartNATS(1)
	reply := script.Always(script.Text(script.Words(strings.Repeat("And so on. ", 7)+"Waiting.")...), script.Wait(s.gate), script.Text("Released."))
	s.Config = proctest.Write(t, s.Dir, "viewing.yaml", viewingConfig)
	s.runHere(s.Config, reply)
	s.startEdges(1, "agui-edge")
	runs := make([]string, total)
	proctest.Together(t, total, 32, func(n int) error {
		c := s.client(fmt.Sprint("job", n), 0)
		runs[n] = c.start(c.job, "")
		return nil
	})
	consumers := s.consumers()

	var viewers []viewer
	for i, c := range []struct {
		name, path string
		runs       int
	}{
		{"native, one run", "/v1/runs/%s/frames", 1},
		{"AG-UI, one run", "/agui/shop/runs/%s", 1},
		{"native, a run each", "/v1/runs/%s/frames", total},
		{"AG-UI, a run each", "/agui/shop/runs/%s", total},
	} {
		hangUp(viewers)
		edge := s.Service(proctest.Binary("runnel"), "agui-edge", i+1)
		edge.Up()
		join := func(count int) time.Duration {
			began := time.Now()
			viewers = make([]viewer, count)
			proctest.Together(t, count, count, func(n int) (err error) {
				viewers[n], err = view(t.Context(), "http://"+edge.Addr+fmt.Sprintf(c.path, runs[n%c.runs]))
				return err
			})
			return time.Since(began).Round(10 * time.Millisecond)
		}
		join(32) // Pages in the code.
		before := edge.Resident()
		for _, round := range []string{"arrive", "come back"} {
			hangUp(viewers)
			bustest.Eventually(t, "the edge has let its viewers go", func() bool { return edge.OpenFiles() < 32 })
			took := join(total)
			each := (edge.Resident() - before) / total
			t.Logf("%s: %d viewers %s in %v, at %.1f KiB each", c.name, total, round, took, float64(each)/1024)
			if each > maxViewerBytes {
				t.Errorf("%s: that is over %d KiB", c.name, maxViewerBytes>>10)
			}
		}
		if now := s.consumers(); now != consumers {
			t.Errorf("%s: JetStream had %d consumers, and has %d", c.name, consumers, now)
		}
	}
	close(s.gate)
	proctest.Together(t, total, total, func(n int) error { return viewers[n].await("Released.") })
	hangUp(viewers)
}

// runHere runs a runner in this process, with m as its model "script".
func (s *site) runHere(config string, m model.Model) {
	var runner errgroup.Group
	runner.Go(func() error {
		return runnel.Run(s.t.Context(),
			runnel.Options{Models: map[string]model.Model{"script": m}, Logger: slog.New(slog.DiscardHandler)},
			runnel.Process{Service: runnel.Runner, NATS: s.NATS, Listen: "127.0.0.1:0", Config: config})
	})
	s.t.Cleanup(func() {
		if err := runner.Wait(); err != nil {
			s.t.Error(err)
		}
	})
}

type viewer struct {
	lines *bufio.Scanner
	leave func()
}

// view opens a stream and reads all that the model has said so far.
func view(ctx context.Context, url string) (viewer, error) {
	ctx, cancel := context.WithTimeout(ctx, jobTime)
	v := viewer{leave: cancel}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return v, err
	}
	res, err := web.Do(req) //nolint:bodyclose // Leaving closes it.
	if err != nil {
		return v, err
	}
	v.lines = bufio.NewScanner(res.Body)
	return v, v.await("Waiting.")
}

func (v viewer) await(text string) error {
	last := ""
	for v.lines.Scan() {
		if last = v.lines.Text(); strings.Contains(last, text) {
			return nil
		}
	}
	return fmt.Errorf("a stream ended with %q before %q: %w", last, text, v.lines.Err())
}

func hangUp(viewers []viewer) {
	for _, v := range viewers {
		v.leave()
	}
}

// consumers counts those of the streams that viewers read.
func (s *site) consumers() (count int) {
	for _, name := range []string{proctest.RunStream, proctest.ThreadStream} {
		s.Inspect(name, name+" answers", func(stream jetstream.Stream) bool {
			count += stream.CachedInfo().State.Consumers
			return true
		})
	}
	return count
}
