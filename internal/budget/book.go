package budget

import (
	"cmp"
	"math"
	"slices"
	"time"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	// holdLife is when a hold that nobody has settled or forfeited is charged.
	holdLife = time.Hour
	// maxHolds keeps an account within one message. Further calls wait.
	maxHolds = 10_000

	secondsPerDay = 24 * 60 * 60
)

// A Book is an account that is open for changes. Making a change twice does
// nothing more, so a write whose outcome is unknown can be tried again.
type Book struct {
	// Changed says that the account needs storing, and Freed that a hold has gone.
	Changed, Freed bool

	account  *pb.Account
	now      time.Time
	holds    map[string]*pb.Account_Hold
	spent    map[Period]*pb.Account_Amount
	reserved map[Period]*pb.Account_Amount
}

// Open brings an account up to now, and takes it over until [Book.Close].
func Open(a *pb.Account, now time.Time) *Book {
	today := max(now.Unix()/secondsPerDay, a.Day)
	if !within(Day, a.Day, today) {
		a.Today = nil
	}
	if !within(Month, a.Day, today) {
		a.Month = nil
	}
	a.Day = today
	b := &Book{
		account: a, now: now, holds: make(map[string]*pb.Account_Hold, len(a.Holds)),
		spent:    map[Period]*pb.Account_Amount{Day: a.Today, Month: a.Month, "": a.Total},
		reserved: map[Period]*pb.Account_Amount{},
	}
	for _, h := range a.Holds {
		b.hold(h)
		if h.Expires <= now.Unix() {
			b.Forfeit(h.Id)
		}
	}
	return b
}

// Close returns the account as it now is.
func (b *Book) Close() *pb.Account {
	a := b.account
	a.Today, a.Month, a.Total = b.spent[Day], b.spent[Month], b.spent[""]
	a.Holds = slices.DeleteFunc(a.Holds, func(h *pb.Account_Hold) bool { return b.holds[h.Id] != h })
	return a
}

// Reserve holds the call's worst case under the scope's limits, and returns the
// cap on its output: zero if it is refused. The shortfall says why the cap is
// below the call's Most.
//
// Spending lowers the cap. Other calls' holds, which mostly come back, do so
// only if the call is hurried; otherwise it is refused as busy.
func (b *Book) Reserve(c Call, scope Scope, limits Limits, hurried bool) (output int64, short *Shortfall) {
	b.Settle(c.ID, nil) // In case an earlier try was stored after all.
	meters := limits.Meters(scope)
	output = c.Most
	lower := func(busy bool) {
		for _, m := range meters {
			spent, reserved, resets := b.Read(m)
			room := limits[m] - min(spent, limits[m])
			if busy {
				room -= reserved
			}
			if most := c.affords(m.Unit, room); most < output && output >= c.Least {
				output, short = most, &Shortfall{Meter: m, Limit: limits[m], Resets: resets, Busy: busy}
			}
		}
	}
	lower(false)
	lower(true)
	if output >= c.Least && len(b.holds) >= maxHolds {
		return 0, &Shortfall{Meter: cmp.Or(meters...), Limit: limits[cmp.Or(meters...)], Busy: true}
	}
	if output < c.Least || short != nil && short.Busy && !hurried {
		return 0, short
	}
	h := &pb.Account_Hold{Id: c.ID, Amount: c.worst(output), Day: b.account.Day, Expires: b.now.Add(holdLife).Unix()}
	b.account.Holds, b.Changed = append(b.account.Holds, h), true
	b.hold(h)
	return output, short
}

// Settle replaces a hold by what its call used, which is nil if it used nothing.
func (b *Book) Settle(id string, u *pb.Usage) {
	b.charge(id, &pb.Account_Amount{Tokens: int64(u.GetInputTokens()) + int64(u.GetOutputTokens()), CostNanos: u.GetCostNanos()})
}

// Forfeit charges a hold in full, since nobody knows what its call used.
func (b *Book) Forfeit(id string) { b.charge(id, b.holds[id].GetAmount()) }

// Read returns where a meter stands, and when it resets.
func (b *Book) Read(m Meter) (spent, reserved int64, resets time.Time) {
	switch today := date(b.account.Day); m.Period {
	case Day:
		resets = today.AddDate(0, 0, 1)
	case Month:
		resets = today.AddDate(0, 1, 1-today.Day())
	}
	return of(b.spent[m.Period], m.Unit), of(b.reserved[m.Period], m.Unit), resets
}

// SetRoles notes the roles under which an actor spends.
func (b *Book) SetRoles(roles []string) {
	b.Changed = b.Changed || !slices.Equal(b.account.Roles, roles)
	b.account.Roles = roles
}

func (b *Book) hold(h *pb.Account_Hold) {
	b.holds[h.Id] = h
	b.add(b.reserved, h.Day, h.Amount, 1)
}

func (b *Book) charge(id string, used *pb.Account_Amount) {
	if h := b.holds[id]; h != nil {
		delete(b.holds, id)
		b.add(b.reserved, h.Day, h.Amount, -1)
		b.add(b.spent, h.Day, used, 1)
		b.Changed, b.Freed = true, true
	}
}

// add counts an amount of that day towards the periods that the day is still in.
func (b *Book) add(sums map[Period]*pb.Account_Amount, day int64, a *pb.Account_Amount, sign int64) {
	plus := func(sum, n int64) int64 { return sum + min(sign*n, math.MaxInt64-max(sum, 0)) }
	for _, p := range [...]Period{"", Month, Day} {
		if !within(p, day, b.account.Day) {
			continue
		}
		if sums[p] == nil {
			sums[p] = &pb.Account_Amount{}
		}
		sum := sums[p]
		sum.Tokens, sum.CostNanos = plus(sum.Tokens, a.GetTokens()), plus(sum.CostNanos, a.GetCostNanos())
	}
}

// within reports whether two days are in one period.
func within(p Period, a, b int64) bool {
	return a == b || p == "" || p == Month && a-int64(date(a).Day()) == b-int64(date(b).Day())
}

func date(day int64) time.Time { return time.Unix(day*secondsPerDay, 0).UTC() }

func of(a *pb.Account_Amount, unit Unit) int64 {
	if unit == Cost {
		return a.GetCostNanos()
	}
	return a.GetTokens()
}
