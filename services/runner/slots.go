package runner

import (
	"context"
	"sync/atomic"

	"github.com/runnel-dev/runnel/internal/wake"
)

// slots counts what is in use against a limit. One goroutine may wait on it.
type slots struct {
	left  atomic.Int64
	freed chan struct{}
}

func newSlots(limit int) *slots {
	s := &slots{freed: make(chan struct{}, 1)}
	s.left.Store(int64(limit))
	return s
}

// take takes a slot if there is one.
func (s *slots) take() bool {
	for left := s.left.Load(); left > 0; left = s.left.Load() {
		if s.left.CompareAndSwap(left, left-1) {
			return true
		}
	}
	return false
}

func (s *slots) release() {
	s.left.Add(1)
	wake.Signal(s.freed)
}

// free returns how many slots are worth asking for: at least one.
func (s *slots) free() int { return max(int(s.left.Load()), 1) }

// wait waits for a free slot without taking it. It returns false once ctx is done.
func (s *slots) wait(ctx context.Context) bool {
	for s.left.Load() == 0 && ctx.Err() == nil {
		select {
		case <-s.freed:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
