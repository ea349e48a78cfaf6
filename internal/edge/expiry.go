package edge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/runnel-dev/runnel/pkg/refusal"
)

// ErrExpired is why a stream ends before its run does, in the protocols that can say so.
var ErrExpired = refusal.BadCredential("the credential has expired and the run goes on; rejoin it with a new one")

type expiryKey struct{}

// WithExpiry notes when a request's credential expires, for [UntilExpiry].
// The zero time is never.
func WithExpiry(r *http.Request, expires time.Time) *http.Request {
	if expires.IsZero() {
		return r
	}
	return r.WithContext(context.WithValue(r.Context(), expiryKey{}, expires))
}

// UntilExpiry returns the context for a request's stream, which ends when the
// credential expires. Only streams take it: a command that was let in is carried out.
func UntilExpiry(ctx context.Context) (context.Context, context.CancelFunc) {
	expires, ok := ctx.Value(expiryKey{}).(time.Time)
	if !ok {
		return ctx, func() {}
	}
	return context.WithDeadlineCause(ctx, expires, ErrExpired)
}

// Expiring is [UntilExpiry] for a request that is about to be given to [Edge.Stream].
func Expiring(r *http.Request) (*http.Request, context.CancelFunc) {
	ctx, release := UntilExpiry(r.Context())
	if ctx != r.Context() {
		r = r.WithContext(ctx)
	}
	return r, release
}

// Expired reports whether a stream's context has ended because its credential has.
func Expired(ctx context.Context) bool { return errors.Is(context.Cause(ctx), ErrExpired) }
