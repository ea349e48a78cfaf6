package subscriber_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/runnel-dev/runnel/internal/bus"
	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/retry"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/subscriber"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A world is a log of several partitions, and the frames that handlers have accepted.
type world struct {
	testing.TB
	server *bus.Server
	log    *log.Log

	mu  sync.Mutex
	got map[string][]uint32
}

func open(t testing.TB, partitions int) *world {
	w := &world{TB: t, server: bustest.Server(t), got: map[string][]uint32{}}
	nc, err := w.server.Connect()
	w.must(err)
	t.Cleanup(nc.Close)
	w.log, err = log.Open(t.Context(), nc, log.Options{Provision: true, Partitions: partitions})
	w.must(err)
	t.Cleanup(w.log.Close)
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// subscriber accepts the frames for which judge, if given, returns nil.
func (w *world) subscriber(judge func(context.Context, subscriber.Delivery) error) *subscriber.Subscriber {
	return &subscriber.Subscriber{
		Name: "test", FromStart: true, Backoff: time.Millisecond, Logger: slog.New(slog.DiscardHandler),
		Handle: func(ctx context.Context, d subscriber.Delivery) error {
			if d.Owner.GetSubject() != "ana" || d.Thread != "of "+d.Run {
				w.Errorf("run %s is said to be in %v's %q", d.Run, d.Owner, d.Thread)
			}
			if judge != nil {
				if err := judge(ctx, d); err != nil {
					return err
				}
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			w.got[d.Run] = append(w.got[d.Run], d.Frame.Seq)
			return nil
		},
	}
}

func (w *world) start(s *subscriber.Subscriber, l *log.Log) (stop func()) {
	w.must(s.Create(w.Context(), l))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := s.Run(ctx, l); err != nil {
			w.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	w.Cleanup(stop)
	return stop
}

func (w *world) seqs(r *writer) []uint32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.got[r.id])
}

// await waits for the last of the frames, and checks that just these came.
func (w *world) await(r *writer, want ...uint32) {
	w.Helper()
	bustest.Eventually(w, fmt.Sprint("frames ", want, " come"), func() bool { return slices.Contains(w.seqs(r), want[len(want)-1]) })
	if got := w.seqs(r); !slices.Equal(got, want) {
		w.Fatalf("got frames %v, want %v", got, want)
	}
}

func (w *world) awaitLag(s *subscriber.Subscriber, want subscriber.Lag) {
	w.Helper()
	bustest.Eventually(w, fmt.Sprintf("the lag is %+v", want), func() bool {
		lag, err := s.Lag(w.Context(), w.log)
		return err == nil && lag == want
	})
}

type writer struct {
	*world
	id  string
	seq uint32
	at  log.Position
}

func (w *world) run() *writer { return &writer{world: w, id: ulid.Make().String()} }

// say stores one message: a text frame for each word, but an end for "end".
func (r *writer) say(words ...string) *writer {
	var frames []*pb.Frame
	for _, word := range words {
		r.seq++
		f := &pb.Frame{Seq: r.seq, Kind: &pb.Frame_Text{Text: &pb.Text{Delta: word}}}
		if word == "end" {
			f.Kind = &pb.Frame_Ended{Ended: &pb.Ended{}}
		}
		frames = append(frames, f)
	}
	var err error
	r.at, err = r.log.Append(r.Context(), &pb.Header{Owner: &pb.Principal{Subject: "ana"}, Thread: "of " + r.id, Run: r.id}, r.at, frames)
	r.must(err)
	return r
}

func (r *writer) all() (seqs []uint32) {
	for i := range r.seq {
		seqs = append(seqs, i+1)
	}
	return seqs
}

func TestStartKindsAndResume(t *testing.T) {
	t.Parallel()
	w := open(t, 2)
	old, s := w.run().say("a", "end"), w.subscriber(nil)
	s.FromStart, s.Kinds = false, []string{"ended"}
	stop := w.start(s, w.log)
	first := w.run().say("a").say("b", "end")
	w.await(first, 3)
	stop()

	missed := w.run().say("a").say("end")
	w.awaitLag(s, subscriber.Lag{Messages: 2})
	stop = w.start(s, w.log)
	w.await(missed, 2)
	w.awaitLag(s, subscriber.Lag{})
	w.await(first, 3)
	if got := w.seqs(old); got != nil {
		t.Errorf("frames %v from before the subscription came", got)
	}
	stop()

	w.must(s.Delete(t.Context(), w.log))
	s.FromStart = true
	w.start(s, w.log)
	w.await(old, 2)
}

// However handlers fail and replicas come and go in order, each frame is accepted once and in its place.
func TestOrderAcrossReplicas(t *testing.T) {
	t.Parallel()
	w, random := open(t, 4), rand.New(rand.NewPCG(1, 2))
	s := w.subscriber(func(_ context.Context, d subscriber.Delivery) error {
		if d.Attempt <= len(d.Frame.GetText().GetDelta()) {
			return errors.New("not yet")
		}
		return nil
	})
	s.Concurrency = 3
	logs := []*log.Log{w.log, bustest.Log(t, w.server)}
	stops := []func(){w.start(s, logs[0]), w.start(s, logs[1])}
	runs := make([]*writer, 20)
	for i := range runs {
		runs[i] = w.run().say("")
	}
	for i := range 400 {
		runs[random.IntN(len(runs))].say("", []string{"", "", "", "x", "xx"}[random.IntN(5)])
		if replica := i / 50 % 2; i%50 == 0 {
			stops[replica]()
			stops[replica] = w.start(s, logs[replica])
		}
	}
	for _, r := range runs {
		w.await(r, r.all()...)
	}
}

func TestStuckRunsHoldUpNoOther(t *testing.T) {
	t.Parallel()
	w, release := open(t, 1), make(chan struct{})
	s := w.subscriber(func(ctx context.Context, d subscriber.Delivery) error {
		switch d.Frame.GetText().GetDelta() {
		case "hang":
			select {
			case <-release:
			case <-ctx.Done():
				return ctx.Err()
			}
		case "fail":
			return errors.New("no")
		}
		return nil
	})
	s.Concurrency, s.Backoff = 2, time.Hour
	w.start(s, w.log)
	slow, failing := w.run().say("hang"), w.run().say("a", "fail", "b")
	for range 5 { // More than is kept in memory.
		slow.say(strings.Repeat("x", 400<<10))
	}
	w.await(w.run().say("a").say("end"), 1, 2)
	w.awaitLag(s, subscriber.Lag{Runs: 2, Failing: 1})
	close(release)
	w.await(slow.say("end"), slow.all()...)
	w.await(failing, 1)
}

func TestTakeoverFromADeadReplica(t *testing.T) {
	t.Parallel()
	w, stopped := open(t, 1), make(chan struct{})
	dying := w.subscriber(func(ctx context.Context, d subscriber.Delivery) error {
		if d.Frame.Seq == 2 {
			<-ctx.Done()
			return ctx.Err()
		}
		return nil
	})
	dying.Lease = time.Second
	doomed := bustest.Log(t, w.server)
	stop := w.start(dying, doomed)
	r := w.run().say("a", "b").say("c")
	w.await(r, 1)
	w.awaitLag(dying, subscriber.Lag{Runs: 1})
	doomed.Conn().Close()
	go func() { stop(); close(stopped) }()

	heir := w.subscriber(nil)
	heir.Lease = time.Second
	w.start(heir, w.log)
	r.say("end")
	bustest.Eventually(t, "the heir ends the run", func() bool { return slices.Contains(w.seqs(r), 4) })
	if got := slices.Compact(w.seqs(r)); !slices.Equal(got, r.all()) {
		t.Errorf("got frames %v", got)
	}
	<-stopped
}

func TestAWaitThatIsAskedForOutlastsTheBackoff(t *testing.T) {
	t.Parallel()
	const asked = 300 * time.Millisecond
	w := open(t, 1)
	var failed time.Time
	w.start(w.subscriber(func(_ context.Context, d subscriber.Delivery) error {
		if d.Attempt == 1 {
			failed = time.Now()
			return retry.Later(errors.New("busy"), asked)
		}
		if waited := time.Since(failed); waited < asked {
			t.Errorf("it came again after %v", waited)
		}
		return nil
	}), w.log)
	w.await(w.run().say("once"), 1)
}

func TestPoison(t *testing.T) {
	t.Parallel()
	w := open(t, 1)
	var mended atomic.Bool
	s := w.subscriber(func(_ context.Context, d subscriber.Delivery) error {
		switch word := d.Frame.GetText().GetDelta(); {
		case mended.Load() || word == "":
			return nil
		case word == "panic":
			panic(fmt.Sprint("attempt ", d.Attempt))
		}
		return fmt.Errorf("attempt %d: %w", d.Attempt, subscriber.ErrPoison)
	})
	s.Attempts = 3
	w.start(s, w.log)
	r := w.run().say("panic", "hopeless", "end")
	w.await(r, 3)

	list := func() (all []subscriber.Poison) {
		w.must(s.Poisoned(t.Context(), w.log, func(p subscriber.Poison) error { all = append(all, p); return nil }))
		return all
	}
	poison := list()
	if len(poison) != 2 || poison[0].Error != "panic: attempt 3" || !strings.HasPrefix(poison[1].Error, "attempt 1:") {
		t.Fatalf("the poison is %+v", poison)
	}
	if err := s.Replay(t.Context(), w.log, poison[1]); !errors.Is(err, subscriber.ErrPoison) || len(list()) != 2 {
		t.Fatalf("a replay that fails gives %v and leaves %v", err, list())
	}
	mended.Store(true)
	w.must(s.Replay(t.Context(), w.log, poison[0]))
	w.must(s.Discard(t.Context(), w.log, poison[1]))
	if w.await(r, 3, 1); list() != nil {
		t.Errorf("%v is left", list())
	}
}

func TestReadsOnlyWhileNeeded(t *testing.T) {
	t.Parallel()
	w := open(t, 1)
	var needed atomic.Bool
	s := w.subscriber(nil)
	s.Needed = func(context.Context) (bool, error) { return needed.Load(), nil }
	r := w.run().say("skipped")
	w.start(s, w.log)
	w.awaitLag(s, subscriber.Lag{})
	needed.Store(true)
	s.Wake(w.log)
	w.await(r.say("end"), 2)
}

func TestInspectingRefusesABadName(t *testing.T) {
	s, ctx := &subscriber.Subscriber{Name: "Endings"}, t.Context()
	_, lag := s.Lag(ctx, nil)
	_, failures := s.Failures(ctx, nil)
	for method, err := range map[string]error{"Lag": lag, "Failures": failures, "Await": s.Await(ctx, nil)} {
		if err == nil || !strings.Contains(err.Error(), "lower-case") {
			t.Errorf("%s gives %v", method, err)
		}
	}
}

func TestCheck(t *testing.T) {
	handle := func(context.Context, subscriber.Delivery) error { return nil }
	for want, s := range map[string]*subscriber.Subscriber{
		"lower-case":       {Name: "a.>", Handle: handle},
		"no Handle":        {Name: "a"},
		"no kind of frame": {Name: "a", Handle: handle, Kinds: []string{"seq"}},
		"negative":         {Name: "a", Handle: handle, Attempts: -1},
		"lease":            {Name: "a", Handle: handle, Lease: 10},
	} {
		if err := s.Run(t.Context(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// BenchmarkCatchUp reads 20,000 messages of five frames from 100 interleaved runs.
func BenchmarkCatchUp(b *testing.B) {
	const messages, frames = 20_000, 5
	w := open(b, 1)
	runs := make([]*writer, 100)
	for i := range runs {
		runs[i] = w.run()
	}
	for i := range messages {
		runs[i%len(runs)].say(slices.Repeat([]string{"word "}, frames)...)
	}
	n := 0
	for b.Loop() {
		var handled sync.WaitGroup
		handled.Add(messages * frames)
		n++
		stop := w.start(&subscriber.Subscriber{Name: fmt.Sprint("s", n), FromStart: true, Handle: func(context.Context, subscriber.Delivery) error {
			handled.Done()
			return nil
		}}, w.log)
		handled.Wait()
		stop()
	}
	b.ReportMetric(float64(n*messages)/b.Elapsed().Seconds(), "messages/s")
}
