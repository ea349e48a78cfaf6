// Package push keeps A2A push configs, and tells their webhooks of each change
// in a task's status.
//
// A thread's configs are one record, which also holds the state of their
// deliveries. A subscriber marks them stale when a run of the thread moves, and
// whichever replica is then given the record makes the attempts that are due.
package push

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	"github.com/runnel-dev/runnel/pkg/subscriber"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	maxPerTask   = 10
	maxPerThread = 50
)

// Configs are the stored push configs. A header names a task, as its run.
type Configs struct{ Log *log.Log }

// Of returns a task's configs, oldest first.
func (c Configs) Of(ctx context.Context, task *pb.Header) ([]*pb.Webhook, error) {
	var record pb.Webhooks
	_, err := c.Log.GetRecord(ctx, log.WebhooksKey(task), &record)
	return slices.DeleteFunc(record.Webhooks, func(w *pb.Webhook) bool { return w.Task != task.Run }), err
}

// Put stores a config in place of any that has its id. The webhook is first told
// of the task as it then stands, so it misses nothing however fast the task is.
func (c Configs) Put(ctx context.Context, task *pb.Header, w *pb.Webhook) error {
	w.Task, w.Stale = task.Run, true
	err := c.edit(ctx, task, func(r *pb.Webhooks) error {
		if i := indexOf(r, w.Task, w.Id); i >= 0 {
			if sameTarget(r.Webhooks[i], w) {
				return log.ErrUnchanged
			}
			r.Webhooks[i] = w
			return nil
		}
		siblings := 0
		for _, other := range r.Webhooks {
			if other.Task == w.Task {
				siblings++
			}
		}
		if siblings >= maxPerTask || len(r.Webhooks) >= maxPerThread {
			return refusal.New(refusal.Invalid, "a task may have %d push configs, and a context %d; delete one first", maxPerTask, maxPerThread)
		}
		r.Webhooks = append(r.Webhooks, w)
		return nil
	})
	if err == nil {
		c.subscriber().Wake(c.Log)
	}
	return err
}

// Delete removes a config, if it is there.
func (c Configs) Delete(ctx context.Context, task *pb.Header, id string) error {
	return c.edit(ctx, task, func(r *pb.Webhooks) error {
		i := indexOf(r, task.Run, id)
		if i < 0 {
			return log.ErrUnchanged
		}
		r.Webhooks = slices.Delete(r.Webhooks, i, i+1)
		return nil
	})
}

// subscriber reads the log only while somebody has a config.
func (c Configs) subscriber() *subscriber.Subscriber {
	return &subscriber.Subscriber{
		Name:      "runnel-a2a-push",
		Kinds:     []string{"claimed", "parked", "decided", "ended"},
		FromStart: true,        // What came before the first config is skipped as not needed.
		Attempts:  math.MaxInt, // It fails only while NATS does, and an edge may store no poison.
		Needed:    func(ctx context.Context) (bool, error) { return c.Log.HasRecords(ctx, log.WebhooksKind) },
		Handle: func(ctx context.Context, d subscriber.Delivery) error {
			// The whole thread, because a task also moves with its proposals' runs.
			return c.edit(ctx, &pb.Header{Owner: d.Owner, Thread: d.Thread}, markStale)
		},
	}
}

func markStale(r *pb.Webhooks) error {
	outcome := log.ErrUnchanged
	for _, w := range r.Webhooks {
		if !w.Stale {
			w.Stale, outcome = true, nil
		}
	}
	return outcome
}

// edit changes a thread's record by compare-and-set. An emptied one expires,
// since a removal could not be made conditional.
func (c Configs) edit(ctx context.Context, h *pb.Header, change func(*pb.Webhooks) error) error {
	var record pb.Webhooks
	return c.Log.UpdateRecord(ctx, log.WebhooksKey(h), &record, func() (life time.Duration, err error) {
		err = change(&record)
		if record.Header = (&pb.Header{Owner: h.Owner, Thread: h.Thread}); len(record.Webhooks) == 0 {
			life = time.Second
		}
		return life, err
	})
}

func indexOf(r *pb.Webhooks, task, id string) int {
	return slices.IndexFunc(r.Webhooks, func(w *pb.Webhook) bool { return w.Task == task && w.Id == id })
}

func sameTarget(a, b *pb.Webhook) bool {
	return a.Url == b.Url && a.Token == b.Token && a.Scheme == b.Scheme && a.Credentials == b.Credentials && a.Legacy == b.Legacy
}
