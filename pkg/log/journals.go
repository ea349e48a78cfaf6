package log

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/runnel-dev/runnel/internal/wake"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// journals keeps one journal open for as long as a Log's writers want one.
type journals struct {
	wanted chan struct{}
	open   atomic.Pointer[journal]
	stop   context.CancelFunc
	loop   sync.WaitGroup
}

func newJournals(l *Log) *journals {
	ctx, stop := context.WithCancel(context.Background())
	js := &journals{wanted: make(chan struct{}, 1), stop: stop}
	js.loop.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-js.wanted:
				js.keep(ctx, &journal{log: l, id: ulid.Make().String(), stir: make(chan struct{}, 1), needed: map[*ticket]Position{}})
			}
		}
	})
	return js
}

// keep begins with an empty group. Otherwise a journal that has been sealed and
// swept would look new to its paused writer.
func (js *journals) keep(ctx context.Context, j *journal) {
	if !j.write(ctx, &pb.Group{}) {
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
		}
		return
	}
	js.open.Store(j)
	j.keep(ctx)
	js.open.Store(nil)
	j.abandon()
	j.trim(context.WithoutCancel(ctx), j.firstNeeded())
}

// current returns the open journal, or nil.
func (js *journals) current() *journal { return js.open.Load() }

// want has a journal opened soon.
func (js *journals) want() {
	if js.current() == nil {
		wake.Signal(js.wanted)
	}
}

func (js *journals) close() {
	js.stop()
	js.loop.Wait()
}
