package push

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/oklog/ulid/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/runnel-dev/runnel/internal/retry"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	// timeout bounds one attempt, and settling the writes before and after it.
	// Nobody else tries that webhook until both have passed.
	timeout  = 15 * time.Second
	settling = 2 * time.Second

	// These give a webhook about four hours.
	maxFailures = 16
	firstWait   = time.Second
	longestWait = time.Hour

	// soon is when to look again at what could not be done now.
	soon = time.Second
)

// A Courier is one replica's share of the deliveries.
type Courier struct {
	Configs
	Client *http.Client
	Logger *slog.Logger
	// Task returns a webhook's task as its owner sees it, and whether that is final.
	Task func(ctx context.Context, owner *pb.Principal, w *pb.Webhook) (task *a2a.Task, final bool, err error)

	working sync.WaitGroup
	slots   slots
}

// Run delivers until ctx is done, and then leaves its attempts to other replicas.
func (c *Courier) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer c.Client.CloseIdleConnections()
	defer c.working.Wait()
	defer stop()
	c.working.Go(func() {
		for ctx.Err() == nil {
			err := c.Log.TendRecords(ctx, log.WebhooksKind, func(data []byte) time.Duration { return c.tend(ctx, data) })
			select {
			case <-ctx.Done():
			case <-time.After(soon):
				c.Logger.Debug("reading push configs again", "error", err)
			}
		}
	})
	s := c.subscriber()
	s.Logger = c.Logger
	return s.Run(ctx, c.Log)
}

// tend begins the attempts that a record has due, and returns when to look at it again.
func (c *Courier) tend(ctx context.Context, data []byte) (again time.Duration) {
	var record pb.Webhooks
	if err := proto.Unmarshal(data, &record); err != nil {
		c.Logger.Error("a record of push configs cannot be read", "error", err)
		return 0
	}
	for _, w := range record.Webhooks {
		wait, pending := dueIn(w)
		if !pending {
			continue
		}
		if wait <= 0 {
			wait = soon // By then a claim has replaced this version, if all is well.
			if release, ok := c.slots.take(record.Header.GetOwner(), w.Url); ok {
				c.working.Go(func() {
					defer release()
					if err := c.attempt(ctx, record.Header, w.Task, w.Id); err != nil && ctx.Err() == nil {
						c.Logger.Warn("a push notification is held up", "run", w.Task, "error", err)
					}
				})
			}
		}
		if again == 0 || wait < again {
			again = wait
		}
	}
	return again
}

// dueIn returns how long it is until a webhook's next attempt, and whether it needs one.
func dueIn(w *pb.Webhook) (wait time.Duration, pending bool) {
	if w.Due == nil {
		return 0, w.Stale
	}
	return time.Until(w.Due.AsTime()), true
}

// attempt claims a webhook, notifies it, and stores the outcome.
func (c *Courier) attempt(ctx context.Context, h *pb.Header, task, id string) error {
	deadline := time.Now().Add(timeout)
	w, err := c.claim(ctx, h, task, id, deadline.Add(settling))
	if w == nil || err != nil {
		return err
	}
	sending, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	status, final, err := c.notify(sending, h.Owner, w)
	w.Due = nil
	switch {
	case err == nil:
	case ctx.Err() != nil: // Another replica takes it up, and the webhook is not to blame.
		w.Due = timestamppb.Now()
		return c.settle(ctx, h, w, false)
	case w.Failures+1 < maxFailures:
		w.Failures++
		w.Due = timestamppb.New(time.Now().Add(max(retry.Wait(int(w.Failures), firstWait, longestWait), retry.Asked(err))))
		defer c.Logger.Info("a push notification failed and will be retried", "run", task, "attempt", w.Failures, "error", err)
		return c.settle(ctx, h, w, false)
	default:
		c.Logger.Warn("a push notification is given up", "run", task, "attempt", maxFailures, "error", err)
	}
	w.Told, w.Failures = status, 0
	return c.settle(ctx, h, w, final)
}

// notify tells a webhook of its task's status, if that is news. It returns the
// status's digest, and whether no other can follow.
func (c *Courier) notify(ctx context.Context, owner *pb.Principal, w *pb.Webhook) (status string, final bool, err error) {
	task, final, err := c.Task(ctx, owner, w)
	switch {
	case refusal.Missing(err):
		return "", true, nil // It has been deleted.
	case err != nil:
		return "", true, err
	}
	if status = digest(task); status != w.Told {
		err = post(ctx, c.Client, w, task)
	}
	return status, final, err
}

// claim returns the webhook, or nil if it is gone or not due. Like settle it
// outlasts ctx, so that a replica that stops leaves no claim behind.
func (c *Courier) claim(ctx context.Context, h *pb.Header, task, id string, until time.Time) (claimed *pb.Webhook, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settling)
	defer cancel()
	err = c.edit(ctx, h, func(r *pb.Webhooks) error {
		claimed = nil
		i := indexOf(r, task, id)
		if i < 0 {
			return log.ErrUnchanged
		}
		if wait, pending := dueIn(r.Webhooks[i]); !pending || wait > 0 {
			return log.ErrUnchanged
		}
		claimed = r.Webhooks[i]
		claimed.Stale, claimed.Attempt, claimed.Due = false, ulid.Make().String(), timestamppb.New(until)
		return nil
	})
	return claimed, err
}

// settle stores a claimed webhook, or removes one that is over, unless it has
// since been replaced or claimed again.
func (c *Courier) settle(ctx context.Context, h *pb.Header, w *pb.Webhook, over bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settling)
	defer cancel()
	return c.edit(ctx, h, func(r *pb.Webhooks) error {
		switch i := indexOf(r, w.Task, w.Id); {
		case i < 0 || r.Webhooks[i].Attempt != w.Attempt:
			return log.ErrUnchanged
		case over:
			r.Webhooks = slices.Delete(r.Webhooks, i, i+1)
		default:
			w.Stale, r.Webhooks[i] = r.Webhooks[i].Stale, w
		}
		return nil
	})
}

// digest changes with a task's state and its status message.
func digest(task *a2a.Task) string {
	var parts a2a.ContentParts
	if m := task.Status.Message; m != nil {
		parts = m.Parts
	}
	text, _ := json.Marshal(parts) // If this fails, so does the notification.
	return log.Hash(string(task.Status.State), string(text))
}
