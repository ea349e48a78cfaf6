// Package runneltest talks to an agent from a test. The agent runs on a real
// runner and an embedded NATS without a socket, so schemas, roles, checks and
// approvals hold as they do in production. Package script gives it a model.
package runneltest

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/runnel-dev/runnel/internal/bus"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/runner"
)

// patience bounds each thing that a chat is asked to do.
const patience = time.Minute

// T is the part of [testing.TB] that a chat uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// A Chat is one thread with an agent. Its methods wait until the agent has ended
// its turn or waits on a person, and fail the test if they are refused.
type Chat struct {
	// Actor is who speaks: at first "tester", who has no roles.
	Actor *pb.Actor
	// PageContext goes with each message.
	PageContext json.RawMessage

	t      T
	runs   *command.Client
	thread string
	last   *Turn
}

// Start runs the agent until the test ends.
func Start(t T, agent Agent) *Chat {
	t.Helper()
	c := &Chat{Actor: &pb.Actor{Principal: &pb.Principal{Subject: "tester"}}, t: t, thread: ulid.Make().String()}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()

	dir, err := os.MkdirTemp("", "runneltest")
	c.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // What is left is the system's to clear.
	server, err := bus.Start(bus.Options{Dir: dir, Logger: slog.New(slog.DiscardHandler)})
	c.must(err)
	t.Cleanup(server.Close)
	nc, err := server.Connect()
	c.must(err)
	t.Cleanup(nc.Close)
	l, err := log.Open(ctx, nc, log.Options{Provision: true})
	c.must(err)
	t.Cleanup(l.Close)
	c.runs, err = command.NewClient(l)
	c.must(err)
	t.Cleanup(c.runs.Close)

	// Errors are printed because a tool's panic is one, with its stack.
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	r, err := runner.New(ctx, runner.Options{Log: l, Agents: []*runner.Agent{agent.forRunner()}, Logger: logger, Grace: time.Millisecond})
	c.must(err)
	serving, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var failure error
	running.Go(func() { failure = r.Run(serving) })
	t.Cleanup(func() {
		stop()
		running.Wait()
		c.must(failure)
	})
	return c
}

// Say sends a message.
func (c *Chat) Say(text string) *Turn {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	started, err := c.runs.Start(ctx, &pb.Spec{
		Actor: c.Actor, Thread: c.thread, Via: "test", PageContext: string(c.PageContext),
		Input: []*pb.Message{{Role: pb.Message_USER, Parts: run.TextParts(text)}},
	})
	c.must(err)
	defer started.Close()
	c.must(settle(ctx, started.View))
	return c.read(ctx, c.Actor, started.Run)
}

// Approve approves the given calls of the latest turn, or all that wait for it.
// Where a role decides, it does so as someone else who holds that role.
func (c *Chat) Approve(calls ...Call) *Turn {
	c.t.Helper()
	return c.decide(c.waiting(calls, false), func(d *pb.Decision) { d.Verdict = pb.Decision_APPROVE })
}

// Reject is the opposite of [Chat.Approve]. The model reads the reason.
func (c *Chat) Reject(reason string, calls ...Call) *Turn {
	c.t.Helper()
	return c.decide(c.waiting(calls, false), func(d *pb.Decision) { d.Verdict, d.Reason = pb.Decision_REJECT, reason })
}

// Answers hold the values for each question, by its id.
type Answers map[string][]string

// Answer answers the first open set of questions.
func (c *Chat) Answer(answers Answers) *Turn {
	c.t.Helper()
	return c.decide(c.waiting(nil, true)[:1], func(d *pb.Decision) {
		d.Verdict, d.Answers = pb.Decision_APPROVE, map[string]*pb.Decision_Answer{}
		for id, values := range answers {
			d.Answers[id] = &pb.Decision_Answer{Values: values}
		}
	})
}

// waiting returns the chosen calls, or else those that wait for answers or for approval.
func (c *Chat) waiting(chosen []Call, questions bool) []Call {
	c.t.Helper()
	if c.last == nil {
		c.t.Fatalf("runneltest: nothing has been said yet")
	}
	if len(chosen) > 0 {
		return chosen
	}
	for _, call := range c.last.Calls {
		if call.Status == Waiting && questions == (call.Questions != nil) {
			chosen = append(chosen, call)
		}
	}
	if len(chosen) == 0 {
		c.t.Fatalf("runneltest: no call waits for that; the calls are %v, and the turn's error is %v", c.last.Calls, c.last.Err)
	}
	return chosen
}

func (c *Chat) decide(calls []Call, fill func(*pb.Decision)) *Turn {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, call := range calls {
		decider, d := c.last.actor, &pb.Decision{Call: call.ID}
		if role := call.Approval.GetRole(); role != "" {
			who := decider.Principal
			decider = &pb.Actor{Principal: &pb.Principal{Tenant: who.Tenant, Issuer: who.Issuer, Subject: who.Subject + "'s " + role}, Roles: []string{role}}
		}
		fill(d)
		_, err := c.runs.Decide(ctx, call.run, "", &pb.Decide{Actor: decider, Via: "test", Decisions: []*pb.Decision{d}})
		c.must(err)
	}
	return c.read(ctx, c.last.actor, c.last.run)
}

func (c *Chat) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("runneltest: %v", err)
	}
}
