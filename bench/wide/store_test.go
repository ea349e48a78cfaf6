//go:build wide

package wide

import (
	"slices"
	"time"

	"github.com/runnel-dev/runnel/internal/proctest"
	"github.com/runnel-dev/runnel/pkg/client"
	"github.com/runnel-dev/runnel/pkg/refusal"
)

// store puts its old runs' frames among those of the first other runs, half of which are A2A tasks.
func (t trial) store() {
	tasks, paced := t.dial(overREST), make(chan receipt, *rounds)
	for range *rounds {
		go func() {
			r, _ := t.attempt((*site).native, order{Tokens: 300, Pace: 5 * quickPace}) // Its replay shows any failure.
			paced <- r
		}()
	}
	others := t.repeat(t.size/2, 32, (*site).native, short)
	t.repeat(t.size/2, 32, streamA2A(tasks), short)
	var old []receipt
	for range *rounds {
		old = append(old, <-paced)
	}
	t.settle(listRuns(t.size/2, client.RunFilter{}))

	t.latency("first token of a new run", first, (*site).native, short)
	t.latency("a page of runs", whole, listRuns(page, client.RunFilter{}), order{})
	t.latency("a page of threads", whole, listThreads(page), order{})
	t.latency("a page of A2A tasks", whole, listTasks(tasks), order{})
	t.latency("the runs of an old thread", whole, listRuns(1, client.RunFilter{Thread: old[0].thread()}), order{})
	t.latency("all pages of the failed runs, of which there are none", whole, listRuns(0, client.RunFilter{Outcome: "failed"}), order{})
	for _, run := range old {
		t.restart("a clean stop", t.server.Drain)
		t.note("resident memory after start-up, MiB", float64(t.server.Resident())/(1<<20))
		t.note("replay of an old run of 300 tokens, uncached, ms", typical(t.repeat(1, 1, replay(run), order{}), whole))
		t.restart("a kill", t.server.Kill)
	}
	for oldest := range slices.Chunk(others[:min(96**rounds, len(others))], 96) {
		t.erase(oldest)
	}
}

// erase deletes the runs' threads as many at once as retention does.
func (t trial) erase(runs []receipt) {
	began, before := time.Now(), t.server.CPU()
	proctest.Together(t.t, len(runs), 16, func(n int) error {
		if err := t.api.Delete(t.t.Context(), runs[n].thread()); err != nil {
			return err
		}
		_, err := t.api.Run(t.t.Context(), runs[n].run)
		return expect("that a deleted run is not found", refusal.Is(err, refusal.NotFound), true)
	})
	t.note("old threads deleted a second", float64(len(runs))/time.Since(began).Seconds())
	t.note("CPU a deleted thread, ms", ms(t.server.CPU()-before)/float64(len(runs)))
}

// restart times a start, up to the first token of a new run.
func (t trial) restart(after string, stop func()) {
	t.AwaitIdle()
	stop()
	web.CloseIdleConnections()
	t.server.Up()
	r := t.repeat(1, 1, (*site).native, short)[0]
	t.note("start-up to first token after "+after+", ms", ms(t.server.Ready.Sub(t.server.Born)+r.first))
}
