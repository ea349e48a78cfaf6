package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/runner/internal/loop"
)

// stopPatience is how long a deletion holds a slot while it waits for runs to end.
const stopPatience = 2 * time.Second

// editThread renames, deletes or expires a thread.
func (j *job) editThread(ctx context.Context, edit *pb.EditThread) error {
	thread, err := j.log.Thread(ctx, edit.Header)
	if err != nil {
		return err
	}
	reply, current := &pb.Reply{}, thread.Head.Generation == edit.Generation
	switch {
	case thread.Head.Generation < edit.Generation:
		return errStale
	case edit.GetDelete() && current:
		return j.deleteThread(ctx, thread)
	case edit.GetExpire() != 0 && current && (thread.At == log.Position(edit.GetExpire()) || thread.Head.Deleting):
		return j.deleteThread(ctx, thread)
	case edit.GetDelete() || edit.GetExpire() != 0:
		reply.Repeat = true
	case !current || !thread.Exists():
		reply = loop.Refuse(command.NoThread())
	default:
		head := proto.CloneOf(thread.Head)
		head.Title = edit.GetTitle()
		if _, err := j.log.Record(ctx, thread, head, nil); err != nil {
			return err
		}
	}
	j.finish(reply)
	return nil
}

// deleteThread closes the thread, ends its runs and erases it. Its command stays
// on the queue until all of that is done.
func (j *job) deleteThread(ctx context.Context, thread log.Thread) (err error) {
	if !thread.Head.Deleting {
		head := proto.CloneOf(thread.Head)
		head.Deleting, head.Expired = true, j.cmd.GetEditThread().GetExpire() != 0
		if thread, err = j.log.Record(ctx, thread, head, nil); err != nil {
			return err
		}
	}
	switch err := j.endRuns(ctx, thread); {
	case errors.Is(err, errStillRunning):
		j.answer(&pb.Reply{Queued: true})
		j.lease.Return(pause)
		return nil
	case err != nil:
		return err
	}
	// If ending the runs moved the head, this conflicts and comes round again.
	if err := j.log.Erase(ctx, thread); err != nil {
		return err
	}
	_ = j.log.CatchUp(ctx) // So that the sender sees no trace. After a failure the next update does it.
	j.finish(&pb.Reply{})
	return nil
}

var errStillRunning = errors.New("a run of the thread has yet to end")

// endRuns returns nil once every run of a closed thread has ended and has its summary.
func (j *job) endRuns(ctx context.Context, thread log.Thread) error {
	var turns []string
	for _, turn := range slices.Backward(thread.Turns()) { // The queue first, so that none of it begins.
		turns = append(turns, turn.Run)
	}
	if len(turns) > 0 {
		if err := j.end(ctx, turns, true); err != nil {
			return err
		}
		return log.ErrConflict // The thread has changed: look again.
	}
	// Sub-agents have ended with their turns, so no further run can appear.
	has, err := j.log.Belongings(ctx, thread.Header)
	if err != nil {
		return err
	}
	var others []string
	for _, e := range has.Runs {
		others = append(others, e.Id)
	}
	return j.end(ctx, others, false)
}

// end cancels runs and waits for them. A turn that has no frames is about to
// get them; any other such run never will.
func (j *job) end(ctx context.Context, ids []string, turns bool) error {
	for _, id := range ids {
		last, _, err := j.log.Tail(ctx, id)
		if err == nil && last != nil && last.GetEnded() == nil {
			err = j.log.Enqueue(ctx, &pb.Command{Id: j.cmd.Id, Run: id, Kind: &pb.Command_Cancel{Cancel: &pb.Cancel{Code: "cancelled"}}})
		}
		if err != nil {
			return err
		}
	}
	deadline := time.Now().Add(stopPatience)
	for _, id := range ids {
		state, err := j.await(ctx, id, deadline)
		switch {
		case err != nil:
		case state.End == nil && (turns || state.Seq > 0):
			err = errStillRunning
		case turns:
			_, err = j.settle(ctx, state, nil)
		case state.End != nil:
			err = summarize(ctx, j.log, state)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// await returns a run's state at its end or at the deadline, or at once if it has no frames.
func (j *job) await(ctx context.Context, id string, deadline time.Time) (*run.State, error) {
	frames, follower, err := j.log.Follow(ctx, id)
	if err != nil {
		return nil, err
	}
	defer follower.Close()
	state := run.New(id)
	for len(frames) > 0 {
		for _, f := range frames {
			if err := state.Apply(f); err != nil {
				return nil, err
			}
		}
		if state.End != nil {
			break
		}
		if frames, err = follower.Next(ctx, max(time.Until(deadline), 1)); err != nil {
			return nil, err
		}
	}
	return state, nil
}

// errExpiring has a start wait the moment that it takes to remove an expired thread.
var errExpiring = errors.New("the thread is expiring")

// checkOpen refuses a start in a thread that is being deleted, and one that
// belongs to a deleted thread of the same id.
func (j *job) checkOpen(ctx context.Context, thread log.Thread) error {
	if thread.Head.Deleting && thread.Head.Expired {
		return errExpiring
	}
	if thread.Head.Deleting {
		return refusal.New(refusal.Busy, "the thread is being deleted")
	}
	if thread.Head.Generation == 0 {
		return nil
	}
	for _, id := range []string{j.cmd.Run, j.cmd.GetStart().Spec.Parent.GetRun()} {
		if erased, err := j.log.Erased(ctx, id); err != nil {
			return err
		} else if erased {
			return command.NoThread()
		}
	}
	return nil
}
