// Package budget is the arithmetic of prices and budgets. It is pure: runners
// keep the accounts that it changes.
package budget

import (
	"errors"
	"math"
	"regexp"

	"github.com/shopspring/decimal"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// Money is an amount in billionths of the config's currency.
type Money int64

const moneyDigits = 9

var moneyPattern = regexp.MustCompile(`^(\d{1,9}|\d{0,9}\.\d{1,9})$`)

// ParseMoney reads a decimal such as "2.50", exactly.
func ParseMoney(s string) (Money, error) {
	if !moneyPattern.MatchString(s) {
		return 0, errors.New("must be an amount such as 2.50, without a sign or a currency, and with at most 9 digits on each side of the point")
	}
	d, err := decimal.NewFromString(s)
	return Money(d.Shift(moneyDigits).IntPart()), err
}

// String returns the exact decimal, such as "2.5".
func (m Money) String() string { return decimal.New(int64(m), -moneyDigits).String() }

// A Price is what a million tokens of each kind cost. Reasoning is output.
type Price struct{ Input, Output, CacheRead, CacheWrite Money }

// Stamp sets the cost of u, rounded up to a billionth. Without a price, or
// without u, it does nothing.
func (p *Price) Stamp(u *pb.Usage) {
	if p == nil || u == nil {
		return
	}
	read, written := int64(u.CacheReadTokens), int64(u.CacheWriteTokens)
	fresh := max(int64(u.InputTokens)-read-written, 0)
	u.CostNanos, u.Priced = total(p.Input.times(fresh), p.CacheRead.times(read), p.CacheWrite.times(written), p.Output.times(int64(u.OutputTokens))), true
}

func (m Money) times(tokens int64) decimal.Decimal {
	return decimal.New(int64(m), -6).Mul(decimal.NewFromInt(tokens))
}

func total(first decimal.Decimal, rest ...decimal.Decimal) int64 {
	return decimal.Min(decimal.Sum(first, rest...).Ceil(), decimal.NewFromInt(math.MaxInt64)).IntPart()
}
