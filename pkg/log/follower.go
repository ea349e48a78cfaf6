package log

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/runnel-dev/runnel/internal/wake"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A follower that falls this far behind stops buffering and reads from the log.
const (
	maxPendingBatches = 128
	maxPendingBytes   = 128 << 10
)

// A Follower reads one run's frames as they are stored: in order, each once,
// with none left out. It uses no JetStream consumer and no goroutine. One
// goroutine at a time may use it.
type Follower struct {
	log   *Log
	place place
	feed  *feed
	wake  chan struct{}
	timer *time.Timer
	// Filter, if set, gives what Next returns in place of the stored frames.
	Filter func([]*pb.Frame) []*pb.Frame

	// What has been returned.
	seq   uint32
	at    Position
	ended bool

	mu           sync.Mutex
	newest       Position // The newest message known to be stored.
	pending      []*batch // A cache of live messages; it may have holes.
	pendingBytes int
}

// A batch is a decoded message, shared by all the followers of its run.
type batch struct {
	at     Position // Zero for frames that are only in a journal so far.
	size   int
	frames []*pb.Frame
}

// Follow returns the frames that the run has stored, as [Log.Frames] does, and
// a follower of the ones to come. The caller must close it.
func (l *Log) Follow(ctx context.Context, id string) ([]*pb.Frame, *Follower, error) {
	f, err := l.Expect(id)
	if err != nil {
		return nil, nil, err
	}
	past, at, err := l.Frames(ctx, id)
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	f.accept(at, past)
	return past, f, nil
}

// Expect returns a follower of a run that is about to start, without reading
// the log. The caller must close it.
func (l *Log) Expect(id string) (*Follower, error) {
	if !IsRunID(id) {
		return nil, fmt.Errorf("%q is not a run id", id)
	}
	f := &Follower{log: l, place: l.runPlace(id), wake: make(chan struct{}, 1)}
	if err := l.hub.join(id, f); err != nil {
		return nil, fmt.Errorf("follow run %s: %w", id, err)
	}
	return f, nil
}

// Close releases the follower.
func (f *Follower) Close() { f.log.hub.leave(f) }

// Ended reports whether the run's last frame has been returned.
func (f *Follower) Ended() bool { return f.ended }

// Next returns the next frames, which the caller must not change. It waits for
// them until ctx is done or, if patience is positive, for that long, and then
// returns no frames and no error. After the Ended frame it returns [io.EOF].
func (f *Follower) Next(ctx context.Context, patience time.Duration) ([]*pb.Frame, error) {
	frames, err := f.next(ctx, patience)
	if f.Filter != nil {
		frames = f.Filter(frames)
	}
	return frames, err
}

func (f *Follower) next(ctx context.Context, patience time.Duration) ([]*pb.Frame, error) {
	var timeout <-chan time.Time
	for !f.ended {
		frames, behind := f.takePending()
		if len(frames) > 0 {
			return frames, nil
		}
		if behind {
			if frames, err := f.refill(ctx); len(frames) > 0 || err != nil {
				return frames, err
			}
			continue
		}
		if timeout == nil && patience > 0 {
			timeout = f.after(patience)
		}
		select {
		case <-f.wake:
		case <-timeout:
			return nil, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return nil, io.EOF
}

func (f *Follower) after(d time.Duration) <-chan time.Time {
	if f.timer == nil {
		f.timer = time.NewTimer(d)
	} else {
		f.timer.Reset(d)
	}
	return f.timer.C
}

// takePending returns the live frames that come next, and whether the log is
// known to hold more.
func (f *Follower) takePending() (frames []*pb.Frame, behind bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, b := range f.pending {
		// After a gap in journaled frames, the run's next message has them all.
		fresh, ok := f.unseen(b.frames)
		if !ok {
			continue
		}
		if f.accept(b.at, fresh); frames == nil {
			frames = fresh
		} else {
			frames = append(frames, fresh...)
		}
	}
	clear(f.pending)
	f.pending, f.pendingBytes = f.pending[:0], 0
	return frames, f.at < f.newest
}

func (f *Follower) refill(ctx context.Context) ([]*pb.Frame, error) {
	entries, err := f.log.page(ctx, f.place, f.at)
	if err != nil {
		return nil, err
	}
	var all []*pb.Frame
	for _, e := range entries {
		stored, err := decodeBatch(e)
		if err != nil {
			return nil, err
		}
		if len(stored.Frames) == 0 {
			return nil, run.NotFound() // It has been erased.
		}
		frames, ok := f.unseen(stored.Frames)
		if !ok {
			return nil, fmt.Errorf("%s has no frame %d", f.place.subject, f.seq+1)
		}
		f.accept(e.at, frames)
		all = append(all, frames...)
	}
	return all, nil
}

// unseen returns those of a batch's frames that have not been returned, or false if
// others come before them.
func (f *Follower) unseen(frames []*pb.Frame) ([]*pb.Frame, bool) {
	if len(frames) == 0 || frames[0].Seq > f.seq+1 {
		return nil, false
	}
	return slices.Clip(frames[min(int(f.seq+1-frames[0].Seq), len(frames)):]), true
}

func (f *Follower) accept(at Position, frames []*pb.Frame) {
	if f.at = max(f.at, at); len(frames) > 0 {
		last := frames[len(frames)-1]
		f.seq, f.ended = last.Seq, last.GetEnded() != nil
	}
}

// offer tells the follower of a stored message. It never waits for the reader.
func (f *Follower) offer(b *batch) {
	f.mu.Lock()
	f.newest = max(f.newest, b.at)
	if len(b.frames) > 0 && len(f.pending) < maxPendingBatches && f.pendingBytes < maxPendingBytes {
		f.pending, f.pendingBytes = append(f.pending, b), f.pendingBytes+b.size
	}
	f.mu.Unlock()
	wake.Signal(f.wake)
}
