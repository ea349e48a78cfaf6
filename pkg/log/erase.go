package log

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	maxGone     = 4096 // Ids in one note.
	maxParallel = 16   // Requests that one job has in flight.
)

// BindingKey names the record that ties a thread to one account, which is erased with the thread.
func BindingKey(h *pb.Header) Key {
	return Key{Kind: "context", Owner: h.GetOwner(), ID: h.GetThread()}
}

// Erase removes a thread that admits nothing and whose runs have all ended. Each
// subject is rolled up to a tombstone, since an empty one would accept a stale
// first append. The thread's own goes last, so Erase can be done again until then.
// No tombstone holds the thread's id, which is a client's text.
func (l *Log) Erase(ctx context.Context, t Thread) error {
	turns, activities, err := l.pastTurns(ctx, t)
	if err != nil {
		return err
	}
	has, err := l.ownBelongings(ctx, t)
	if err != nil {
		return err
	}
	runs := runIDs(turns, has)
	if err := each(runs, func(_ int, id string) error { return l.eraseRun(ctx, t, id) }); err != nil {
		return fmt.Errorf("erase a thread's runs: %w", err)
	}
	if err := l.eraseBelongings(ctx, t); err != nil {
		return fmt.Errorf("erase a thread's files and records: %w", err)
	}
	if err := l.unlist(ctx, t, append(activities, runs...)); err != nil {
		return fmt.Errorf("take a thread out of the lists: %w", err)
	}
	tombstone := &pb.ThreadRecord{Head: &pb.Head{Generation: t.Head.Generation + 1, Expired: t.Head.Expired}, FormerBirth: t.Head.Birth}
	for _, list := range holders(t.Header.Owner, t.Head) {
		tombstone.FormerLists = append(tombstone.FormerLists, string(list))
	}
	defer l.changed(t.Header)
	_, err = l.write(ctx, l.threadPlace(t.Header).replacing(), t.At, tombstone)
	return err
}

// RunIDs returns the ids of all the runs of a thread that has these belongings, in order.
func (l *Log) RunIDs(ctx context.Context, t Thread, has Belongings) ([]string, error) {
	turns, _, err := l.pastTurns(ctx, t)
	return runIDs(turns, has), err
}

func runIDs(turns []*pb.Head_Turn, has Belongings) (ids []string) {
	for _, turn := range turns {
		ids = append(ids, turn.Run)
	}
	for _, e := range has.Runs {
		ids = append(ids, e.Id)
	}
	return distinct(ids)
}

// ownBelongings never returns those of a later thread with the same id, which
// may begin as soon as a rival has finished the same deletion.
func (l *Log) ownBelongings(ctx context.Context, t Thread) (Belongings, error) {
	has, err := l.Belongings(ctx, t.Header)
	if err != nil {
		return has, err
	}
	return has, l.unchanged(ctx, t)
}

func (l *Log) unchanged(ctx context.Context, t Thread) error {
	last, err := l.last(ctx, l.threadPlace(t.Header))
	if err == nil && last.at != t.At {
		return ErrConflict
	}
	return err
}

// eraseRun leaves a batch of no frames.
func (l *Log) eraseRun(ctx context.Context, t Thread, id string) error {
	e, last, err := l.lastBatch(ctx, id)
	if err == nil && (e.at == 0 || len(last.Frames) > 0) {
		_, err = l.write(ctx, l.runPlace(id).replacing(), e.at, &pb.Batch{Header: &pb.Header{Owner: t.Header.Owner, Run: id}, Expired: t.Head.Expired})
	}
	return err
}

func (l *Log) eraseBelongings(ctx context.Context, t Thread) error {
	has, err := l.ownBelongings(ctx, t)
	if err != nil {
		return err
	}
	return errors.Join(
		each(has.Blobs, func(_ int, id string) error { return l.EraseBlob(ctx, t.Header, id) }),
		each(has.records, func(_ int, subject string) error {
			return l.purge(ctx, place{stream: l.streamName(recordStream), subject: subject})
		}),
		l.purgeRecord(ctx, WebhooksKey(t.Header)),
		l.purgeRecord(ctx, BindingKey(t.Header)),
	)
}

// unlist removes entries from the lists, and then the notes, which the index
// must have read by then.
func (l *Log) unlist(ctx context.Context, t Thread, ids []string) error {
	for gone := range slices.Chunk(ids, maxGone) {
		if err := l.note(ctx, &pb.Note{Header: t.Header, Gone: gone}); err != nil {
			return err
		}
	}
	last, err := l.last(ctx, l.notePlace(t.Header))
	if err != nil {
		return err
	}
	if err := errors.Join(l.unchanged(ctx, t), l.CatchUp(ctx)); err != nil {
		return err
	}
	_, err = l.write(ctx, l.notePlace(t.Header).replacing(), last.at, &pb.Note{Header: &pb.Header{}})
	return err
}

// Erased reports whether the run was deleted with its thread.
func (l *Log) Erased(ctx context.Context, id string) (bool, error) {
	e, last, err := l.lastBatch(ctx, id)
	return err == nil && e.at != 0 && len(last.Frames) == 0, err
}

// ExpiredOwner returns whose a run was if retention has erased it, and otherwise nil.
func (l *Log) ExpiredOwner(ctx context.Context, id string) (*pb.Principal, error) {
	_, tombstone, err := l.lastBatch(ctx, id)
	if !tombstone.Expired {
		return nil, err
	}
	return tombstone.Header.GetOwner(), nil
}

// each does the work for all the values, several at a time.
func each[V any](values []V, work func(int, V) error) error {
	var g errgroup.Group
	g.SetLimit(maxParallel)
	for i, v := range values {
		g.Go(func() error { return work(i, v) })
	}
	return g.Wait()
}
