//go:build wide

package wide

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/runnel-dev/runnel/pkg/client"
)

var (
	duration = flag.Duration("duration", 15*time.Minute, "how long the soak lasts")
	rate     = flag.Int("rate", 30, "the jobs that it starts each second")
)

// What may be added from the second third of a soak to the last.
const (
	spareShare = 0.1     // Every figure follows the jobs that happen to be open.
	spareFiles = 16      // Idle connections stay for a while.
	blockBytes = 8 << 20 // NATS caches whole blocks of its streams for a while.
	indexBytes = 1 << 10 // For each job, since NATS keeps every stored subject in memory.
)

// The figures of a sample.
const (
	begun = iota
	goroutines
	files
	heap
	resident
	figures
)

// A sample is the server's state at one moment.
type sample [figures]float64

func (s *site) sample(jobs int) sample {
	g := s.gauges()
	return sample{
		begun: float64(jobs), goroutines: g["go_goroutines"], files: g["process_open_fds"], resident: g["process_resident_memory_bytes"],
		heap: g["go_memstats_next_gc_bytes"] / 2, // The collector's goal is twice what it last found alive.
	}
}

func (s sample) String() string {
	return fmt.Sprintf("%.0f | %.0f | %.0f | %.1f | %.1f", s[begun], s[goroutines], s[files], s[heap]/(1<<20), s[resident]/(1<<20))
}

// floor returns each figure's lower quartile, which a leak raises and a burst or a cache does not.
func floor(samples []sample) (low sample) {
	for i := range low {
		low[i] = slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return cmp.Compare(a[i], b[i]) })[len(samples)/4][i]
	}
	return low
}

type errand struct {
	job
	order
}

// mix returns the soak's jobs, of which each is as likely as another.
func (s *site) mix() []errand {
	paced := order{Tokens: 100, Pace: modelPace}
	tasks := s.dial(overREST)
	// The lists' first pages must be full from the start.
	s.repeat(page, 8, (*site).native, short)
	s.repeat(page, 8, streamA2A(tasks), short)
	s.settle(listTasks(tasks))
	return []errand{
		{(*site).native, paced},
		{(*site).streamAGUI, paced},
		{(*site).streamAGUI, order{Tokens: 300, Pace: modelPace}},
		{(*site).native, order{Tool: "lookup", Tokens: 50, Pace: modelPace}},
		{(*site).approve, order{Tool: "refund", Tokens: 50, Pace: modelPace}},
		{(*site).cancel, order{Tokens: 3000, Pace: modelPace}},
		{(*site).rejoin, paced},
		{streamA2A(tasks), paced},
		{streamA2A(s.dial(overJSONRPC)), paced},
		{streamA2A(s.dial(overGRPC)), paced},
		{(*site).drawTree, order{Nodes: 5, Tokens: 1, Pace: modelPace}},
		{job: listRuns(page, client.RunFilter{})},
		{job: listThreads(page)},
		{job: listTasks(tasks)},
	}
}

// Jobs start on time whether or not earlier ones have ended. The first third is a warm-up.
func TestSoak(t *testing.T) {
	const samplesWanted, samplesALine = 180, 12
	total := int(duration.Seconds()) * *rate
	if *rate < 1 || total < samplesWanted {
		t.Fatalf("-duration and -rate must give at least %d jobs", samplesWanted)
	}
	s := single(t)
	mix, random := s.mix(), rand.New(rand.NewPCG(1, 0))
	idle := s.sample(0)

	var jobs sync.WaitGroup
	defer jobs.Wait()
	var samples []sample
	fmt.Print("| Time | Jobs | Goroutines | Open files | Live heap, MiB | Resident, MiB |\n|---|---|---|---|---|---|\n")
	for n, began := 1, time.Now(); n <= total && !t.Failed(); n++ {
		time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / time.Duration(*rate))))
		e := mix[random.IntN(len(mix))]
		jobs.Go(func() {
			if _, err := s.attempt(e.job, e.order); err != nil {
				t.Error(err)
			}
		})
		if n*samplesWanted/total > len(samples) {
			if samples = append(samples, s.sample(n)); len(samples)%samplesALine == 0 {
				fmt.Printf("| %v | %v |\n", time.Since(began).Round(time.Second), samples[len(samples)-1])
			}
		}
	}
	if jobs.Wait(); t.Failed() {
		return
	}
	s.AwaitIdle()
	web.CloseIdleConnections()
	before, after := floor(samples[samplesWanted/3:2*samplesWanted/3]), floor(samples[2*samplesWanted/3:])
	fmt.Printf("| Idle before | %v |\n| Second third, lower quartile | %v |\n| Last third, lower quartile | %v |\n| Idle after | %v |\n", idle, before, after, s.sample(total))
	index := (after[begun] - before[begun]) * indexBytes
	flat := func(what string, figure int, allowed float64) {
		if limit := before[figure]*(1+spareShare) + allowed; after[figure] > limit {
			t.Errorf("%s grew from %.0f to %.0f, which is over %.0f", what, before[figure], after[figure], limit)
		}
	}
	flat("goroutines", goroutines, 0)
	flat("open files", files, spareFiles)
	flat("the live heap", heap, blockBytes+index)
	flat("resident memory", resident, 2*(blockBytes+index))
}
