package log

import (
	"context"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Each turn needs its thread's window, and NATS charges for each record of it.
// Records never change, so a Log keeps those of the long windows that it has
// lately read, and asks only for what has been added.
const (
	maxWindows       = 64
	maxWindowBytes   = 1 << 20
	minWindowRecords = 16 // Fewer are quickly read, and would push out those that are not.
	windowLife       = 5 * time.Minute
)

// A windowKey names one life of a thread, so nothing outlasts its deletion.
type windowKey struct{ subject, birth string }

// A keptWindow is all the records of a thread that follow a position, up to its last.
type keptWindow struct {
	after   Position
	records []entry
	read    time.Time
}

type windows struct {
	*lru.Cache[windowKey, keptWindow]
}

func newWindows() windows {
	cache, _ := lru.New[windowKey, keptWindow](maxWindows) // The size is positive.
	return windows{cache}
}

// recordsAfter returns the thread's records that follow a position, up to t itself.
func (l *Log) recordsAfter(ctx context.Context, t Thread, after Position) ([]entry, error) {
	p := l.threadPlace(t.Header)
	key := windowKey{p.subject, t.Head.Birth}
	records, reached := l.windows.recall(key, after, t.At), after
	if len(records) > 0 {
		reached = records[len(records)-1].at
	}
	records, err := l.collect(ctx, records, p, reached, t.At)
	if err == nil && key.birth != "" && after+1 >= Position(t.Head.Window) {
		l.windows.keep(key, keptWindow{after, records, time.Now()})
	}
	return records, err
}

// recall returns the first records between two positions, as many as it has.
func (w windows) recall(key windowKey, after, until Position) []entry {
	kept, _ := w.Get(key)
	if kept.after > after {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(kept.records), func(e entry) bool { return e.at <= after || e.at > until })
}

func (w windows) keep(key windowKey, kept keptWindow) {
	size := 0
	for _, e := range kept.records {
		size += len(e.data)
	}
	if len(kept.records) < minWindowRecords || size > maxWindowBytes {
		return
	}
	w.Add(key, kept)
	time.AfterFunc(windowLife, func() {
		if kept, ok := w.Peek(key); ok && time.Since(kept.read) >= windowLife {
			w.Remove(key)
		}
	})
}
