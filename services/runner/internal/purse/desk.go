package purse

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"

	"github.com/runnel-dev/runnel/internal/budget"
	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	// accountLife is how long an account outlasts its last change: longer than any month.
	accountLife = 62 * 24 * time.Hour
	// recheck is when waiting calls look again unprompted, since word of a
	// settlement may be lost.
	recheck = time.Second
)

func key(account string) log.Key { return log.Key{Kind: "budget", ID: account} }

// A desk makes all of one runner's changes to one account. One write is in
// flight at a time and holds every change that is due, so the writers that can
// conflict are as few as the runners.
type desk struct {
	*Purse
	account string
	wake    chan struct{}
	inbox   []*request // Guarded by the purse's lock.
}

// A request is a change that may be applied many times before it is stored.
type request struct {
	ctx context.Context
	// apply reports whether it is finished. If not it is applied again when the
	// account has changed, and is hurried once the deadline has passed.
	apply    func(b *budget.Book, hurried bool) bool
	deadline time.Time
	finished bool
	done     chan error
}

// change returns once apply has finished, and what it did is stored. Changes to
// one account are stored in the order of their calls, unless they wait.
func (p *Purse) change(ctx context.Context, account string, deadline time.Time, apply func(*budget.Book, bool) bool) error {
	r := &request{ctx: ctx, apply: apply, deadline: deadline, done: make(chan error, 1)}
	p.mu.Lock()
	d := p.desks[account]
	if d == nil {
		d = &desk{Purse: p, account: account, wake: make(chan struct{}, 1)}
		p.desks[account] = d
		p.work.Go(d.serve)
	}
	d.inbox = append(d.inbox, r)
	p.mu.Unlock()
	d.signal()
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *desk) signal() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// serve works until no request is left.
func (d *desk) serve() {
	pace := &backoff.ExponentialBackOff{InitialInterval: time.Millisecond, RandomizationFactor: 1, Multiplier: 2, MaxInterval: recheck / 16}
	var freed *nats.Subscription
	for due := d.collect(nil); len(due) > 0; due = d.collect(due) {
		err := d.store(due)
		switch {
		case errors.Is(err, log.ErrConflict):
			d.pause(pace.NextBackOff(), nil)
			continue
		case err != nil && !d.log.Conn().IsClosed() && d.life.Err() == nil:
			d.logger.Warn("a budget's account could not be changed, and will be tried again", "error", err)
			d.pause(recheck, nil)
			continue
		}
		pace.Reset()
		due = slices.DeleteFunc(due, func(r *request) bool {
			if r.finished = r.finished || err != nil; r.finished {
				r.done <- err
			}
			return r.finished
		})
		if len(due) == 0 {
			continue
		}
		if freed == nil {
			if freed, err = d.log.Conn().Subscribe(d.subject(), func(*nats.Msg) { d.signal() }); err == nil {
				continue // A hold may have gone just before.
			}
		}
		d.pause(min(recheck, time.Until(due[0].deadline)), d.wake)
	}
	if freed != nil {
		_ = freed.Unsubscribe() // Fails only once the connection is closed.
	}
}

func (d *desk) subject() string { return d.log.Subject("budget", "freed", d.account) }

func (d *desk) pause(span time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(span):
	case <-wake:
	case <-d.life.Done():
	}
}

// collect adds new requests and drops abandoned ones. The rest go by deadline:
// settlements, which have none, and then the calls that have waited longest.
// If none is left it closes the desk.
func (d *desk) collect(due []*request) []*request {
	d.mu.Lock()
	defer d.mu.Unlock()
	due, d.inbox = slices.DeleteFunc(append(due, d.inbox...), func(r *request) bool { return r.ctx.Err() != nil }), nil
	if len(due) == 0 {
		delete(d.desks, d.account)
	}
	slices.SortStableFunc(due, func(a, b *request) int { return a.deadline.Compare(b.deadline) })
	return due
}

// store applies the requests to the account as it is, in one compare-and-set.
func (d *desk) store(due []*request) error {
	account := &pb.Account{}
	at, err := d.log.GetRecord(d.life, key(d.account), account)
	if err != nil {
		return err
	}
	now := time.Now()
	book := budget.Open(account, now)
	for _, r := range due {
		r.finished = r.apply(book, !now.Before(r.deadline))
	}
	if !book.Changed {
		return nil
	}
	if _, err = d.log.PutRecord(d.life, key(d.account), at, book.Close(), accountLife); err == nil && book.Freed {
		_ = d.log.Conn().Publish(d.subject(), nil) // Those who miss it recheck.
	}
	return err
}
