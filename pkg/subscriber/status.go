package subscriber

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// pingPatience is how long a replica gets to show that it is alive.
const pingPatience = 2 * time.Second

// Names returns the names of all subscriptions, in order. A [Subscriber] with only
// its Name is enough to inspect one.
func Names(ctx context.Context, l *log.Log) (names []string, err error) {
	err = l.Records(ctx, progressKind+"*", nil, func(data []byte) error {
		var p pb.Progress
		if err := proto.Unmarshal(data, &p); err != nil {
			return err
		}
		if p.Name != "" {
			names = append(names, p.Name)
		}
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

// A Failure is a run whose next frame waits for a retry.
type Failure struct {
	Run      string
	Attempts int // Those that have failed.
}

// Failures returns the runs that [Lag] counts as failing, the most often tried first.
func (s *Subscriber) Failures(ctx context.Context, l *log.Log) (all []Failure, err error) {
	if err := s.checkName(); err != nil {
		return nil, err
	}
	for i := range l.Partitions() {
		var progress pb.Progress
		if _, err := l.GetRecord(ctx, s.progressKey(i), &progress); err != nil {
			return nil, fmt.Errorf("measure subscriber %s: %w", s.Name, err)
		}
		for _, b := range progress.Backlogs {
			if b.Failures > 0 {
				all = append(all, Failure{b.Run, int(b.Failures)})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Failure) int { return b.Attempts - a.Attempts })
	return all, nil
}

// Live reports whether any process runs the subscriber.
func (s *Subscriber) Live(ctx context.Context, l *log.Log) (bool, error) {
	if err := s.checkName(); err != nil {
		return false, err
	}
	asking, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	_, err := l.Conn().RequestWithContext(asking, l.Subject("ping", s.Name), nil)
	if errors.Is(err, nats.ErrNoResponders) || asking.Err() != nil {
		return err == nil, ctx.Err()
	}
	return err == nil, err
}
