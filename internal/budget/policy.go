package budget

import (
	"maps"
	"slices"
	"time"

	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

type (
	// A Scope says whose spending a limit bounds.
	Scope string
	// A Period says when a limit resets. A run's has none.
	Period string
	// A Unit says what a limit counts.
	Unit string
)

// The scopes, periods and units.
const (
	Run    Scope = "run"   // With its sub-agents.
	Actor  Scope = "actor" // A person, through any client.
	Tenant Scope = "tenant"

	Day   Period = "day" // In UTC, as is Month.
	Month Period = "month"

	Tokens Unit = "tokens" // Input and output.
	Cost   Unit = "cost"   // In [Money].
)

// A Meter is one thing that can be limited.
type Meter struct {
	Scope  Scope
	Period Period
	Unit   Unit
}

// Limits has the most that each meter may reach. One that is absent has no limit.
type Limits map[Meter]int64

// Unlimited, in a [Rule], lifts an earlier rule's limit.
const Unlimited = -1

// Meters returns the scope's limited meters, those that reset last first.
func (l Limits) Meters(scope Scope) (meters []Meter) {
	for _, period := range []Period{"", Month, Day} {
		for _, unit := range []Unit{Cost, Tokens} {
			if _, ok := l[Meter{scope, period, unit}]; ok {
				meters = append(meters, Meter{scope, period, unit})
			}
		}
	}
	return meters
}

// A Policy is all of a deployment's budgets.
type Policy struct {
	Currency string
	// Rules apply in order, and each replaces only the limits that it has.
	Rules []Rule
	// Wait is how long a model call waits for other calls' reservations to be
	// settled. Zero means 30 seconds.
	Wait time.Duration
}

// A Rule sets limits for the actors that match all it names. Issuer belongs to
// Subject, and is empty for the actor of an API key.
type Rule struct {
	Tenant, Issuer, Subject, Role string
	Limits                        Limits
}

func (r Rule) matches(a *pb.Actor) bool {
	who := a.GetPrincipal()
	return (r.Tenant == "" || r.Tenant == who.GetTenant()) && (r.Role == "" || run.Holds(a, r.Role)) &&
		(r.Subject == "" || r.Subject == who.GetSubject() && r.Issuer == who.GetIssuer())
}

// For returns an actor's limits.
func (p *Policy) For(a *pb.Actor) Limits {
	limits := Limits{}
	for _, r := range p.Rules {
		if r.matches(a) {
			maps.Copy(limits, r.Limits)
		}
	}
	maps.DeleteFunc(limits, func(_ Meter, limit int64) bool { return limit == Unlimited })
	return limits
}

// Roles returns those of the actor's roles that a rule names.
func (p *Policy) Roles(a *pb.Actor) (roles []string) {
	for _, r := range p.Rules {
		if r.Role != "" && run.Holds(a, r.Role) && !slices.Contains(roles, r.Role) {
			roles = append(roles, r.Role)
		}
	}
	return roles
}

// NeedsPrices reports whether any rule limits money.
func (p *Policy) NeedsPrices() bool {
	for _, r := range p.Rules {
		for meter, limit := range r.Limits {
			if meter.Unit == Cost && limit != Unlimited {
				return true
			}
		}
	}
	return false
}
