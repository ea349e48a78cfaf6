// Package edge is the HTTP that all edges share: who is calling, how a request
// is read and refused, and how a run is streamed.
package edge

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// An Edge is what every handler needs.
type Edge struct {
	Runs *command.Client
	// Authenticate says who sent the request, and when its credential expires if
	// it ever does. Or it refuses the request.
	Authenticate func(*http.Request) (actor *pb.Actor, expires time.Time, err error)
	// Limiter is for callers who are known in some other way. Authenticate counts its own.
	Limiter *Limiter
	Logger  *slog.Logger
	// Serving is done once the process begins to shut down. Streams that a
	// client can rejoin by cursor end then.
	Serving context.Context
}

// A Handler serves a known caller. It returns an error only if it has written
// nothing, or through [Stream.End].
type Handler func(w http.ResponseWriter, r *http.Request, actor *pb.Actor) error

// Handle authenticates the caller, calls h, and writes any error as a problem document.
func (e *Edge) Handle(h Handler) http.Handler { return e.handle((*Edge).authenticate, h) }

func (e *Edge) authenticate(r *http.Request) (*pb.Actor, time.Time, error) { return e.Authenticate(r) }

// HandleStop is [Edge.Handle] for a route that only stops runs. See [Stopping].
func (e *Edge) HandleStop(h Handler) http.Handler {
	return e.handle(func(e *Edge, r *http.Request) (*pb.Actor, time.Time, error) { return e.Authenticate(Stopping(r)) }, h)
}

// Lapsed reports whether the credential of a request that was let in would be
// refused now, as when its issuer has withdrawn the key that signed it. A stream
// with no end of its own asks before it tells of anything new.
func (e *Edge) Lapsed(r *http.Request) bool {
	_, _, err := e.Authenticate(withPurpose(r, rechecking))
	return refusal.Is(err, refusal.Unauthenticated)
}

func (e *Edge) handle(identify func(*Edge, *http.Request) (*pb.Actor, time.Time, error), h Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		actor, expires, err := identify(e, r)
		if err == nil {
			err = h(w, WithExpiry(r, expires), actor)
		}
		if err != nil {
			WriteProblem(w, e.Refusal(r.Context(), err))
		}
	})
}

// internal is the code of every fault of ours.
const internal refusal.Code = "internal"

// Refusal returns what the caller may be told about err. A cause that is not
// the caller's goes to the server's log instead.
func (e *Edge) Refusal(ctx context.Context, err error) *refusal.Error {
	r, ok := errors.AsType[*refusal.Error](err)
	switch {
	case ok:
	case errors.Is(err, log.ErrUnavailable):
		r = refusal.New(refusal.Unavailable, "the log cannot be read; try again")
	default:
		r = refusal.New(internal, "the server failed; its log has the cause")
	}
	if Status(r.Code) >= http.StatusInternalServerError && ctx.Err() == nil {
		e.Logger.ErrorContext(ctx, "request failed", "code", r.Code, "error", err)
	}
	return r
}
