package runnel

import (
	"context"
	"fmt"
	"sync"

	"github.com/runnel-dev/runnel/internal/ledger"
	"github.com/runnel-dev/runnel/internal/outbound"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/subscriber"
)

func checkSubscribers(subscribers []*subscriber.Subscriber) error {
	names := map[string]bool{}
	for i, s := range subscribers {
		if s == nil {
			return fmt.Errorf("the program's subscriber at index %d is nil", i)
		}
		if err := s.Check(); err != nil {
			return err
		}
		if names[s.Name] {
			return fmt.Errorf("the program has two subscribers named %q", s.Name)
		}
		names[s.Name] = true
	}
	return nil
}

// subscribe starts the program's subscribers in a process that has a runner. It
// comes before the runner, so that a new one misses none of its frames.
func (n *node) subscribe(ctx context.Context, l *log.Log, running *sync.WaitGroup, fail func(error)) error {
	if !n.serves(Runner) {
		return nil
	}
	running.Go(func() { fail(ledger.Run(ctx, l, n.logger)) })
	for _, given := range n.subscribers {
		s := *given
		if s.Logger == nil {
			s.Logger = n.logger
		}
		if err := s.Create(ctx, l); err != nil {
			return err
		}
		running.Go(func() { fail(s.Run(ctx, l)) })
	}
	return nil
}

func (n *node) pushGuard() outbound.Guard { return outbound.Guard{Allow: n.config.Push.Networks()} }
