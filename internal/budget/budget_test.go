package budget_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/runnel-dev/runnel/internal/budget"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

var (
	daily   = budget.Meter{Scope: budget.Actor, Period: budget.Day, Unit: budget.Tokens}
	monthly = budget.Meter{Scope: budget.Actor, Period: budget.Month, Unit: budget.Tokens}
	cost    = budget.Meter{Scope: budget.Actor, Period: budget.Day, Unit: budget.Cost}
	evening = time.Date(2031, time.January, 30, 23, 59, 0, 0, time.UTC)
)

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMoneyIsExact(t *testing.T) {
	for text, want := range map[string]budget.Money{"0": 0, "0.1": 1e8, ".5": 5e8, "2.50": 25e8, "999999999.999999999": 1e18 - 1} {
		got, err := budget.ParseMoney(text)
		equal(t, got, want)
		equal(t, err, nil)
	}
	for _, text := range []string{"", "-1", "$5", "1e9", "1,5", "0.0000000001", "1000000000"} {
		if _, err := budget.ParseMoney(text); err == nil {
			t.Errorf("%q was read", text)
		}
	}
}

func TestCachedAndReasoningTokensAreChargedOnce(t *testing.T) {
	u := &pb.Usage{InputTokens: 1000, CacheReadTokens: 600, CacheWriteTokens: 300, OutputTokens: 50, ReasoningTokens: 40}
	(&budget.Price{Input: 3e9, Output: 15e9, CacheRead: 3e8, CacheWrite: 375e7}).Stamp(u)
	equal(t, budget.Money(u.CostNanos).String(), "0.002355")
	(&budget.Price{Input: 1}).Stamp(u)
	equal(t, u.CostNanos, 1)
	u.OutputTokens = math.MaxUint32
	(&budget.Price{Output: 1e18}).Stamp(u)
	equal(t, u.CostNanos, math.MaxInt64)
}

func stands(b *budget.Book, m budget.Meter) string {
	spent, reserved, resets := b.Read(m)
	return fmt.Sprint(spent, reserved, resets.Format(" Jan 2"))
}

func reserve(b *budget.Book, id string) int64 {
	output, _ := b.Reserve(budget.Call{ID: id, Input: 100, Least: 50, Most: 400}, budget.Actor, budget.Limits{daily: 1000, monthly: 5000}, false)
	return output
}

func TestACallCountsTowardsTheDayOnWhichItBegan(t *testing.T) {
	b := budget.Open(&pb.Account{}, evening)
	reserve(b, "early")
	b.Settle("early", &pb.Usage{InputTokens: 500})
	reserve(b, "late")
	equal(t, reserve(b, "refused"), 0)
	equal(t, stands(b, daily), "500 500 Jan 31")

	b = budget.Open(b.Close(), evening.Add(2*time.Minute))
	equal(t, stands(b, daily), "0 0 Feb 1")
	equal(t, reserve(b, "next"), 400)
	b.Settle("late", &pb.Usage{InputTokens: 30})
	b.Settle("next", &pb.Usage{OutputTokens: 7})

	b = budget.Open(b.Close(), evening) // By a runner whose clock is behind.
	equal(t, stands(b, daily), "7 0 Feb 1")
	equal(t, stands(b, monthly), "537 0 Feb 1")

	b = budget.Open(b.Close(), evening.Add(25*time.Hour))
	equal(t, stands(b, monthly), "0 0 Mar 1")
}

func TestAHoldIsChargedOnceHoweverItEnds(t *testing.T) {
	noon := evening.Add(-12 * time.Hour)
	b := budget.Open(&pb.Account{}, noon)
	reserve(b, "a")
	reserve(b, "a")
	b = budget.Open(b.Close(), noon.Add(time.Minute))
	equal(t, stands(b, daily), "0 500 Jan 31")

	b = budget.Open(b.Close(), noon.Add(time.Hour))
	b.Forfeit("a")
	b.Settle("a", &pb.Usage{InputTokens: 1})
	equal(t, stands(b, daily), "500 0 Jan 31")
	equal(t, len(b.Close().Holds), 0)
}

func TestOtherCallsLowerACapOnlyWhenItIsHurried(t *testing.T) {
	b, limits := budget.Open(&pb.Account{}, evening), budget.Limits{daily: 800}
	reserve(b, "a")
	call := budget.Call{ID: "b", Input: 100, Least: 50, Most: 400}
	output, short := b.Reserve(call, budget.Actor, limits, false)
	equal(t, fmt.Sprint(output, short.Busy), "0 true")
	output, _ = b.Reserve(call, budget.Actor, limits, true)
	equal(t, output, 200)

	b.Forfeit("a")
	b.Forfeit("b")
	_, short = b.Reserve(call, budget.Actor, limits, false)
	code, detail := short.Explain("USD")
	equal(t, code, budget.CodeExhausted)
	equal(t, detail, "the actor's daily token budget of 800 has too little left for this model call; it resets at 2031-01-31T00:00:00Z")
}

func TestCallsThatKeepToTheirCapsNeverPassALimit(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	money := func() budget.Money { return budget.Money(r.Int64N(1e10)) }
	for range 100 {
		b, limits := budget.Open(&pb.Account{}, evening), budget.Limits{daily: r.Int64N(1e5), cost: r.Int64N(1e8)}
		open := map[string]*pb.Usage{}
		for range 100 {
			id := fmt.Sprint(r.IntN(5))
			if u := open[id]; u != nil {
				b.Settle(id, u)
				delete(open, id)
				continue
			}
			c := budget.Call{ID: id, Input: r.Int64N(2000), Least: 1, Most: 1 + r.Int64N(4000), Price: budget.Price{Input: money(), Output: money(), CacheWrite: money()}}
			if output, _ := b.Reserve(c, budget.Actor, limits, r.IntN(2) == 0); output > 0 {
				open[id] = &pb.Usage{InputTokens: uint32(c.Input), CacheWriteTokens: uint32(r.Int64N(c.Input + 1)), OutputTokens: uint32(output)}
				c.Price.Stamp(open[id])
			}
			b = budget.Open(b.Close(), evening)
			for m, limit := range limits {
				if spent, reserved, _ := b.Read(m); spent+reserved > limit {
					t.Fatalf("%v: %d spent and %d reserved of %d", m, spent, reserved, limit)
				}
			}
		}
	}
}
