package ledger

import (
	"context"
	"iter"
	"time"

	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// maxPagesRead bounds the work of one page of a query that keeps few rows.
const maxPagesRead = 64

// A View is the kind of rows that a query reads.
type View string

// The views. A person's usage always names them.
const (
	Usage        View = usageTable   // By day, agent and model.
	UsageByActor View = actorsTable  // By day, actor, agent and model.
	Audit        View = auditTable   // Tool calls.
	Unknown      View = unknownTable // Actions whose outcome is unknown and has not been resolved.
)

// A Query selects rows, newest first. The rows follow the log by a moment.
type Query struct {
	View View
	// Person selects one person's rows, whatever the client. Their calls include
	// those of whoever acted for them. Nil selects all of Tenant's.
	Person *pb.Principal
	Tenant string
	// From is the first instant and Until is just past the last. Usage is kept by
	// day in UTC, so there they should be midnights. Zero is no bound.
	From, Until time.Time
	// Before is the next of an earlier page.
	Before string
	// Keep filters the rows. Nil keeps all.
	Keep func(*pb.LedgerRow) bool
}

func (q Query) table() string {
	switch {
	case q.Person == nil:
		return tenantTable(string(q.View), q.Tenant)
	case q.View == UsageByActor:
		return personTable(usageTable, q.Person)
	}
	return personTable(string(q.View), q.Person)
}

func (q Query) keys() (low, high string) {
	key := timeKey
	if q.View == Usage || q.View == UsageByActor {
		key = func(t time.Time) string { return t.UTC().Format(time.DateOnly) }
	}
	low, high = key(q.From), "~"
	if !q.Until.IsZero() && q.Until.UTC().Year() < 10000 {
		high = key(q.Until)
	}
	if q.Before != "" {
		high = min(high, q.Before)
	}
	return low, high
}

// Page returns up to limit rows, and the Before of the next page, which is empty
// at the end. There may be more even after a short page.
func (q Query) Page(ctx context.Context, l *log.Log, limit int) ([]*pb.LedgerRow, string, error) {
	s, err := readState(ctx, l)
	for err == nil {
		read := s.edition()
		rows, next, failure := q.page(ctx, l, read, limit)
		if failure == nil && next != "" {
			return rows, next, nil
		}
		// A table that a rebuild has just dropped looks empty or broken.
		if s, err = readState(ctx, l); err == nil && s.edition() == read {
			return rows, next, failure
		}
	}
	return nil, "", err
}

func (q Query) page(ctx context.Context, l *log.Log, e edition, limit int) (rows []*pb.LedgerRow, next string, err error) {
	low, high := q.keys()
	next, err = e.table(l, q.table()).scan(ctx, low, high, maxPagesRead, func(row *pb.LedgerRow) bool {
		if q.Keep != nil && !q.Keep(row) {
			return true
		}
		if len(rows) == limit {
			return false
		}
		rows = append(rows, row)
		return true
	})
	return rows, next, err
}

// All yields every row, holding few at a time. An error is the last thing that it yields.
func (q Query) All(ctx context.Context, l *log.Log) iter.Seq2[*pb.LedgerRow, error] {
	return func(yield func(*pb.LedgerRow, error) bool) {
		for q := q; ; {
			rows, next, err := q.Page(ctx, l, 16*pageRows)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, row := range rows {
				if !yield(row, nil) {
					return
				}
			}
			if q.Before = next; next == "" {
				return
			}
		}
	}
}
