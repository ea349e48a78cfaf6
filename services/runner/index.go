package runner

import (
	"context"
	"time"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	// An update of the index rewrites whole pages, so runs should share it. The rest
	// after one is indexShare for each command since the last, within these bounds.
	minIndexRest = 20 * time.Millisecond
	maxIndexRest = 250 * time.Millisecond
	indexShare   = 5 * time.Millisecond
	// indexYield lets the run that stirred the index begin before they compete for the disk.
	indexYield = 5 * time.Millisecond
	// indexSweep finds what a runner stored just before it died.
	indexSweep = 2 * time.Second
)

func (j *job) updateLists(ctx context.Context) error {
	err := j.log.CatchUp(ctx)
	if err == nil {
		j.finish(&pb.Reply{})
	}
	return err
}

// index keeps the lists up to date, off the path of any run.
func (r *Runner) index(ctx context.Context) {
	for ctx.Err() == nil {
		rest := min(max(indexShare*time.Duration(r.pulled.Swap(0)), minIndexRest), maxIndexRest)
		if err := r.log.Index(ctx); err != nil && ctx.Err() == nil {
			if rest = indexSweep; r.log.Conn().IsConnected() {
				r.opts.Logger.Warn("the lists are behind", "error", err)
			}
		}
		select {
		case <-time.After(rest):
		case <-ctx.Done():
		}
		select {
		case <-r.log.Unindexed():
			time.Sleep(indexYield)
		case <-time.After(indexSweep):
		case <-ctx.Done():
		}
	}
}
