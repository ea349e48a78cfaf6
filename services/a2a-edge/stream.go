package a2aedge

import (
	"context"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/pkg/turn"
)

// SendStreamingMessage streams a task until it is over or needs its caller.
func (h *handler) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		ctx, release := edge.UntilExpiry(ctx)
		defer release()
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		w, v, err := h.watchSend(ctx, req)
		if err != nil {
			yield(nil, err)
			return
		}
		defer w.Close()
		// A reply may use a shutdown's grace period. A wait for a role would only waste it.
		stop := func() bool { return false }
		defer func() { stop() }()
		h.relay(ctx, w, v, yield, func(e *encoder) bool {
			if stop(); e.status.Message != nil {
				stop = context.AfterFunc(h.edge.Serving, func() { cancel(errShutdown) })
			}
			return e.resting
		})
	}
}

func (h *handler) watchSend(ctx context.Context, req *a2a.SendMessageRequest) (w *turn.Watch, _ view, err error) {
	s, err := h.accept(ctx, req)
	switch {
	case err != nil:
		return nil, view{}, err
	case s.task != "":
		w, err = turn.OpenWatch(ctx, h.turns, s.input.Actor, s.task)
	default:
		w, err = turn.StartWatch(ctx, h.turns, s.input)
	}
	return w, s.view, err
}

// SubscribeToTask streams a task until it is over, through any wait for a decision.
func (h *handler) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		ctx, release := edge.UntilExpiry(ctx)
		defer release()
		w, err := h.subscribe(ctx, req.ID)
		if err != nil {
			yield(nil, blame(ctx, err))
			return
		}
		defer w.Close()
		h.relay(ctx, w, view{a2ui: surfacesAsked(ctx)}, yield, func(e *encoder) bool { return !e.open })
	}
}

func (h *handler) subscribe(ctx context.Context, id a2a.TaskID) (*turn.Watch, error) {
	if id == "" {
		return nil, invalid("/id is missing")
	}
	w, err := turn.OpenWatch(ctx, h.turns, exchangeOf(ctx).actor, string(id))
	if err != nil {
		return nil, err
	}
	result := w.Result()
	if err = checkAgent(ctx, result); err == nil && stateOf(result).Terminal() {
		err = unsupported("the task is over; get it instead")
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// relay yields the task and then its updates.
func (h *handler) relay(ctx context.Context, w *turn.Watch, v view, yield func(a2a.Event, error) bool, done func(*encoder) bool) {
	send := func(event a2a.Event, err error) bool {
		if err != nil {
			event, err = nil, blame(ctx, err)
		}
		return yield(event, err) && err == nil
	}
	result := w.Result()
	e, task := newEncoder(v, result)
	if !send(task, h.embed(ctx, result, task.Artifacts...)) {
		return
	}
	for !done(e) {
		frames, err := w.Next()
		if err != nil {
			send(nil, err)
			return
		}
		for _, event := range e.encode(frames, w.Result) {
			if !send(event, h.embedUpdate(ctx, w, event)) {
				return
			}
		}
	}
}

// blame names the credential's expiry, if that is what cut a read short.
func blame(ctx context.Context, err error) error {
	if edge.Expired(ctx) {
		return edge.ErrExpired
	}
	return err
}
