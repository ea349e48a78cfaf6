// Package purse keeps budgets' accounts in the log's records, which all runners share.
package purse

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/runnel-dev/runnel/internal/budget"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const defaultWait = 30 * time.Second

// A Purse is one runner's access to the accounts.
type Purse struct {
	life   context.Context
	stop   context.CancelFunc
	asked  *nats.Subscription
	log    *log.Log
	policy *budget.Policy
	logger *slog.Logger
	work   sync.WaitGroup

	mu    sync.Mutex
	desks map[string]*desk // By account.
}

// Open returns a purse that answers edges' questions until it is closed.
func Open(ctx context.Context, l *log.Log, policy *budget.Policy, logger *slog.Logger) (_ *Purse, err error) {
	p := &Purse{log: l, policy: policy, logger: logger, desks: map[string]*desk{}}
	p.life, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	if p.asked, err = command.ReportBudgets(p.life, l, p.report); err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

// Abandon gives up the changes that are not yet stored, and all later ones.
func (p *Purse) Abandon() { p.stop() }

// Close abandons the purse, and waits until its work has stopped.
func (p *Purse) Close() {
	_ = p.asked.Unsubscribe() // Fails only once the connection is closed.
	p.stop()
	p.work.Wait()
}

// A Payer is a run whose model calls count against budgets.
type Payer struct {
	purse    *Purse
	limits   budget.Limits
	roles    []string
	accounts []account
}

type account struct {
	scope budget.Scope
	id    string
}

// accountOf names an account by a hash, and under no owner: it holds only
// numbers, and erasing a person must not refill a budget.
func accountOf(scope budget.Scope, who *pb.Principal, root string) account {
	switch scope {
	case budget.Run:
		return account{scope, log.Hash(string(scope), root)}
	case budget.Actor:
		return account{scope, log.PersonHash(string(scope), who)}
	}
	return account{scope, log.Hash(string(scope), who.GetTenant())}
}

// Payer returns nil for a run that has no limits.
func (p *Purse) Payer(id string, spec *pb.Spec) *Payer {
	if len(p.policy.Rules) == 0 {
		return nil
	}
	actor := run.Acting(spec.Actor)
	payer := &Payer{purse: p, limits: p.policy.For(actor), roles: p.policy.Roles(actor)}
	// All calls take accounts in this order, so no two wait for each other.
	for _, scope := range []budget.Scope{budget.Run, budget.Actor, budget.Tenant} {
		// A role that lifts all limits is noted too, for an admin to see its effect.
		if len(payer.limits.Meters(scope)) > 0 || scope == budget.Actor && len(payer.roles) > 0 {
			payer.accounts = append(payer.accounts, accountOf(scope, actor.GetPrincipal(), cmp.Or(spec.Root, id)))
		}
	}
	if len(payer.accounts) == 0 {
		return nil
	}
	return payer
}

// Reserve holds the call's worst case in each account, as [budget.Book.Reserve]
// does, and waits a while if other calls' holds are in the way. If the cap that
// it returns is zero nothing is held, and otherwise the call must be settled.
func (p *Payer) Reserve(ctx context.Context, c budget.Call) (output int64, short *budget.Shortfall, err error) {
	deadline := time.Now().Add(cmp.Or(p.purse.policy.Wait, defaultWait))
	for i, a := range p.accounts {
		var granted int64
		var why *budget.Shortfall
		call := c
		err := p.purse.change(ctx, a.id, deadline, func(b *budget.Book, hurried bool) bool {
			if a.scope == budget.Actor {
				b.SetRoles(p.roles)
			}
			granted, why = b.Reserve(call, a.scope, p.limits, hurried)
			return granted > 0 || !why.Busy || hurried
		})
		if err != nil || granted == 0 {
			p.purse.changeAll(p.accounts[:i+1], func(b *budget.Book) { b.Settle(c.ID, nil) })
			if err != nil {
				return 0, nil, err
			}
			return 0, why, nil
		}
		c.Most, short = granted, cmp.Or(why, short)
	}
	return c.Most, short, nil
}

// Settle charges what a call used in place of its holds.
func (p *Payer) Settle(id string, u *pb.Usage) {
	p.purse.changeAll(p.accounts, func(b *budget.Book) { b.Settle(id, u) })
}

// Forfeit charges in full whatever a lost runner's call still holds.
func (p *Payer) Forfeit(id string) {
	p.purse.changeAll(p.accounts, func(b *budget.Book) { b.Forfeit(id) })
}

// changeAll ends a hold, and keeps trying for as long as the runner lives.
// After that the hold is forfeited by the run's next driver, or expires.
func (p *Purse) changeAll(accounts []account, end func(*budget.Book)) {
	var all sync.WaitGroup
	for _, a := range accounts {
		all.Go(func() {
			_ = p.change(p.life, a.id, time.Time{}, func(b *budget.Book, _ bool) bool {
				end(b)
				return true
			})
		})
	}
	all.Wait()
}
