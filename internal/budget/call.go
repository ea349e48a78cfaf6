package budget

import (
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A Call is a model call that has yet to be made.
type Call struct {
	ID    string
	Input int64 // The most tokens that its prompt can be.
	// Its output may be capped anywhere from Least to Most tokens.
	Least, Most int64
	Price       Price
}

// worst returns the most that the call can take under an output cap.
func (c Call) worst(output int64) *pb.Account_Amount {
	dearest := max(c.Price.Input, c.Price.CacheRead, c.Price.CacheWrite)
	return &pb.Account_Amount{Tokens: c.Input + output, CostNanos: total(dearest.times(c.Input), c.Price.Output.times(output))}
}

// affords returns the highest cap whose worst case fits in room, or less than 1.
func (c Call) affords(unit Unit, room int64) int64 {
	switch left := room - of(c.worst(0), unit); {
	case unit == Tokens || left < 0:
		return min(left, c.Most)
	case c.Price.Output == 0:
		return c.Most
	default:
		tokens, _ := decimal.NewFromInt(left).QuoRem(c.Price.Output.times(1), 0)
		return min(total(tokens), c.Most)
	}
}

// The codes with which a run ends for want of budget.
const (
	CodeExhausted = "budget_exhausted" // What is left is too little.
	CodeBusy      = "budget_busy"      // Calls in flight have reserved what is left.
)

// A Shortfall names the limit that refused a call, or lowered its cap.
type Shortfall struct {
	Meter
	Limit  int64
	Resets time.Time // Zero for a run.
	Busy   bool      // Other calls' reservations are the cause.
}

// Explain returns the code and the words with which a run ends. Any of a
// tenant's actors may read them, so they leave out the tenant's limit.
func (s *Shortfall) Explain(currency string) (code, detail string) {
	name := fmt.Sprintf("the %s's %s%s budget", s.Scope,
		map[Period]string{Day: "daily ", Month: "monthly "}[s.Period], map[Unit]string{Tokens: "token", Cost: "cost"}[s.Unit])
	switch {
	case s.Scope == Tenant:
	case s.Unit == Cost:
		name += fmt.Sprintf(" of %s %s", Money(s.Limit), currency)
	default:
		name += fmt.Sprintf(" of %d", s.Limit)
	}
	if s.Busy {
		return CodeBusy, "other model calls have reserved what is left of " + name + "; try again shortly"
	}
	if detail = name + " has too little left for this model call"; !s.Resets.IsZero() {
		detail += "; it resets at " + s.Resets.Format(time.RFC3339)
	}
	return CodeExhausted, detail
}
