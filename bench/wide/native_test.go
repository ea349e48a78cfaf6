//go:build wide

package wide

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/runnel-dev/runnel/pkg/api"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A job is what one user does about an order. It fails unless all that it gets is right.
type job func(*site, context.Context, order) (receipt, error)

// A receipt is a job's run, and the times from its request to the first token and to the end.
type receipt struct {
	order
	run          string
	first, whole time.Duration
}

// A reading is a reply as it arrives.
type reading struct {
	receipt
	began time.Time
	text  strings.Builder
}

func read(o order) *reading { return &reading{receipt: receipt{order: o}, began: time.Now()} }

func (r *reading) add(delta string) {
	if r.first == 0 && delta != "" {
		r.first = time.Since(r.began)
	}
	r.text.WriteString(delta)
}

// end stops the clock, and then checks the reply.
func (r *reading) end(err error) (receipt, error) {
	if r.whole = time.Since(r.began); err != nil {
		return r.receipt, fmt.Errorf("%v, run %s: %w", r.order, r.run, err)
	}
	return r.receipt, r.check(r.text.String())
}

func (s *site) start(ctx context.Context, r *reading, thread string) error {
	accepted, err := s.api.Start(ctx, api.StartRequest{Thread: thread, Message: r.String()})
	if err == nil {
		r.run = accepted.Run
	}
	return err
}

// follow reads frames from the cursor through the first that until likes, and returns that one.
func (s *site) follow(ctx context.Context, r *reading, cursor uint32, until func(*pb.Frame) bool) (*pb.Frame, error) {
	var last *pb.Frame
	for f, err := range s.api.Frames(ctx, r.run, cursor) {
		if err != nil {
			return nil, err
		}
		if cursor++; f.Seq != cursor {
			return nil, fmt.Errorf("frame %d came in place of %d", f.Seq, cursor)
		}
		if r.add(f.GetText().GetDelta()); until(f) {
			return f, nil
		}
		last = f
	}
	return nil, fmt.Errorf("the stream ended with {%v}", last)
}

func completed(f *pb.Frame) bool { return f.GetEnded().GetOutcome() == pb.Ended_COMPLETED }
func parked(f *pb.Frame) bool    { return f.GetParked() != nil }
func spoken(f *pb.Frame) bool    { return f.GetText() != nil }

// finish reads the rest of a run, which must complete.
func (s *site) finish(ctx context.Context, r *reading, cursor uint32) (receipt, error) {
	_, err := s.follow(ctx, r, cursor, completed)
	return r.end(errors.Join(err, s.checkCalls(r.order)))
}

// native starts a run on a new thread, and reads its frames.
func (s *site) native(ctx context.Context, o order) (receipt, error) {
	return s.turn(ctx, o, o.thread())
}

func (s *site) turn(ctx context.Context, o order, thread string) (receipt, error) {
	r := read(o)
	if err := s.start(ctx, r, thread); err != nil {
		return r.end(err)
	}
	return s.finish(ctx, r, 0)
}

// replay returns a job that reads an ended run again, whatever its order.
func replay(old receipt) job {
	return func(s *site, ctx context.Context, _ order) (receipt, error) {
		r := read(old.order)
		r.run = old.run
		return s.finish(ctx, r, 0)
	}
}

// interrupted starts a run, hangs up at a frame, and leaves the rest to then.
func (s *site) interrupted(ctx context.Context, o order, at func(*pb.Frame) bool, then func(*reading, *pb.Frame) (receipt, error)) (receipt, error) {
	r := read(o)
	if err := s.start(ctx, r, o.thread()); err != nil {
		return r.end(err)
	}
	f, err := s.follow(ctx, r, 0, at)
	if err != nil {
		return r.end(err)
	}
	return then(r, f)
}

// rejoin hangs up in the middle of the reply, and comes back with its cursor.
func (s *site) rejoin(ctx context.Context, o order) (receipt, error) {
	return s.interrupted(ctx, o, spoken, func(r *reading, f *pb.Frame) (receipt, error) {
		time.Sleep(o.Pace * time.Duration(o.Tokens) / 2)
		return s.finish(ctx, r, f.Seq)
	})
}

// cancel stops the run at its first token, so the order should be a long one.
func (s *site) cancel(ctx context.Context, o order) (receipt, error) {
	return s.interrupted(ctx, o, spoken, func(r *reading, f *pb.Frame) (receipt, error) {
		_, err := s.api.Cancel(ctx, r.run)
		if err == nil {
			_, err = s.follow(ctx, r, f.Seq, func(f *pb.Frame) bool { return f.GetEnded().GetOutcome() == pb.Ended_CANCELLED })
		}
		r.Tokens = r.text.Len() / tokenBytes
		return r.end(err)
	})
}

// approve approves the order's tool once the run has parked. Its times are from the approval.
func (s *site) approve(ctx context.Context, o order) (receipt, error) {
	var call string
	asked := func(f *pb.Frame) bool {
		call = cmp.Or(call, f.GetApprovalRequested().GetCall())
		return parked(f)
	}
	return s.interrupted(ctx, o, asked, func(r *reading, f *pb.Frame) (receipt, error) {
		time.Sleep(hesitation)
		r.began = time.Now()
		if _, err := s.api.Decide(ctx, r.run, api.DecideRequest{Decisions: []api.Choice{{Call: call, Verdict: "approve"}}}); err != nil {
			return r.end(err)
		}
		return s.finish(ctx, r, f.Seq)
	})
}

// hesitation lets the runner put a parked run down, as it has by the time that a person decides.
const hesitation = 20 * time.Millisecond
