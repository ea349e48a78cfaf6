package runner_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runnel-dev/runnel/internal/budget"
	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/edgetest"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/script"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/runner"
)

// Months, so that a test at midnight seldom meets a reset.
var (
	actorCost  = budget.Meter{Scope: budget.Actor, Period: budget.Month, Unit: budget.Cost}
	tenantCost = budget.Meter{Scope: budget.Tenant, Period: budget.Month, Unit: budget.Cost}
	runCost    = budget.Meter{Scope: budget.Run, Unit: budget.Cost}
)

// wholeCall is the worst case of a call by a [priced] agent.
const wholeCall = 8192

func budgeted(limits budget.Limits) runner.Options {
	return runner.Options{Budgets: budget.Policy{Currency: "USD", Rules: []budget.Rule{{Limits: limits}}}}
}

// priced makes each output token cost one billionth, and input nothing.
func priced(a *runner.Agent) *runner.Agent {
	a.Price = &budget.Price{Output: 1_000_000}
	return a
}

func uses(output int) script.Piece {
	return script.Usage(&pb.Usage{InputTokens: 10, OutputTokens: uint32(output)})
}

func onThread(thread string) func(*pb.Spec) { return func(s *pb.Spec) { s.Thread = thread } }

// stands waits until ana's last budget has these amounts.
func (w *world) stands(spent, reserved int64) {
	w.Helper()
	bustest.Eventually(w.T, fmt.Sprintf("%d is spent and %d reserved", spent, reserved), func() bool {
		report, err := w.Budgets(w.ctx, &pb.BudgetQuery{Actor: ana, Tenant: true})
		w.ok(err)
		line := report.Lines[len(report.Lines)-1]
		return line.Spent == spent && line.Reserved == reserved
	})
}

func TestAHundredRunsOnTwoRunnersStayWithinABudgetForTen(t *testing.T) {
	w, gate := newWorldAlone(t), make(chan struct{})
	var calls [2]atomic.Int32
	const each = 8000 // What ten leave over is too little for another call.
	for i := range calls {
		opts := budgeted(budget.Limits{tenantCost: 10*each + 200, actorCost: 100 * each})
		opts.Concurrency, opts.Lease = 50, 30*time.Second
		w.runner(opts, priced(agent(script.Model(func(_ context.Context, req *model.Request) script.Reply {
			calls[i].Add(1)
			return script.Reply{script.Wait(gate), script.Text("hi"), uses(min(each, req.MaxTokens))}
		}))))
	}
	var runs [100]*viewer
	var starting sync.WaitGroup
	for i := range runs {
		starting.Go(func() {
			runs[i] = w.say("go", onThread(fmt.Sprint(i)), func(s *pb.Spec) { s.Actor = edgetest.Actor(fmt.Sprint("user", i%7)) })
		})
	}
	starting.Wait()
	close(gate)
	codes, claims := map[string]int{}, map[string]bool{}
	for _, v := range runs {
		codes[v.until(func() bool { return v.End != nil }).End.Code]++
		claims[v.Claim.Runner] = true
	}
	want(w, "the outcomes", fmt.Sprint(codes), "map[:10 budget_exhausted:90]")
	want(w, "the model calls", calls[0].Load()+calls[1].Load(), 10)
	want(w, "the runners at work", len(claims), 2)
	w.stands(10*each, 0)
}

func TestARunWaitsForAnotherRunnersReservation(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	opts := budgeted(budget.Limits{actorCost: wholeCall + 1000})
	opts.Concurrency = 1
	for range 2 {
		w.runner(opts, priced(agent(script.Always(script.Text("hi"), script.Wait(gate), uses(100)))))
	}
	first := w.say("go").wrote("hi")
	second := w.say("go", onThread("other")).wrote("")
	w.stands(0, wholeCall)
	close(gate)
	first.ends("completed")
	second.ends("completed")
	w.stands(200, 0)
}

func TestWaitingEndsAsBusyOrWithACancel(t *testing.T) {
	for code, wait := range map[string]time.Duration{budget.CodeBusy: time.Millisecond, "cancelled": time.Minute} {
		t.Run(code, func(t *testing.T) {
			w := newWorld(t)
			opts := budgeted(budget.Limits{actorCost: 10 * wholeCall, tenantCost: wholeCall})
			opts.Budgets.Wait = wait
			w.runner(opts, priced(agent(script.Always(script.Text("hi"), script.Wait(nil)))))
			w.say("go").wrote("hi")
			v := w.say("go", onThread("other")).wrote("")
			if code == "cancelled" {
				v.cancel()
			}
			v.ends(code)
			bustest.Eventually(t, "the actor's hold is given back", func() bool {
				report, err := w.Budgets(w.ctx, &pb.BudgetQuery{Actor: ana})
				return err == nil && report.Lines[0].Reserved == wholeCall && report.Lines[0].Spent == 0
			})
		})
	}
}

