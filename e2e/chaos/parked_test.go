//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/e2e/chaos/internal/check"
	"github.com/runnel-dev/runnel/internal/proctest"
	"github.com/runnel-dev/runnel/pkg/model/script"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// The model is in the process, so that idle connections to it are not counted.
const parkingConfig = `
tools: {refund: {http: {url: "http://%s/never-called"}}}
agents: {shop: {model: script, tools: [refund]}}
`

// The runner is this process, and NATS and the edge are not. The test is not
// parallel, so nothing else is counted.
func TestParkedRunsCostARunnerNothing(t *testing.T) {
	const warmUp, clients = 256, 32
	total := 10_000
	if testing.Short() {
		total = 1000
	}
	s := newSite(t)
	s.StartNATS(1)
	s.runHere(proctest.Write(t, s.Dir, "parking.yaml", fmt.Sprintf(parkingConfig, proctest.FreeAddr(t))), script.Always(script.Call("refund", "{}")))
	s.startEdges(1, "agui-edge")

	park := func(from, to int) (goroutines, bytes int) {
		var starts errgroup.Group
		starts.SetLimit(clients)
		for n := from; n < to && !t.Failed(); n++ {
			starts.Go(func() error {
				ctx, cancel := context.WithTimeout(t.Context(), jobTime)
				defer cancel()
				c := client{site: s, ctx: ctx, job: fmt.Sprint("job", n), actor: "customer"}
				c.start(c.job, "refund")
				return nil
			})
		}
		_ = starts.Wait() // A client reports its own failure.
		s.AwaitIdle()
		s.witness(func(e *check.Evidence) { e.Starts = nil })
		web.CloseIdleConnections()
		return footprint()
	}
	goroutinesBefore, bytesBefore := park(0, warmUp)
	goroutines, bytes := park(warmUp, warmUp+total)
	t.Logf("%d more parked runs: goroutines %d to %d, live heap and stacks %d to %d KiB", total, goroutinesBefore, goroutines, bytesBefore>>10, bytes>>10)
	// The allowance is for buffers that grow with the busiest moment, and does not depend on the total.
	if goroutines > goroutinesBefore+4 || bytes > bytesBefore+1<<20 {
		t.Error("the runner holds something for parked runs")
	}

	parked := 0
	s.scan(proctest.RunStream, func(_ uint64, _ string, data []byte) {
		var batch pb.Batch
		if proto.Unmarshal(data, &batch) == nil && batch.Frames[len(batch.Frames)-1].GetParked() != nil {
			parked++
		}
	})
	if parked != warmUp+total {
		t.Errorf("%d of %d runs parked", parked, warmUp+total)
	}
}

// footprint returns the least of several samples, since a runner is always polling.
func footprint() (goroutines, bytes int) {
	goroutines, bytes = 1<<30, 1<<30
	for range 10 {
		time.Sleep(100 * time.Millisecond)
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		goroutines, bytes = min(goroutines, runtime.NumGoroutine()), min(bytes, int(m.HeapAlloc+m.StackInuse))
	}
	return goroutines, bytes
}
