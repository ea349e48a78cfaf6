package retry

import (
	"errors"
	"time"
)

// maxAsked bounds the wait that a receiver can ask for.
const maxAsked = time.Hour

type later struct {
	error
	wait time.Duration
}

func (l later) Unwrap() error { return l.error }

// Later returns err with the wait that its sender has asked for.
func Later(err error, wait time.Duration) error { return later{err, min(wait, maxAsked)} }

// Asked returns the wait that [Later] has put in err, which is an hour at most, or else 0.
func Asked(err error) time.Duration {
	l, _ := errors.AsType[later](err)
	return l.wait
}
