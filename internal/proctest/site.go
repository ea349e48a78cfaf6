//go:build linux

package proctest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runnel-dev/runnel/internal/bustest"
)

// The streams of a deployment with the default namespace and one partition.
const (
	RunStream     = "RUNNEL_RUNS_0"
	ThreadStream  = "RUNNEL_THREADS_0"
	JournalStream = "RUNNEL_JOURNAL"
	WorkStream    = "RUNNEL_WORK"
)

// A Site is the processes of one deployment.
type Site struct {
	Dir    string // Holds their logs and stores.
	Config string // The path of the config that services get.
	NATS   string // The addresses that they connect to.
	Nodes  []*Process

	t *testing.T
}

// NewSite returns a site with no process. After a failure its folder is kept.
func NewSite(t *testing.T) *Site {
	dir, err := os.MkdirTemp("", "runnel-site-") //nolint:usetesting // It may outlive the test.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("logs and stores are in", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return &Site{Dir: dir, t: t}
}

// Process returns a process, not yet started, that ends with the test.
func (s *Site) Process(name, addr, health string, args ...string) *Process {
	p := &Process{t: s.t, Name: name, Addr: addr, Health: health, Args: args, Log: filepath.Join(s.Dir, name+".log")}
	s.t.Cleanup(p.close)
	return p
}

// StartNATS starts a server, or a cluster, that fsyncs every write.
func (s *Site) StartNATS(nodes int) {
	var urls, routes []string
	for range nodes {
		urls, routes = append(urls, FreeAddr(s.t)), append(routes, FreeAddr(s.t))
	}
	for i := range nodes {
		name, monitor := fmt.Sprint("nats", i), FreeAddr(s.t)
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {store_dir: %q, sync_interval: always}\n", name, urls[i], monitor, filepath.Join(s.Dir, name))
		if nodes > 1 {
			config += fmt.Sprintf("cluster {name: site, listen: %q, routes: [\"nats://%s\"]}\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		s.Nodes = append(s.Nodes, s.Process(name, monitor, "/healthz", Binary("nats-server"), "-c", Write(s.t, s.Dir, name+".conf", config)))
		s.Nodes[i].Start()
	}
	for _, node := range s.Nodes {
		node.AwaitReady()
	}
	s.NATS = strings.Join(urls, ",")
}

// Service returns a process of one service, not yet started.
func (s *Site) Service(program, service string, n int) *Process {
	addr := FreeAddr(s.t)
	return s.Process(fmt.Sprint(service, n), addr, "/readyz", program, service, "--config", s.Config, "--nats", s.NATS, "--listen", addr)
}

// Serve returns a process of all services and the embedded NATS, not yet started.
func (s *Site) Serve(program, data string) *Process {
	addr := FreeAddr(s.t)
	s.NATS = FreeAddr(s.t)
	return s.Process("serve", addr, "/readyz", program, "serve", "--config", s.Config, "--data", data, "--listen", addr, "--nats-listen", s.NATS)
}

// Inspect calls look with a stream, over a new connection, until it is content.
func (s *Site) Inspect(name, what string, look func(jetstream.Stream) bool) {
	bustest.Eventually(s.t, what, func() bool {
		defer time.Sleep(50 * time.Millisecond)
		nc, err := nats.Connect(s.NATS)
		if err != nil {
			return false
		}
		defer nc.Close()
		js, err := jetstream.New(nc)
		if err != nil {
			return false
		}
		ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Second)
		defer cancel()
		stream, err := js.Stream(ctx, name)
		return err == nil && look(stream)
	})
}

// AwaitIdle waits until the runners have nothing left to do.
func (s *Site) AwaitIdle() {
	s.Inspect(WorkStream, "the work queue is empty", func(stream jetstream.Stream) bool { return stream.CachedInfo().State.Msgs == 0 })
}
