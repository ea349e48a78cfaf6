package log_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/oklog/ulid/v2"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A driver has begun a run's first step, and writes its text through a [log.Writer].
type driver struct {
	t     *testing.T
	state *run.State
	out   *log.Writer
}

func newDriver(t *testing.T, l *log.Log) *driver {
	spec := &pb.Spec{Actor: &pb.Actor{Principal: lister}, Thread: "t"}
	d := &driver{t: t, state: run.New(ulid.Make().String())}
	d.out = l.NewWriter(&pb.Header{Owner: lister, Thread: spec.Thread, Run: d.state.ID})
	d.must(
		&pb.Frame{Kind: &pb.Frame_Started{Started: &pb.Started{Spec: spec}}}, claim(1),
		&pb.Frame{Kind: &pb.Frame_StepStarted{StepStarted: &pb.StepStarted{Message: "m"}}},
	)
	return d
}

func claim(epoch uint32) *pb.Frame {
	return &pb.Frame{Kind: &pb.Frame_Claimed{Claimed: &pb.Claimed{Epoch: epoch, Takeover: epoch > 1}}}
}

// take returns the run's next driver, which has yet to store its claim.
func take(t *testing.T, l *log.Log, id string) *driver {
	state, at, err := l.Load(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	return &driver{t: t, state: state, out: must(l.Take(t.Context(), state, at))}
}

func (d *driver) number(f *pb.Frame) *pb.Frame {
	d.state.Seq++
	f.Seq = d.state.Seq
	return f
}

// append adds a late delta whenever it is asked for one.
func (d *driver) append(frames ...*pb.Frame) error {
	for _, f := range frames {
		d.number(f)
	}
	return d.out.Append(d.t.Context(), frames, func() *pb.Frame { return d.number(text(0, "late")) })
}

func (d *driver) must(frames ...*pb.Frame) {
	if err := d.append(frames...); err != nil {
		d.t.Error(err)
	}
}

// journal writes until the run's last frames are stored only in a journal.
func (d *driver) journal() {
	bustest.Eventually(d.t, "a delta is journaled", func() bool {
		d.must(text(0, "x"))
		return d.out.Due() != nil
	})
}

// finish ends the run, and checks that a follower and a late reader each get all its frames once.
func (d *driver) finish(reader *log.Log, past []*pb.Frame, f *log.Follower) {
	d.must(&pb.Frame{Kind: &pb.Frame_Ended{Ended: &pb.Ended{}}})
	d.out.Close()
	stored, late := follow(d.t, reader, d.state.ID)
	if live, replayed := readAll(d.t, past, f), readAll(d.t, stored, late); live != int(d.state.Seq) || replayed != live {
		d.t.Errorf("got %d frames live and %d replayed, want %d", live, replayed, d.state.Seq)
	}
}

func follow(t *testing.T, l *log.Log, id string) ([]*pb.Frame, *log.Follower) {
	past, f, err := l.Follow(t.Context(), id)
	if err != nil {
		panic(err)
	}
	return past, f
}

func messagesIn(t *testing.T, l *log.Log, stream string) uint64 {
	return must(must(jetstream.New(l.Conn())).Stream(t.Context(), stream)).CachedInfo().State.Msgs
}

func TestRunsShareAJournalThatReadersCannotTellFromTheirSubjects(t *testing.T) {
	t.Parallel()
	const runs, deltas = 20, 150
	server := bustest.Server(t)
	l, reader := bustest.Log(t, server), bustest.Log(t, server)
	var wg sync.WaitGroup
	for seed := range uint64(runs) {
		wg.Go(func() {
			d, random := newDriver(t, l), rand.New(rand.NewPCG(seed, 1))
			for range deltas {
				size := 1
				if random.IntN(30) == 0 {
					size = random.IntN(20 << 10) // Some are too much to hold.
				}
				d.must(text(0, "x"+strings.Repeat("y", size)))
				if random.IntN(50) == 0 {
					past, f := follow(t, reader, d.state.ID)
					if len(past) != int(d.state.Seq) {
						t.Errorf("a reader has %d of %d stored frames", len(past), d.state.Seq)
					}
					wg.Go(func() { readAll(t, past, f) })
				}
			}
			past, f := follow(t, reader, d.state.ID)
			d.finish(reader, past, f)
		})
	}
	wg.Wait()
	if n := messagesIn(t, l, "RUNNEL_RUNS_0"); n > runs*deltas/2 {
		t.Errorf("%d appends left %d messages", runs*deltas, n)
	}
	bustest.Eventually(t, "the idle journal is gone", func() bool { return messagesIn(t, l, "RUNNEL_JOURNAL") == 0 })
}

func TestAFollowerThatMissesJournaledFramesGetsThemThoughTheModelFallsSilent(t *testing.T) {
	t.Parallel()
	server := bustest.Server(t)
	d, reader := newDriver(t, bustest.Log(t, server)), bustest.Log(t, server)
	d.journal()
	f := must(reader.Expect(d.state.ID))
	defer f.Close()
	if err := reader.Conn().Flush(); err != nil {
		t.Fatal(err)
	}
	d.journal()
	<-d.out.Due()
	d.must()
	for ctx, n := bustest.Context(t), uint32(0); n < d.state.Seq; {
		for _, frame := range must(f.Next(ctx, 0)) {
			if n++; frame.Seq != n {
				t.Fatalf("frame %d came in place %d", frame.Seq, n)
			}
		}
	}
}

func TestATakeoverKeepsWhatWasJournaledAndFencesOnlyThatRun(t *testing.T) {
	t.Parallel()
	for name, then := range map[string]func(context.Context, *log.Log) error{
		"sealed": func(context.Context, *log.Log) error { return nil },
		"swept":  func(ctx context.Context, l *log.Log) error { return l.SweepJournals(ctx, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := bustest.Server(t)
			l, rival := bustest.Log(t, server), bustest.Log(t, server)
			old, bystander := newDriver(t, l), newDriver(t, l)
			past, f := follow(t, rival, old.state.ID)
			otherPast, other := follow(t, rival, bystander.state.ID)
			bystander.journal()
			bystander.must(&pb.Frame{Kind: &pb.Frame_CallStarted{CallStarted: &pb.CallStarted{}}})
			bystander.must(text(0, "x"))
			old.journal()

			next := take(t, rival, old.state.ID)
			if next.state.Seq != old.state.Seq {
				t.Fatalf("the next driver has %d of %d frames", next.state.Seq, old.state.Seq)
			}
			next.must(claim(2))
			if err := then(t.Context(), rival); err != nil {
				t.Fatal(err)
			}
			if err := old.append(text(0, "stale")); !errors.Is(err, log.ErrConflict) {
				t.Errorf("the fenced driver got %v, want a conflict", err)
			}
			old.out.Close()
			next.finish(rival, past, f)
			bystander.journal()
			bystander.finish(rival, otherPast, other)
		})
	}
}

func TestATakeoverFromAStaleStateConflicts(t *testing.T) {
	t.Parallel()
	server := bustest.Server(t)
	d, rival := newDriver(t, bustest.Log(t, server)), bustest.Log(t, server)
	d.journal()
	state, at, err := rival.Load(t.Context(), d.state.ID)
	d.journal()
	if _, taking := rival.Take(t.Context(), state, at); err != nil || !errors.Is(taking, log.ErrConflict) {
		t.Errorf("got %v and %v, want a conflict", err, taking)
	}
}

func TestAGroupWhoseAcknowledgementIsLostIsStoredOnce(t *testing.T) {
	t.Parallel()
	server := bustest.Server(t)
	link, reader := bustest.NewLink(t, server), bustest.Log(t, server)
	d := newDriver(t, link.Log)
	past, f := follow(t, reader, d.state.ID)
	d.journal()
	seq := int(d.state.Seq)
	link.Deafen()
	var appending sync.WaitGroup
	appending.Go(func() { d.must(text(0, "once")) })
	bustest.Eventually(t, "the delta is stored", func() bool {
		frames, _, _ := reader.Frames(t.Context(), d.state.ID)
		return len(frames) > seq
	})
	link.Cut()
	appending.Wait()
	d.journal()
	d.finish(reader, past, f)
}

func TestALostRunnersJournalStaysUntilItsRunsAreTaken(t *testing.T) {
	t.Parallel()
	server := bustest.Server(t)
	lost, l := bustest.Log(t, server), bustest.Log(t, server)
	d := newDriver(t, lost)
	d.journal()
	d.out.Close()
	lost.Close()
	if err := l.SweepJournals(t.Context(), 0); err != nil {
		t.Fatal(err)
	}
	next := take(t, l, d.state.ID)
	if next.state.Seq != d.state.Seq {
		t.Fatalf("the next driver has %d of %d frames", next.state.Seq, d.state.Seq)
	}
	next.must(claim(2))
	if err := l.SweepJournals(t.Context(), 0); err != nil || messagesIn(t, l, "RUNNEL_JOURNAL") != 0 {
		t.Errorf("the journal is still there: %v", err)
	}
}

func TestWhatADriverLeftGoesOnceItsRunIsErasedThoughItsRunnerStaysBusy(t *testing.T) {
	t.Parallel()
	ctx, l := bustest.Context(t), bustest.Log(t, bustest.Server(t))
	state := func() jetstream.StreamState {
		return must(must(jetstream.New(l.Conn())).Stream(ctx, journalStream)).CachedInfo().State
	}
	d, busy := newDriver(t, l), newDriver(t, l)
	d.journal()
	d.out.Close()
	left := state().LastSeq
	thread := must(l.Thread(ctx, &pb.Header{Owner: lister, Thread: "t"}))
	thread = must(l.Record(ctx, thread, &pb.Head{Active: &pb.Head_Turn{Run: d.state.ID}}, nil))
	if err := l.Erase(ctx, thread); err != nil {
		t.Fatal(err)
	}
	bustest.Eventually(t, "its groups are gone", func() bool {
		busy.journal()
		return l.SweepJournals(ctx, 500*time.Millisecond) == nil && state().FirstSeq > left
	})
}
