// Package exampletest gives examples a deployment to talk to. They have no test
// to fail, so it panics.
package exampletest

import (
	"context"
	"log/slog"
	"os"
	"sync"

	"github.com/runnel-dev/runnel/internal/bus"
	"github.com/runnel-dev/runnel/internal/must"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/model/script"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/runner"
)

// A Deployment is a NATS server on loopback, and a runner of the agent "shop",
// which always says "It has shipped."
type Deployment struct {
	URL string // Of the NATS server.
	// Stop ends it, and removes its store.
	Stop func()

	runs *command.Client
}

// Start returns a deployment that has no runs yet.
func Start() *Deployment {
	ctx, cancel := context.WithCancel(context.Background())
	dir, quiet := must.Get(os.MkdirTemp("", "runnel-example")), slog.New(slog.DiscardHandler)
	server := must.Get(bus.Start(bus.Options{Dir: dir, Listen: "127.0.0.1:0", Logger: quiet}))
	nc := must.Get(server.Connect())
	l := must.Get(log.Open(ctx, nc, log.Options{Provision: true}))
	shop := &runner.Agent{Name: "shop", Model: script.Always(script.Text("It has ", "shipped."))}
	r := must.Get(runner.New(ctx, runner.Options{Log: l, Agents: []*runner.Agent{shop}, Logger: quiet}))
	var running sync.WaitGroup
	running.Go(func() {
		if err := r.Run(ctx); err != nil {
			panic(err)
		}
	})
	runs := must.Get(command.NewClient(l))
	return &Deployment{URL: server.URL(), runs: runs, Stop: func() {
		cancel()
		running.Wait()
		runs.Close()
		l.Close()
		nc.Close()
		server.Close()
		_ = os.RemoveAll(dir) // What is left is the system's to clear.
	}}
}

// Say starts a run as "ana", and returns its id.
func (d *Deployment) Say(text string) string {
	started := must.Get(d.runs.Start(context.Background(), &pb.Spec{
		Actor: &pb.Actor{Principal: &pb.Principal{Subject: "ana"}},
		Input: []*pb.Message{{Role: pb.Message_USER, Parts: run.TextParts(text)}},
	}))
	started.Close()
	return started.Run
}
