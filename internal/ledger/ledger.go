// Package ledger keeps usage and the audit trail. It is an ordinary subscriber:
// it folds the statements of runs into tables of records, counting each exactly
// once, and can build them anew from the log.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/subscriber"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	maxWrites = 8 // Tables that one batch updates at once.
	// recheck is how long a replica may go on with an old state if it misses the news.
	recheck = 5 * time.Second
)

var stateKey = log.Key{Kind: "ledger", ID: "state"}

// An edition is one build of all the tables, by a subscription of its own.
type edition uint32

func (e edition) kind() string { return "ledger-" + strconv.Itoa(int(e)) }

func (e edition) table(l *log.Log, name string) table { return table{l, e.kind(), name} }

func (e edition) subscriber(logger *slog.Logger) *subscriber.Subscriber {
	return &subscriber.Subscriber{Name: "runnel-" + e.kind(), FromStart: true, HandleStatements: e.take, Logger: logger}
}

func (e edition) take(ctx context.Context, b subscriber.Batch) error {
	var g errgroup.Group
	g.SetLimit(maxWrites)
	for name, changes := range changesOf(b.Statements) {
		g.Go(func() error { return e.table(b.Log, name).update(ctx, uint32(b.Partition), changes) })
	}
	return g.Wait()
}

// A state is the stored state and its version.
type state struct {
	*pb.LedgerState
	at log.Position
}

func readState(ctx context.Context, l *log.Log) (s state, err error) {
	s.LedgerState = &pb.LedgerState{}
	s.at, err = l.GetRecord(ctx, stateKey, s.LedgerState)
	return s, err
}

func (s state) edition() edition { return edition(s.Edition) }

// replace stores the next state, unless someone else has moved on from this one.
func (s state) replace(ctx context.Context, l *log.Log, next *pb.LedgerState) error {
	if _, err := l.PutRecord(ctx, stateKey, s.at, next, 0); err != nil && !errors.Is(err, log.ErrConflict) {
		return err
	}
	return l.Conn().Publish(newsSubject(l), nil)
}

func newsSubject(l *log.Log) string { return l.Subject("ledger", "state") }

// Run keeps the ledger until ctx is done. Any number of replicas may run it. A
// nil logger is [slog.Default].
func Run(ctx context.Context, l *log.Log, logger *slog.Logger) error {
	if logger == nil {
		logger = slog.Default()
	}
	news := make(chan *nats.Msg, 16)
	sub, err := l.Conn().ChanSubscribe(newsSubject(l), news)
	if err != nil {
		return fmt.Errorf("start the ledger: %w", err)
	}
	defer func() { _ = sub.Unsubscribe() }() // Fails only once the connection is closed.
	for ctx.Err() == nil {
		if err := keep(ctx, l, logger, news); !errors.Is(err, errOutdated) && ctx.Err() == nil {
			logger.Warn("the ledger has stopped, and will start again", "error", err)
			wait(ctx, news)
		}
	}
	return nil
}

var errOutdated = errors.New("the ledger's state has changed")

// keep does what the state calls for, until that changes. During a rebuild the
// edition that is read stays current, so that readers notice nothing.
func keep(ctx context.Context, l *log.Log, logger *slog.Logger, news <-chan *nats.Msg) error {
	s, err := readState(ctx, l)
	if err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return s.edition().subscriber(logger).Run(ctx, l) })
	if s.RebuildingSince != nil {
		next := (s.edition() + 1).subscriber(logger)
		g.Go(func() error { return next.Run(ctx, l) })
		g.Go(func() error {
			if err := next.Await(ctx, l); err != nil {
				return err
			}
			return s.replace(ctx, l, &pb.LedgerState{Edition: s.Edition + 1})
		})
	}
	if s.Edition > 0 { // Each replica does this once it has itself stopped writing there.
		g.Go(func() error {
			old := s.edition() - 1
			return errors.Join(l.DeleteKind(ctx, old.kind()), old.subscriber(logger).Delete(ctx, l))
		})
	}
	g.Go(func() error {
		for wait(ctx, news); ctx.Err() == nil; wait(ctx, news) {
			if now, err := readState(ctx, l); err == nil && now.at != s.at {
				return errOutdated
			}
		}
		return nil
	})
	return g.Wait()
}

func wait(ctx context.Context, news <-chan *nats.Msg) {
	select {
	case <-ctx.Done():
	case <-news:
	case <-time.After(recheck):
	}
}

// Rebuild asks for all the tables to be built anew from the log, unless that is under way.
func Rebuild(ctx context.Context, l *log.Log) error {
	s, err := readState(ctx, l)
	if err != nil || s.RebuildingSince != nil {
		return err
	}
	return s.replace(ctx, l, &pb.LedgerState{Edition: s.Edition, RebuildingSince: timestamppb.Now()})
}

// A Status is where the ledger stands.
type Status struct {
	Rebuilds        int       // How many have finished.
	RebuildingSince time.Time // Zero unless one is under way.
	Current         bool      // The tables reflect every statement.
}

// StatusOf works from any process that has the log.
func StatusOf(ctx context.Context, l *log.Log) (Status, error) {
	s, err := readState(ctx, l)
	if err != nil {
		return Status{}, err
	}
	lag, err := s.edition().subscriber(nil).Lag(ctx, l)
	status := Status{Rebuilds: int(s.Edition), Current: lag.Messages == 0}
	if s.RebuildingSince != nil {
		status.RebuildingSince = s.RebuildingSince.AsTime()
	}
	return status, err
}

// Await returns once the tables reflect the statements that were stored when it
// was called. Give ctx a deadline: only a running ledger gets there.
func Await(ctx context.Context, l *log.Log) error {
	for {
		s, err := readState(ctx, l)
		if err != nil {
			return err
		}
		attempt, cancel := context.WithTimeout(ctx, time.Second) // A rebuild may retire the edition.
		err = s.edition().subscriber(nil).Await(attempt, l)
		cancel()
		if ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}
