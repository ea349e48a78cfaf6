//go:build wide

package wide

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// A table has a row for each measure of each case, in the order in which they were first noted.
type table struct{ rows []*row }

type row struct {
	title   string       // Its first three cells.
	samples [2][]float64 // At the usual size, and at ten times that.
}

func (t *table) note(title string, column int, sample float64) {
	at := slices.IndexFunc(t.rows, func(r *row) bool { return r.title == title })
	if at < 0 {
		at, t.rows = len(t.rows), append(t.rows, &row{title: title})
	}
	t.rows[at].samples[column] = append(t.rows[at].samples[column], sample)
}

func (t *table) String() string {
	var text strings.Builder
	text.WriteString("| Case | Usual size | Measure | Usual | Ten times | Ratio |\n|---|---|---|---|---|---|\n")
	for _, r := range t.rows {
		if usual, large := r.samples[0], r.samples[1]; usual != nil && large != nil {
			fmt.Fprintf(&text, "| %s | %s | %s | %.1f |\n", r.title, spread(usual), spread(large), median(large)/median(usual))
		}
	}
	return text.String()
}

func spread(samples []float64) string {
	low, high := number(slices.Min(samples)), number(slices.Max(samples))
	if low == high {
		return low
	}
	return fmt.Sprintf("%s (%s–%s)", number(median(samples)), low, high)
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// number writes at least three significant digits of a figure over 1.
func number(v float64) string {
	return fmt.Sprintf("%.*f", 2-int(math.Log10(min(max(v, 1), 100))), v)
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

// typical returns the median of one of the receipts' times, in milliseconds.
func typical(receipts []receipt, of func(receipt) time.Duration) float64 {
	times := make([]float64, len(receipts))
	for i, r := range receipts {
		times[i] = ms(of(r))
	}
	return median(times)
}

func first(r receipt) time.Duration { return r.first }
func whole(r receipt) time.Duration { return r.whole }
