package command

import (
	"sync"

	"github.com/runnel-dev/runnel/pkg/refusal"
)

// A halt is the news that the log takes no more writes.
type halt struct {
	once sync.Once
	done chan struct{}
	why  string // Set before done is closed.
}

// Halt says that the log takes no more writes, and why, in words for callers.
// Commands stop waiting for their replies, and later ones are refused at once.
// Only a cancel is still tried, and waited for.
func (c *Client) Halt(why string) {
	c.halt.once.Do(func() {
		c.halt.why = why
		close(c.halt.done)
	})
}

// refusal returns nil until the halt.
func (h *halt) refusal() error {
	select {
	case <-h.done:
		return refusal.New(refusal.Unavailable, "%s; nothing was stored", h.why)
	default:
		return nil
	}
}
