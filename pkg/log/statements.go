package log

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// maxStatedCalls bounds the calls in one statement, so that it fits in a message.
const maxStatedCalls = 64

// A Filed is a statement, and its position among those of its partition.
type Filed struct {
	*pb.Statement
	At Position
}

func (l *Log) statementPlace(id string) place { return l.place(threadStream, "statement", id) }

// File stores what a parked or ended run has yet to state. Anyone may call it, at
// any time and with any such state: nothing is stated twice.
func (l *Log) File(ctx context.Context, s *run.State) error {
	p := l.statementPlace(s.ID)
	for {
		var last pb.Statement
		at, err := l.lastInto(ctx, p, &last)
		if err == nil && last.Through < s.Seq {
			err = l.file(ctx, p, at, last.Through, s.Statement(last.Through))
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, ErrConflict) {
			return fmt.Errorf("file the statement of run %s: %w", s.ID, err)
		}
	}
}

// file sends the calls that do not fit ahead. Those can be stated again, and usage cannot.
func (l *Log) file(ctx context.Context, p place, at Position, through uint32, s *pb.Statement) (err error) {
	calls := s.Calls
	s.Calls = nil
	for ; len(calls) > maxStatedCalls; calls = calls[maxStatedCalls:] {
		part := proto.CloneOf(s)
		part.Through, part.Usage, part.Calls = through, nil, calls[:maxStatedCalls]
		if at, err = l.write(ctx, p, at, part); err != nil {
			return err
		}
	}
	if s.Calls = calls; len(s.Calls)+len(s.Usage) > 0 {
		_, err = l.write(ctx, p, at, s)
	}
	return err
}

// Settle is [Log.File] for an ended run. Most runs have only one statement, which
// nothing can follow. Settle returns that one unstored, to go into the run's summary.
func (l *Log) Settle(ctx context.Context, s *run.State) (*pb.Statement, error) {
	whole := s.Statement(0)
	unknown := slices.ContainsFunc(whole.Calls, func(c *pb.AuditedCall) bool { return c.Outcome == pb.Result_UNKNOWN })
	if s.HasParked || unknown || len(whole.Calls) > maxStatedCalls {
		return nil, l.File(ctx, s)
	}
	return whole, nil
}

// Amend gives change the newest account of a call, or nil if the run has filed
// none but in its summary. If change reports that it has changed the account,
// Amend files that. After a conflict it calls change again.
func (l *Log) Amend(ctx context.Context, id, call string, change func(*pb.Statement) (bool, error)) error {
	for {
		s, at, err := l.account(ctx, id, call)
		if err != nil {
			return fmt.Errorf("read the statements of run %s: %w", id, err)
		}
		if changed, err := change(s); err != nil || !changed {
			return err
		}
		if _, err := l.write(ctx, l.statementPlace(id), at, s); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// account returns a statement of one call alone, fit to follow the run's last, which is at at.
func (l *Log) account(ctx context.Context, id, call string) (account *pb.Statement, at Position, err error) {
	if !IsRunID(id) {
		return nil, 0, nil
	}
	var last pb.Statement
	if at, err = l.lastInto(ctx, l.statementPlace(id), &last); err != nil {
		return nil, 0, err
	}
	err = l.scan(ctx, l.statementPlace(id), 0, at, func(e entry) error {
		s := &pb.Statement{}
		err := proto.Unmarshal(e.data, s)
		if s.Calls = slices.DeleteFunc(s.Calls, func(c *pb.AuditedCall) bool { return c.Call != call }); len(s.Calls) > 0 {
			account, s.Usage, s.Through = s, nil, last.Through
		}
		return err
	})
	return account, at, err
}

// StatementsEnd returns a position that no statement of the partition lies beyond,
// and that [Log.ReadStatements] reaches.
func (l *Log) StatementsEnd(ctx context.Context, partition int) (end Position, err error) {
	for _, noun := range []string{"summary", "statement"} {
		e, err := l.last(ctx, place{stream: l.partitionName(threadStream, partition), subject: l.Subject(noun, ">")})
		if err != nil {
			return 0, err
		}
		end = max(end, e.at)
	}
	return end, nil
}

// ReadStatements is [Log.ReadPartition] for statements. A summary that holds no
// statement comes as a nil one.
//
// It drops the stream's other messages itself. For a consumer with two filters, NATS
// walks all their stored subjects after each rollup, and so after each deleted thread.
func (l *Log) ReadStatements(ctx context.Context, partition int, after Position, visit func(Filed) error) error {
	summaries, statements := l.Subject("summary"), l.Subject("statement")
	return l.consume(ctx, l.partitionName(threadStream, partition), after, func(subject string, e entry) error {
		summary := &pb.Summary{}
		var into proto.Message = summary
		switch {
		case strings.HasPrefix(subject, statements):
			summary.Statement = &pb.Statement{}
			into = summary.Statement
		case !strings.HasPrefix(subject, summaries):
			return nil
		}
		if proto.Unmarshal(e.data, into) != nil {
			summary.Reset() // So that it stops no reader.
		}
		return visit(Filed{summary.Statement, e.at})
	})
}
