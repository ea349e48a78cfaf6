package runner

import (
	"context"
	"time"
)

// journalSweep is longer than a live runner takes to remove its own idle journal.
const journalSweep = 5 * time.Second

// sweepJournals removes what lost runners have left in their journals, until ctx is done.
func (r *Runner) sweepJournals(ctx context.Context) {
	for tick := time.Tick(journalSweep); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if err := r.log.SweepJournals(ctx, journalSweep); err != nil && ctx.Err() == nil && r.log.Conn().IsConnected() {
			r.opts.Logger.Warn("old journals are not removed", "error", err)
		}
	}
}
