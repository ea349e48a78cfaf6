package runnel

import (
	"context"
	"time"

	"github.com/runnel-dev/runnel/pkg/command"
)

// storeCheck is how often the embedded NATS is asked, since it announces nothing.
const storeCheck = 500 * time.Millisecond

// watchStore halts commands once a write of the embedded NATS has failed. That
// stream then answers no write until a restart, so each would only time out.
func (n *node) watchStore(ctx context.Context, runs *command.Client) {
	for tick := time.Tick(storeCheck); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if err := n.bus.WriteFailure(); err != nil {
			n.logger.Error("the data folder cannot be written, so commands are refused: free space if the disk is full, and restart", "error", err)
			runs.Halt("the server's disk cannot be written (" + err.Error() + ")")
			return
		}
	}
}
