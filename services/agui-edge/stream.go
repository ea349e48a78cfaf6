package aguiedge

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/run"
	"github.com/runnel-dev/runnel/pkg/ui"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/agui-edge/internal/agui"
	"github.com/runnel-dev/runnel/services/agui-edge/internal/thread"
)

// streamOptions say which stretch of a run to stream, and how.
type streamOptions struct {
	agui.Options
	// after is the last frame that the client has had.
	after uint32
	// reach is a frame that is known to be stored. The run is not interrupted
	// before it.
	reach uint32
	// quiet is how long the run may be silent while it waits on a person and has
	// other work as well. Zero means defaultQuiet.
	quiet time.Duration
}

// rejoin streams a run again, from the request's cursor.
func (s *server) rejoin(w http.ResponseWriter, r *http.Request, actor *pb.Actor) error {
	view, after, err := s.OpenAfter(r, actor)
	if err != nil {
		return err
	}
	spec := view.State.Spec
	if spec.Agent != r.PathValue("agent") {
		view.Close()
		return run.NotFound()
	}
	opts := agui.Options{ThreadID: spec.Thread, RunID: view.Run, Reader: actor, Restate: true, A2UI: usualA2UI(r)}
	if spec.Via == via {
		opts.RunID = cmp.Or(spec.Key, view.Run)
	}
	return s.stream(w, r, view, streamOptions{Options: opts, after: after, quiet: s.quiet})
}

// stream answers with one AG-UI run over the view, and closes the view.
//
// AG-UI gives a client no way to answer in the middle of a run. So once the run
// in the log waits on a person and nothing else moves, the AG-UI run ends with
// interrupts, and the run in the log is left as it is for a later request.
func (s *server) stream(w http.ResponseWriter, r *http.Request, view *command.View, opts streamOptions) error {
	defer view.Close()
	r, release := edge.Expiring(r)
	defer release()
	opts.Run = view.Run
	opts.Catalog = func(id string) (*ui.Catalog, error) { return s.catalogs.Get(r.Context(), id) }
	out := s.Stream(w, r, view.Run)
	p := player{log: s.Runs.Log(), out: out, encoder: agui.NewEncoder(out.Event, opts.Options)}
	err := p.catchUp(r.Context(), view.Past, opts.after)
	view.Past, view.State = nil, nil
	if err == nil {
		err = p.follow(r.Context(), view.Follower, opts.reach, cmp.Or(opts.quiet, defaultQuiet))
	}
	if err != nil && edge.Expired(r.Context()) { // A stock client would take a bare end for the whole reply.
		err = p.encoder.Abandon(string(edge.ErrExpired.Code), edge.ErrExpired.Detail)
	}
	return out.End(err)
}

// A player does the reading that its encoder needs.
type player struct {
	log     *log.Log
	out     *edge.Stream
	encoder *agui.Encoder
}

func (p player) catchUp(ctx context.Context, past []*pb.Frame, after uint32) error {
	if err := p.encoder.Open(past[:after]); err != nil {
		return err
	}
	if err := p.restate(ctx); err != nil {
		return err
	}
	return p.play(ctx, past[after:])
}

func (p player) follow(ctx context.Context, f *log.Follower, reach uint32, quiet time.Duration) error {
	for state := p.encoder.State(); !p.encoder.Done(); {
		var patience time.Duration // A run that waits on no one is never cut short.
		switch {
		case state.Writing() != nil || state.Seq < reach || len(state.Waiting()) == 0:
		case p.encoder.Parked():
			patience = time.Nanosecond // Only a frame that is already stored can unpark it.
		case state.OnlyOnClient(): // A client would take a server's open call for its own.
		default:
			patience = quiet
		}
		frames, err := p.out.Next(f, patience)
		if err != nil {
			return err
		}
		if len(frames) == 0 {
			return p.encoder.Interrupt()
		}
		if err := p.play(ctx, frames); err != nil {
			return err
		}
	}
	return nil
}

func (p player) play(ctx context.Context, frames []*pb.Frame) error {
	for _, f := range frames {
		if err := p.encoder.Encode(f); err != nil {
			return err
		}
		if err := p.restate(ctx); err != nil {
			return err
		}
	}
	return nil
}

// restate reads the thread only if the client needs a snapshot.
func (p player) restate(ctx context.Context) error {
	if !p.encoder.Stale() {
		return nil
	}
	history, err := thread.Before(ctx, p.log, p.encoder.State())
	if err != nil {
		return err
	}
	return p.encoder.Restate(history)
}