func TestCancelledAndFailedAttemptsCount(t *testing.T) {
	w := newWorld(t)
	var attempts atomic.Int32
	w.runner(budgeted(budget.Limits{actorCost: 1 << 20}), priced(agent(script.Model(func(context.Context, *model.Request) script.Reply {
		if attempts.Add(1) == 1 {
			return script.Reply{uses(70), script.Fail(&model.Error{Code: model.Unavailable, Detail: "broke"})}
		}
		return script.Reply{script.Text("twelve bytes"), script.Wait(nil)}
	}))))
	v := w.say("go").wrote("twelve bytes").cancel().ends("cancelled")
	w.stands(73, 0)
	want(w, "the run's cost", v.Usage[0].CostNanos, 73)
	want(w, "priced", v.Usage[0].Priced, true)
}

func TestALostRunnersReservationIsChargedOnce(t *testing.T) {
	w, gate := newWorld(t), make(chan struct{})
	opts := budgeted(budget.Limits{actorCost: 1 << 20})
	lost := w.runner(opts, priced(agent(script.Always(script.Text("Hel"), script.Wait(gate), uses(5)))))
	v := w.say("go").wrote("Hel")
	lost.Pause()
	w.runner(opts, priced(agent(script.Always(script.Text("Good day"), uses(100)))))
	v.ends("completed")
	// It was only paused, and now settles a call that has been charged.
	bustest.Eventually(t, "the reservation is forfeited", func() bool {
		account := &pb.Account{}
		_, err := w.Log().GetRecord(w.ctx, log.Key{Kind: "budget", ID: log.Hash("actor", "", "", "ana")}, account)
		return err == nil && account.Day > 0 && len(account.Holds) == 0
	})
	close(gate)
	lost.Resume()
	lost.stop()
	w.stands(wholeCall+100, 0)
}

func TestSubAgentsShareTheRunsBudgetAndTheThreadGoesOn(t *testing.T) {
	w := newWorld(t)
	agents := chain(script.Model(func(_ context.Context, req *model.Request) script.Reply {
		return script.Reply{script.Text("long"), uses(req.MaxTokens)}
	}))
	for _, a := range agents {
		priced(a)
	}
	w.runner(budgeted(budget.Limits{runCost: 5000}), agents...)
	v := w.say("go").ends(budget.CodeExhausted)
	want(w, "the detail", v.End.Detail, "the run's cost budget of 0.000005 USD has too little left for this model call")
	var cost int64
	for _, u := range v.Usage {
		cost += u.CostNanos
	}
	want(w, "the cost", cost, 5000)
	w.say("hi").ends("completed")
}

func TestAReplyThatABudgetCutsShortSaysSo(t *testing.T) {
	w := newWorld(t)
	w.runner(budgeted(budget.Limits{actorCost: 300}), priced(agent(script.Model(func(_ context.Context, req *model.Request) script.Reply {
		return script.Reply{script.Text(run.TextOf(script.Last(req))), uses(req.MaxTokens), script.Stop(pb.StepFinished_LENGTH)}
	}))))
	detail := w.say("go").ends(budget.CodeExhausted).End.Detail
	if !strings.Contains(detail, "the actor's monthly cost budget") || !strings.HasSuffix(detail, "-01T00:00:00Z") {
		t.Errorf("the detail is %q", detail)
	}
	w.stands(300, 0)
}

func TestWithoutBudgetsNothingIsReserved(t *testing.T) {
	w := newWorld(t)
	w.serve(script.Model(func(_ context.Context, req *model.Request) script.Reply {
		return script.Reply{script.Text(fmt.Sprint(req.MaxTokens))}
	}))
	want(w, "the cap", w.say("go").ends("completed").Step().Text(), "0")
	w.ok(w.Log().Records(w.ctx, "budget", nil, func([]byte) error { return fmt.Errorf("an account was written") }))
}

func TestAMoneyBudgetNeedsAPriceForTheFallback(t *testing.T) {
	opts := budgeted(budget.Limits{runCost: 1})
	opts.Agents = []*runner.Agent{priced(&runner.Agent{Name: "shop", Model: parrot(), Fallback: parrot()})}
	if _, err := runner.New(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "need a price") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkBudgets measures one-step runs, 1 and 64 at a time, without budgets
// and with one for each of run, actor and tenant.
func BenchmarkBudgets(b *testing.B) {
	for _, width := range []int{1, 64} {
		for _, limits := range []budget.Limits{nil, {runCost: 1 << 50, actorCost: 1 << 50, tenantCost: 1 << 50}} {
			b.Run(fmt.Sprintf("at_once=%d/budgets=%d", width, len(limits)), func(b *testing.B) {
				server, opts := bustest.Server(b), budgeted(limits)
				opts.Agents = []*runner.Agent{priced(agent(script.Always(script.Text("hi"))))}
				for range 2 {
					opts.Log = bustest.Log(b, server)
					edgetest.Runner(b, opts)
				}
				client := edgetest.Client(b, bustest.Log(b, server))
				var next atomic.Int64
				var all sync.WaitGroup
				b.ResetTimer()
				for range width {
					all.Go(func() {
						for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
							started, err := client.Start(b.Context(), message("go", onThread(fmt.Sprint(n))))
							if err != nil {
								b.Error(err)
								return
							}
							for err == nil { // Until io.EOF.
								_, err = started.Next(b.Context(), 0)
							}
							started.Close()
						}
					})
				}
				all.Wait()
			})
		}
	}
}
