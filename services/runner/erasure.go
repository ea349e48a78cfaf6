package runner

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// erasureBatch is how many threads one delivery of an erasure deletes, all at once.
const erasureBatch = 16

// erasePerson takes an erasure one batch further. Its command stays on the queue
// until a whole pass over the person's threads has met none, or a later request
// has taken its place.
func (j *job) erasePerson(ctx context.Context, person *pb.Principal) error {
	key, progress := log.ErasureKey(person), &pb.Erasure{}
	at, err := j.log.GetRecord(ctx, key, progress)
	if err == nil && progress.Request < j.lease.ID {
		progress = &pb.Erasure{Request: j.lease.ID, StartedAt: timestamppb.Now()}
		at, err = j.log.PutRecord(ctx, key, at, progress, 0)
	}
	if err != nil {
		return err
	}
	j.answer(&pb.Reply{})
	if progress.Request > j.lease.ID || progress.FinishedAt != nil {
		j.lease.Done()
		return nil
	}
	wait, failure := j.eraseBatch(ctx, person, progress)
	if _, err := j.log.PutRecord(ctx, key, at, progress, 0); err != nil || failure != nil {
		return errors.Join(err, failure)
	}
	if progress.FinishedAt == nil {
		j.lease.Return(wait)
	} else {
		j.lease.Done()
	}
	return nil
}

// eraseBatch updates the progress, and says how long to wait before the next batch.
func (j *job) eraseBatch(ctx context.Context, person *pb.Principal, progress *pb.Erasure) (time.Duration, error) {
	if progress.Cursor == "" {
		// Grants go first, so that no personal agent begins anything behind the pass.
		grants, err := j.log.EraseGrants(ctx, person)
		progress.Grants, progress.Met = progress.Grants+uint32(grants), false
		if err := errors.Join(err, j.log.CatchUp(ctx)); err != nil {
			return 0, err
		}
	}
	threads, next, err := j.log.Held(ctx, log.Query{Before: progress.Cursor, Limit: erasureBatch}, person)
	if err != nil {
		return 0, err
	}
	var wait time.Duration
	var begun atomic.Uint32
	var g errgroup.Group
	for _, t := range threads {
		if t.Head.Deleting { // Its own command is at work.
			wait = pause
			continue
		}
		g.Go(func() error {
			_, err := j.orders.DeleteGeneration(ctx, t)
			if err == nil {
				begun.Add(1)
			}
			return err
		})
	}
	err = g.Wait()
	if progress.Threads += begun.Load(); err != nil {
		return 0, err
	}
	if progress.Cursor, progress.Met = next, progress.Met || len(threads) > 0; next == "" && !progress.Met {
		progress.FinishedAt = timestamppb.Now()
	}
	return wait, nil
}
