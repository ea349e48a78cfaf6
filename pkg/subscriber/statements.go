package subscriber

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/runnel-dev/runnel/internal/retry"
	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// maxBatch bounds the statements of one batch.
const maxBatch = 1024

// A Batch is some of a partition's statements, in order.
//
// Positions only rise. So a handler that stores the last one together with its
// effects, and skips what is not above it, counts each statement exactly once.
type Batch struct {
	Partition  int
	Statements []log.Filed
	Log        *log.Log
}

// end returns the position of the newest thing that the subscriber reads in a partition.
func (s *Subscriber) end(ctx context.Context, l *log.Log, partition int) (log.Position, error) {
	if s.HandleStatements != nil {
		return l.StatementsEnd(ctx, partition)
	}
	return l.PartitionEnd(ctx, partition)
}

// readStatements starts to deliver the statements that follow the dispatcher's position.
func (d *dispatcher) readStatements(g *errgroup.Group, partition int) {
	arrived, from := make(chan log.Filed, maxBatch), d.position
	g.Go(func() error {
		return d.log.ReadStatements(d.ctx, partition, from, func(f log.Filed) error {
			select {
			case arrived <- f:
				return nil
			case <-d.ctx.Done():
				return d.ctx.Err()
			}
		})
	})
	g.Go(func() error {
		for {
			statements, end, err := gather(d.ctx, arrived)
			if err == nil && len(statements) > 0 {
				err = d.deliverBatch(Batch{Partition: partition, Statements: statements, Log: d.log})
			}
			if err != nil {
				return err
			}
			d.update(func() { d.position = end })
		}
	})
}

// gather returns what arrives within a moment of the first, so that a handler's
// writes do not grow with the rate of runs.
func gather(ctx context.Context, arrived <-chan log.Filed) (statements []log.Filed, end log.Position, err error) {
	var due <-chan time.Time
	for len(statements) < maxBatch {
		select {
		case f := <-arrived:
			if end = f.At; f.Statement != nil {
				statements = append(statements, f)
			}
			if due == nil {
				due = time.After(saveEvery)
			}
		case <-due:
			return statements, end, nil
		case <-ctx.Done():
			return nil, 0, ctx.Err()
		}
	}
	return statements, end, nil
}

// deliverBatch never gives up: a total that skipped a statement would be wrong for good.
func (d *dispatcher) deliverBatch(b Batch) error {
	for n := 1; ; n++ {
		err := d.guard(d.ctx, func(ctx context.Context) error { return d.HandleStatements(ctx, b) }, "partition", b.Partition)
		if err == nil || d.ctx.Err() != nil {
			return err
		}
		d.Logger.Warn("statements failed and will be retried", "partition", b.Partition, "attempt", n, "error", err)
		select {
		case <-time.After(retry.Wait(n, d.Backoff, maxBackoff)):
		case <-d.ctx.Done():
			return d.ctx.Err()
		}
	}
}

// Await returns once the subscription has read all that was stored when it was
// called. It watches the saved progress, so it takes a moment longer than that.
func (s *Subscriber) Await(ctx context.Context, l *log.Log) error {
	if err := s.checkName(); err != nil {
		return err
	}
	for i := range l.Partitions() {
		end, err := s.end(ctx, l, i)
		if err != nil {
			return err
		}
		for {
			var progress pb.Progress
			if _, err := l.GetRecord(ctx, s.progressKey(i), &progress); err != nil {
				return err
			}
			if progress.Position >= uint64(end) {
				break
			}
			select {
			case <-time.After(saveEvery / 4):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}
