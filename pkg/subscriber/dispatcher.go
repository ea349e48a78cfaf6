package subscriber

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/runnel-dev/runnel/internal/retry"
	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	// maxBacklogs is how many runs of a partition may be behind before reading waits.
	maxBacklogs = 4096
	// Past these, a run's messages are left in the log until its turn comes.
	maxCached       = 16 << 20
	maxCachedPerRun = 1 << 20

	maxBackoff = 5 * time.Minute
)

// A dispatcher gives each run that has frames to be handled a goroutine. The
// partition's position moves on regardless: progress lists the runs that are behind it.
type dispatcher struct {
	*Subscriber
	ctx   context.Context
	group *errgroup.Group
	log   *log.Log
	slots chan struct{} // One for each call of the handler.
	room  chan struct{} // One for each backlog.

	mu       sync.Mutex
	position log.Position
	backlogs map[string]*backlog
	cached   int
	changed  bool
}

// A backlog is what one run has yet to be given. Only its goroutine writes the
// first three fields, and the dispatcher's mutex guards all.
type backlog struct {
	after    log.Position
	seq      uint32
	failures uint32

	until  log.Position // No message of the run lies between this and the dispatcher's position.
	cache  []log.Stored // The messages that come next, if any.
	cached int
	gap    bool // The cache stops short of until.
}

func newDispatcher(ctx context.Context, g *errgroup.Group, s *Subscriber, l *log.Log, from *pb.Progress) *dispatcher {
	d := &dispatcher{
		Subscriber: s, ctx: ctx, group: g, log: l, position: log.Position(from.Position), backlogs: map[string]*backlog{},
		slots: make(chan struct{}, s.Concurrency), room: make(chan struct{}, max(maxBacklogs, len(from.Backlogs))),
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, b := range from.Backlogs {
		d.room <- struct{}{}
		d.start(b.Run, &backlog{after: log.Position(b.After), seq: b.Seq, failures: b.Failures, until: d.position, gap: true})
	}
	return d
}

func (d *dispatcher) start(id string, b *backlog) {
	d.backlogs[id] = b
	d.group.Go(func() error { return d.work(id, b) })
}

// progress also reports whether it has changed since the last call.
func (d *dispatcher) progress() (p *pb.Progress, changed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p = &pb.Progress{Position: uint64(d.position)}
	for id, b := range d.backlogs {
		p.Backlogs = append(p.Backlogs, &pb.Progress_Backlog{Run: id, After: uint64(b.after), Seq: b.seq, Failures: b.failures})
	}
	changed, d.changed = d.changed, false
	return p, changed
}

// take accepts the partition's next message.
func (d *dispatcher) take(m log.Stored) error {
	id, wanted := m.Header.GetRun(), slices.ContainsFunc(m.Frames, d.wants)
	if wanted {
		if err := d.acquire(d.room); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.position, d.changed = m.At, true; !wanted {
		return nil
	}
	b := d.backlogs[id]
	if b == nil {
		b = &backlog{after: m.At - 1}
		d.start(id, b)
	} else {
		<-d.room
	}
	b.until = m.At
	if b.gap = b.gap || b.cached > maxCachedPerRun || d.cached > maxCached; !b.gap {
		b.cache, b.cached, d.cached = append(b.cache, m), b.cached+m.Size, d.cached+m.Size
	}
	return nil
}

func (d *dispatcher) acquire(semaphore chan struct{}) error {
	select {
	case semaphore <- struct{}{}:
		return nil
	case <-d.ctx.Done():
		return d.ctx.Err()
	}
}

// work handles a run's backlog until there is none. Between attempts it holds
// no slot and no frames.
func (d *dispatcher) work(id string, b *backlog) error {
	for {
		if err := d.acquire(d.slots); err != nil {
			return err
		}
		wait, err := d.turn(id, b)
		<-d.slots
		if err != nil || d.finish(id, b) {
			return err
		}
		if wait > 0 {
			select {
			case <-time.After(wait):
			case <-d.ctx.Done():
				return d.ctx.Err()
			}
		}
	}
}

// turn handles some of a backlog, and returns how long to wait if a frame has failed.
func (d *dispatcher) turn(id string, b *backlog) (time.Duration, error) {
	page, err := d.next(id, b)
	if err != nil {
		return 0, err
	}
	for _, m := range page {
		for _, f := range m.Frames {
			if f.Seq <= b.seq || !d.wants(f) {
				continue
			}
			if wait, err := d.deliver(b, m.Header, f); wait > 0 || err != nil {
				return wait, err
			}
		}
		d.update(func() { b.after = m.At })
	}
	return 0, nil
}

// next returns the messages that follow those handled: the cache, or else a page of the log.
func (d *dispatcher) next(id string, b *backlog) (page []log.Stored, err error) {
	var until log.Position
	d.update(func() { page, until = d.evict(b), b.until })
	if len(page) > 0 {
		return page, nil
	}
	if page, err = d.log.RunPage(d.ctx, id, b.after); err != nil {
		return nil, err
	}
	// What lies further is still to come from the partition.
	if page = slices.DeleteFunc(page, func(m log.Stored) bool { return m.At > until }); len(page) == 0 {
		d.update(func() { b.after = until })
	}
	return page, nil
}

func (d *dispatcher) deliver(b *backlog, h *pb.Header, f *pb.Frame) (time.Duration, error) {
	if err := d.ctx.Err(); err != nil {
		return 0, err
	}
	n := int(b.failures) + 1
	switch err := d.attempt(d.ctx, d.log, h, f, n); {
	case err == nil:
	case d.ctx.Err() != nil:
		return 0, d.ctx.Err()
	case n < d.Attempts && !errors.Is(err, ErrPoison):
		d.Logger.Warn("a frame failed and will be retried", "run", h.Run, "seq", f.Seq, "attempt", n, "error", err)
		d.update(func() {
			d.evict(b)
			b.failures, b.gap = b.failures+1, true
		})
		return max(retry.Wait(n, d.Backoff, maxBackoff), retry.Asked(err)), nil
	default:
		d.Logger.Error("a frame is set aside as poison", "run", h.Run, "seq", f.Seq, "attempt", n, "error", err)
		if err := d.setAside(d.ctx, d.log, h, f.Seq, err); err != nil {
			return 0, err
		}
	}
	d.update(func() { b.seq, b.failures = f.Seq, 0 })
	return 0, nil
}

// finish forgets a backlog that has been handled, and reports whether it has.
func (d *dispatcher) finish(id string, b *backlog) (done bool) {
	d.update(func() {
		if done = b.after >= b.until; done {
			delete(d.backlogs, id)
			<-d.room
		}
	})
	return done
}

func (d *dispatcher) evict(b *backlog) []log.Stored {
	cache := b.cache
	d.cached, b.cache, b.cached = d.cached-b.cached, nil, 0
	return cache
}

func (d *dispatcher) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	d.changed = true
}
