package log_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/log"
)

var errEnough = errors.New("enough")

func TestPartitionIsReadPastItsPrefetch(t *testing.T) {
	t.Parallel()
	l := bustest.Log(t, bustest.Server(t))
	w := newWriter(t, l)
	for range 6 {
		w.append(text(0, strings.Repeat("x", log.MaxValue)))
		w.append(text(0, "y"))
	}
	var seq uint32
	err := l.ReadPartition(bustest.Context(t), 0, 0, func(m log.Stored) error {
		if seq++; m.Frames[0].Seq != seq {
			t.Errorf("frame %d came in place of %d", m.Frames[0].Seq, seq)
		}
		if seq == w.seq {
			return errEnough
		}
		return nil
	})
	if !errors.Is(err, errEnough) {
		t.Errorf("after %d frames: %v", seq, err)
	}
}

// It is not parallel, since it counts what the whole process allocates.
func TestPartitionReaderAllocatesLittle(t *testing.T) {
	l := bustest.Log(t, bustest.Server(t))
	newWriter(t, l).end()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := l.ReadPartition(bustest.Context(t), 0, 0, func(log.Stored) error { return errEnough })
	runtime.ReadMemStats(&after)
	if size := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, errEnough) || size > 4<<20 {
		t.Errorf("allocated %d KiB, and got %v", size>>10, err)
	}
}

func TestReaderStopsWhileItsConsumerIsReplaced(t *testing.T) {
	t.Parallel()
	server, ctx := bustest.Server(t), bustest.Context(t)
	link := bustest.NewLink(t, server)
	newWriter(t, link.Log).end()
	nc, err := server.Connect()
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	js, _ := jetstream.New(nc) // It fails only over an option.
	stream, err := js.Stream(ctx, "RUNNEL_RUNS_0")
	if err != nil {
		t.Fatal(err)
	}
	replaced := func() (found bool) {
		for name := range stream.ConsumerNames(ctx).Name() {
			found = found || strings.HasSuffix(name, "_2")
		}
		return found
	}

	reading, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- link.ReadPartition(reading, 0, 0, func(log.Stored) error {
			// Without heartbeats the reader asks for a new consumer, and gets no answer.
			link.Deafen()
			return nil
		})
	}()
	bustest.Eventually(t, "a second consumer", replaced)
	stop()
	runtime.Gosched() // So that the stop comes first. The reader must end in either order.
	link.Resume()
	select {
	case err := <-ended:
		if !errors.Is(err, context.Canceled) && !errors.Is(err, jetstream.ErrMsgIteratorClosed) {
			t.Errorf("the reader ended with %v", err)
		}
	case <-ctx.Done():
		t.Error("the reader goes on")
	}
}
