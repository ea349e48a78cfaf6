package purse

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/runnel-dev/runnel/internal/budget"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// report says where an actor's budgets stand. It changes nothing.
func (p *Purse) report(ctx context.Context, q *pb.BudgetQuery) (*pb.BudgetReport, error) {
	actor := run.Acting(q.Actor)
	scopes := []budget.Scope{budget.Run, budget.Actor}
	if q.Tenant {
		scopes = append(scopes, budget.Tenant)
	}
	accounts := map[budget.Scope]*pb.Account{budget.Run: {}}
	for _, scope := range scopes[1:] {
		accounts[scope] = &pb.Account{}
		if _, err := p.log.GetRecord(ctx, key(accountOf(scope, actor.GetPrincipal(), "").id), accounts[scope]); err != nil {
			return nil, err
		}
	}
	if roles := accounts[budget.Actor].Roles; q.Other {
		actor = &pb.Actor{Principal: actor.GetPrincipal(), Roles: roles, Scopes: run.Scopes(roles)}
	}
	limits, report := p.policy.For(actor), &pb.BudgetReport{Currency: p.policy.Currency}
	for _, scope := range scopes {
		book := budget.Open(accounts[scope], time.Now())
		for _, m := range slices.Backward(limits.Meters(scope)) {
			line := &pb.BudgetReport_Line{Scope: string(scope), Period: string(m.Period), Unit: string(m.Unit), Limit: limits[m]}
			var resets time.Time
			if line.Spent, line.Reserved, resets = book.Read(m); !resets.IsZero() {
				line.ResetsAt = timestamppb.New(resets)
			}
			report.Lines = append(report.Lines, line)
		}
	}
	return report, nil
}
