package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// maxSummed bounds the rows that one set of totals is made from.
const maxSummed = 50_000

// A Grouping says what totals are kept apart by. The zero value gives one total.
type Grouping struct{ Day, Actor, Agent, Model bool }

type group struct{ day, issuer, subject, agent, model string }

// Totals sums a query of usage, whose view follows from the grouping. The latest
// day comes first, and within it the highest cost and then the most tokens.
func (q Query) Totals(ctx context.Context, l *log.Log, by Grouping) ([]*pb.LedgerRow, error) {
	if q.View = Usage; by.Actor {
		q.View = UsageByActor
	}
	keep, read, totals := q.Keep, 0, map[group]*pb.LedgerRow{}
	q.Keep = nil
	for row, err := range q.All(ctx, l) {
		if err != nil {
			return nil, err
		}
		if read++; read > maxSummed {
			return nil, refusal.New(refusal.TooLarge, "these totals need over %d rows; ask for fewer days, or export the rows", maxSummed)
		}
		if keep != nil && !keep(row) {
			continue
		}
		actor := only(by.Actor, row.Actor)
		g := group{only(by.Day, row.Usage.Day), actor.GetIssuer(), actor.GetSubject(), only(by.Agent, row.Agent), only(by.Model, row.Usage.Model)}
		if totals[g] == nil {
			totals[g] = &pb.LedgerRow{Key: row.Key, Actor: actor, Agent: g.agent, Usage: &pb.Tally{Day: g.day, Model: g.model}}
		}
		totals[g].Usage = sum(totals[g].Usage, row.Usage)
	}
	return slices.SortedFunc(maps.Values(totals), func(a, b *pb.LedgerRow) int {
		x, y := a.Usage, b.Usage
		return cmp.Or(cmp.Compare(y.Day, x.Day), cmp.Compare(y.CostNanos, x.CostNanos),
			cmp.Compare(y.InputTokens+y.OutputTokens, x.InputTokens+x.OutputTokens), cmp.Compare(a.Key, b.Key))
	}), nil
}

func only[T any](wanted bool, value T) (kept T) {
	if wanted {
		return value
	}
	return kept
}
