package subscriber

import (
	"context"
	"fmt"

	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// Lag is how far a subscription is behind the log. The zero value means not at all.
type Lag struct {
	// Messages have yet to be read. Each holds one or more frames of a run. For a
	// subscriber to statements it is an upper bound.
	Messages uint64
	// Runs have frames that were read and are not handled yet.
	Runs int
	// Failing is how many of those runs wait for a retry.
	Failing int
}

// Lag measures the subscription by its saved progress, from any process.
func (s *Subscriber) Lag(ctx context.Context, l *log.Log) (Lag, error) {
	if err := s.checkName(); err != nil {
		return Lag{}, err
	}
	var lag Lag
	for i := range l.Partitions() {
		var progress pb.Progress
		var end log.Position
		_, err := l.GetRecord(ctx, s.progressKey(i), &progress)
		if err == nil && progress.Statements { // The caller may know only the name.
			end, err = l.StatementsEnd(ctx, i)
		} else if err == nil {
			end, err = s.end(ctx, l, i)
		}
		if err != nil {
			return Lag{}, fmt.Errorf("measure subscriber %s: %w", s.Name, err)
		}
		lag.Messages += max(uint64(end), progress.Position) - progress.Position
		lag.Runs += len(progress.Backlogs)
		for _, b := range progress.Backlogs {
			if b.Failures > 0 {
				lag.Failing++
			}
		}
	}
	return lag, nil
}

// Delete forgets the subscription's progress and its poison. Stop its replicas first.
func (s *Subscriber) Delete(ctx context.Context, l *log.Log) error {
	err := s.Poisoned(ctx, l, func(p Poison) error { return s.Discard(ctx, l, p) })
	for i := 0; err == nil && i < l.Partitions(); i++ {
		err = l.DeleteRecord(ctx, s.progressKey(i))
	}
	return err
}
