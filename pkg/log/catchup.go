package log

import (
	"context"
	"sync/atomic"
)

// rounds lets callers share calls of [Log.Index], which are numbered from 1.
type rounds struct {
	turn  chan struct{} // Is full during a call, and guards done.
	begun atomic.Uint64
	done  uint64 // The last call that succeeded.
}

// CatchUp is [Log.Index] for callers that come many at once, as deletions do. Those
// that wait share the next call. Apart, each would read the same pages, and all
// but one would lose the race to write them.
func (l *Log) CatchUp(ctx context.Context) error {
	r := &l.rounds
	tooEarly := r.begun.Load()
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if r.done > tooEarly {
		return nil
	}
	n := r.begun.Add(1)
	err := l.Index(ctx)
	if err == nil {
		r.done = n
	}
	return err
}
