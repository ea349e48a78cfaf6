//go:build wide

package wide

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2aclient"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

var (
	rounds = flag.Int("rounds", 3, "how often each figure is taken")
	scale  = flag.Int("scale", 1, "multiplies every size")
)

var cases = []struct {
	name    string
	usual   int
	unit    string
	deploy  func(*testing.T) *site
	measure func(trial)
}{
	{"native", 150, "tokens a reply", single, func(t trial) { t.stream((*site).native, order{Tokens: t.size}) }},
	{"agui", 150, "tokens a reply", single, func(t trial) { t.stream((*site).streamAGUI, order{Tokens: t.size}) }},
	{"a2a-rest", 150, "tokens a reply", single, overA2A(overREST)},
	{"a2a-jsonrpc", 150, "tokens a reply", single, overA2A(overJSONRPC)},
	{"a2a-grpc", 150, "tokens a reply", single, overA2A(overGRPC)},
	{"trees", 10, "nodes a tree", single, func(t trial) { t.stream((*site).drawTree, order{Nodes: t.size, Tokens: 1}) }},
	{"replay", 300, "tokens a reply", single, trial.replay},
	{"approval", 200, "other runs parked", single, trial.approval},
	{"thread", 50, "earlier turns", single, trial.thread},
	{"store", 2000, "runs stored", single, trial.store},
	{"bytes", 70, "runs at once", single, trial.bytes},
	{"cluster", 8, "runs at once", cluster, trial.cluster},
}

// quickPace is slow enough for most tokens to get a frame each, and takes less time than a model.
const quickPace = time.Millisecond

var short = order{Tokens: 20}

func TestWide(t *testing.T) {
	if *rounds < 1 || *scale < 1 {
		t.Fatal("-rounds and -scale must be at least 1")
	}
	var results table
	for _, c := range cases {
		c.usual *= *scale
		t.Run(c.name, func(t *testing.T) {
			for column, size := range []int{c.usual, 10 * c.usual} {
				t.Run(fmt.Sprint(size), func(t *testing.T) {
					fmt.Fprintf(os.Stderr, "%s: %d %s\n", c.name, size, c.unit)
					s := c.deploy(t)
					s.repeat(16, 4, (*site).native, short) // Warms up.
					c.measure(trial{s, size, func(measure string, sample float64) {
						results.note(fmt.Sprintf("%s | %d %s | %s", c.name, c.usual, c.unit, measure), column, sample)
					}})
				})
			}
		})
	}
	fmt.Printf("\n%v\nMedians of %d rounds, with ranges.\n", &results, *rounds)
}

// A trial is one case at one size.
type trial struct {
	*site
	size int
	note func(measure string, sample float64)
}

// latency notes, for each round, the median time of some jobs that come one at a time.
func (t trial) latency(measure string, of func(receipt) time.Duration, j job, o order) {
	for range *rounds {
		t.note(measure+", ms", typical(t.repeat(15, 1, j, o), of))
	}
}

// cost returns the server's CPU time for each of some jobs, in milliseconds.
func (t trial) cost(count, atOnce int, j job, o order) float64 {
	before := t.server.CPU()
	t.repeat(count, atOnce, j, o)
	return ms(t.server.CPU()-before) / float64(count)
}

func (t trial) stream(j job, o order) {
	t.latency("first token", first, j, o)
	t.latency("whole reply, flat out", whole, j, o)
	o.Pace = quickPace
	for range *rounds {
		t.note("CPU a reply, a token each ms, ms", t.cost(2, 2, j, o))
	}
}

func overA2A(transport a2aclient.FactoryOption) func(trial) {
	return func(t trial) { t.stream(streamA2A(t.dial(transport)), order{Tokens: t.size}) }
}

func (t trial) replay() {
	old := t.repeat(1, 1, (*site).native, order{Tokens: t.size, Pace: quickPace})[0]
	t.latency("all frames", whole, replay(old), order{})
}

func (t trial) approval() {
	refund := order{Tool: "refund", Tokens: 20}
	t.repeat(t.size, 32, func(s *site, ctx context.Context, o order) (receipt, error) {
		return s.interrupted(ctx, o, parked, func(r *reading, _ *pb.Frame) (receipt, error) { return r.receipt, nil })
	}, refund)
	t.settle(listApprovals(t.size))
	t.latency("approval to next token", first, (*site).approve, refund)
	t.latency("a page of approvals", whole, listApprovals(page), order{})
}

// thread takes its turns over AG-UI, and then natively. Each lengthens the thread.
func (t trial) thread() {
	var history []aguiMessage
	chat := func(s *site, ctx context.Context, o order) (receipt, error) {
		o.Earlier = len(history) / 2
		return s.chat(ctx, o, "long", &history)
	}
	turn := order{Tokens: 60}
	t.repeat(t.size, 1, chat, turn)
	measure := func(how string, j job) {
		for range *rounds {
			t.note("first token, "+how+", ms", typical(t.repeat(3, 1, j, turn), first))
			t.note("CPU a turn, "+how+", ms", t.cost(3, 1, j, turn))
		}
	}
	measure("AG-UI", chat)
	earlier := len(history) / 2
	measure("native", func(s *site, ctx context.Context, o order) (receipt, error) {
		o.Earlier, earlier = earlier, earlier+1
		return s.turn(ctx, o, "long")
	})
	t.latency("a page of messages", whole, listMessages(page, "long"), order{})
	t.latency("all pages of messages", whole, listMessages(2*earlier, "long"), order{})
}

func (t trial) bytes() {
	for _, pace := range []time.Duration{0, modelPace} {
		o, how := order{Tokens: 300, Pace: pace}, "flat out"
		if pace > 0 {
			how = "at a model's pace"
		}
		for range *rounds {
			bytesBefore, writesBefore := t.stored()
			cpu := t.cost(t.size, t.size, (*site).streamAGUI, o)
			bytes, writes := t.stored()
			t.note("bytes stored a token, "+how, (bytes-bytesBefore)/float64(t.size*o.Tokens))
			t.note("writes a run, "+how, (writes-writesBefore)/float64(t.size))
			t.note("CPU a run, "+how+", ms", cpu)
		}
	}
}

func (t trial) cluster() {
	rate := func(count int, o order) (float64, []receipt) {
		began := time.Now()
		receipts := t.repeat(count, t.size, (*site).streamAGUI, o)
		return float64(count) / time.Since(began).Seconds(), receipts
	}
	t.repeat(4, 1, streamA2A(t.dial(overREST)), short)
	t.repeat(4, 1, (*site).drawTree, order{Nodes: 10, Tokens: 1})
	t.latency("first token, alone", first, (*site).streamAGUI, short)
	for range *rounds {
		runs, receipts := rate(400, short)
		t.note("runs/s, of 20 tokens", runs)
		t.note("first token of those, ms", typical(receipts, first))
		runs, _ = rate(80, order{Tokens: 2000})
		t.note("tokens/s, 2,000 a run", 2000*runs)
	}
}
