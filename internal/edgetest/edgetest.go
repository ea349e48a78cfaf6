// Package edgetest gives an edge's tests a real runner on a real NATS server.
package edgetest

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/runner"
)

// Start runs the agents until the test ends, and returns an edge in front of
// them. Its callers send "Authorization: Bearer" and what [Actor] takes.
func Start(t testing.TB, agents ...*runner.Agent) *edge.Edge {
	t.Helper()
	return StartWith(t, runner.Options{Agents: agents})
}

// StartWith is [Start] for a runner with more options. It supplies their Log.
func StartWith(t testing.TB, opts runner.Options) *edge.Edge {
	t.Helper()
	server := bustest.Server(t)
	opts.Log = bustest.Log(t, server)
	Runner(t, opts)
	return &edge.Edge{Runs: Client(t, bustest.Log(t, server)), Authenticate: authenticate, Logger: Logger(t), Serving: t.Context()}
}

// Runner starts a runner. It drains when stop is called or the test ends, with
// next to no grace period unless the options give one.
func Runner(t testing.TB, opts runner.Options) (stop func()) {
	t.Helper()
	opts.Logger, opts.Grace = Logger(t), max(opts.Grace, 1)
	r, err := runner.New(bustest.Context(t), opts)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := r.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// Client returns a command client that is closed when the test ends.
func Client(t testing.TB, l *log.Log) *command.Client {
	t.Helper()
	c, err := command.NewClient(l)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// Logger returns a logger that writes to the test's output.
func Logger(t testing.TB) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }

// Actor reads "subject,role,scope:id,…". A subject may start with "tenant/".
func Actor(text string) *pb.Actor {
	fields := strings.Split(text, ",")
	actor := &pb.Actor{Principal: &pb.Principal{Subject: fields[0]}, Scopes: run.Scopes(fields[1:])}
	if tenant, subject, ok := strings.Cut(fields[0], "/"); ok {
		actor.Principal = &pb.Principal{Tenant: tenant, Subject: subject}
	}
	for _, role := range fields[1:] {
		if !strings.HasPrefix(role, "scope:") {
			actor.Roles = append(actor.Roles, role)
		}
	}
	return actor
}

func authenticate(r *http.Request) (*pb.Actor, time.Time, error) {
	text, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		return nil, time.Time{}, refusal.New(refusal.Unauthenticated, "send an API key as a bearer token")
	}
	return Actor(text), time.Time{}, nil
}
