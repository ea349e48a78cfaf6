package runner

import (
	"context"
	"errors"

	"github.com/runnel-dev/runnel/internal/ledger"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	"github.com/runnel-dev/runnel/pkg/subscriber"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/runner/internal/loop"
)

// chore makes a write that an edge wants and has no permission for. Its sender
// hears of a failure and may ask again, so it does not stay on the queue.
func (j *job) chore(ctx context.Context, chore *pb.Chore) (err error) {
	reply := &pb.Reply{}
	switch k := chore.Kind.(type) {
	case *pb.Chore_Expect:
		err = j.expect(ctx, k.Expect)
	case *pb.Chore_Abandon:
		err = j.abandon(ctx, k.Abandon)
	case *pb.Chore_RebuildLedger:
		err = ledger.Rebuild(ctx, j.log)
	case *pb.Chore_Resolve_:
		reply.Row, err = ledger.Resolve(ctx, j.log, k.Resolve.Run, k.Resolve.Call, k.Resolve.Resolution)
	case *pb.Chore_DeleteSubscription:
		err = (&subscriber.Subscriber{Name: k.DeleteSubscription}).Delete(ctx, j.log)
	case *pb.Chore_Discard_:
		err = (&subscriber.Subscriber{Name: k.Discard.Subscription}).Discard(ctx, j.log, subscriber.Poison{Run: k.Discard.Run, Seq: k.Discard.Seq})
	default:
		err = refusal.New(refusal.Unavailable, "the runner is older than the edge; try again")
	}
	if errors.Is(err, log.ErrConflict) {
		return err
	}
	if _, refused := errors.AsType[*refusal.Error](err); err != nil && !refused {
		j.opts.Logger.Error("an edge's request failed", "error", err)
		err = refusal.New(refusal.Unavailable, "the log cannot be written; try again")
	}
	if err != nil {
		reply = loop.Refuse(err)
	}
	j.finish(reply)
	return nil
}

// expect notes files that an edge is about to store, and gives an idle thread a
// new record. So they have a thread to be deleted with even if their start is
// refused, and it does not expire before their start.
func (j *job) expect(ctx context.Context, u *pb.Chore_Uploads) error {
	thread, err := j.log.Thread(ctx, u.Header)
	switch {
	case err != nil:
		return err
	case thread.Head.Deleting:
		return command.ErrDeleting
	case thread.Head.Active == nil:
		if !thread.Exists() {
			thread.Head.Transient = u.Transient
		}
		_, err = j.log.Record(ctx, thread, thread.Head, nil)
	}
	for i := 0; err == nil && i < len(u.Blobs); i++ {
		err = j.log.NoteBlob(ctx, thread.Header, u.Blobs[i])
	}
	return err
}

// abandon erases files that their thread's deletion may have missed.
func (j *job) abandon(ctx context.Context, u *pb.Chore_Uploads) error {
	thread, err := j.log.Thread(ctx, u.Header)
	if err != nil || thread.Alive() {
		return err
	}
	for _, id := range u.Blobs {
		err = errors.Join(err, j.log.EraseBlob(ctx, u.Header, id))
	}
	return err
}
