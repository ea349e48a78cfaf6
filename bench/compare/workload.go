package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A workload is a shape of load. Every run is on a fresh thread.
type workload struct {
	name   string
	tokens int
	gap    time.Duration // Between tokens. Zero is flat out.
	start  func(*trial)  // Starts the runs, and returns when no more are to start.
	limit  time.Duration // A contestant that still has runs after this is saturated.
}

const pace = 20 * time.Millisecond

// workloads come in the order in which one server takes them: memory while it is
// fresh, then the rest, with the heaviest last.
func workloads(crowd int) []workload {
	return []workload{
		{"open", 250, 2 * time.Second, hold(1000, 5*time.Second), 10 * time.Second},
		{"short", 20, 0, loop(32, 2*time.Second), 6 * time.Second},
		{"quiet", 250, pace, cutAfter(spread(10), 300*time.Millisecond), 4 * time.Second},
		{"burst", 2000, 0, loop(32, 1500*time.Millisecond), 5 * time.Second},
		{"paced", 250, pace, spread(200), 7 * time.Second},
		{"crowd", 250, pace, spread(crowd), 9 * time.Second},
	}
}

var (
	// touch loads lazy code without growing the heap, so it comes before memory is measured.
	touch  = workload{"first runs", 20, 0, loop(1, 200*time.Millisecond), 30 * time.Second}
	warmUp = workload{"warm-up", 100, 0, loop(4, time.Second), 30 * time.Second}
)

// spread starts n runs evenly over a second.
func spread(n int) func(*trial) {
	return func(t *trial) {
		for i := range n {
			t.sleep(t.began + time.Duration(i)*time.Second/time.Duration(n) - now())
			t.wg.Go(func() { t.run(func() {}) })
		}
	}
}

// cutAfter ends the replies early, for a workload that times only their first tokens.
func cutAfter(start func(*trial), wait time.Duration) func(*trial) {
	return func(t *trial) {
		start(t)
		t.sleep(wait)
		close(t.cut)
	}
}

// loop keeps n runs going, and starts no more after the window.
func loop(n int, window time.Duration) func(*trial) {
	return func(t *trial) {
		for range n {
			t.wg.Go(func() {
				for t.run(func() {}); t.within(window); {
					t.run(func() {})
				}
			})
		}
	}
}

// hold opens up to n runs within the window, 32 at a time, keeps them for one
// more token, and weighs the server.
func hold(n int, window time.Duration) func(*trial) {
	return func(t *trial) {
		before := t.server.usage().memory
		opening := make(chan struct{}, 32)
		var opened atomic.Int64
		for i := 0; i < n && t.within(window); i++ {
			opening <- struct{}{}
			t.wg.Go(func() {
				release := sync.OnceFunc(func() { <-opening })
				defer release()
				t.run(func() { opened.Add(1); release() })
			})
		}
		t.sleep(t.gap)
		t.opened, t.grown = int(opened.Load()), t.server.usage().memory-before
		t.unopened = n - t.opened
		close(t.cut)
	}
}

// A trial is one workload on one server.
type trial struct {
	workload
	ctx      context.Context
	server   *server
	provider *provider
	client   *http.Client
	stretch  float64
	began    time.Duration
	cut      chan struct{}
	wg       sync.WaitGroup

	mu sync.Mutex
	outcome
}

// An outcome is what a trial saw. Times in slices are milliseconds.
type outcome struct {
	finished, unfinished, failed int
	failure                      error // The first.
	delivered                    int   // Verified tokens, also of unfinished runs.
	firstTokens, delays          []float64
	opened, unopened             int
	grown                        int64 // Bytes of memory that the opened runs took.
	elapsed, cpu, driverCPU      time.Duration
}

func (o outcome) saturated() bool { return o.unfinished+o.unopened > 0 }

// play runs the workload until it ends or reaches its limit, which stretch multiplies.
func (w workload) play(ctx context.Context, s *server, p *provider, stretch float64) outcome {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(float64(w.limit)*stretch))
	defer cancel()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}}
	defer client.CloseIdleConnections()
	cpu, driverCPU := s.usage().cpu, ownCPU()
	t := &trial{workload: w, ctx: ctx, server: s, provider: p, client: client, stretch: stretch, began: now(), cut: make(chan struct{})}
	w.start(t)
	t.wg.Wait()
	t.elapsed = now() - t.began
	t.cpu, t.driverCPU = s.usage().cpu-cpu, ownCPU()-driverCPU
	return t.outcome
}

func (t *trial) within(window time.Duration) bool {
	return t.ctx.Err() == nil && float64(now()-t.began) < float64(window)*t.stretch
}

func (t *trial) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
	}
}

// run plays one run to its end, and calls first at its first token.
func (t *trial) run(first func()) {
	r := &reply{gap: t.gap, cut: t.cut, first: first, sentAt: make([]atomic.Int64, t.tokens)}
	defer t.provider.expect(r)()
	err := t.ask(r)

	t.mu.Lock()
	defer t.mu.Unlock()
	t.delivered += r.tokens()
	t.delays = append(t.delays, r.delays...)
	if r.tokens() > 0 {
		t.firstTokens = append(t.firstTokens, ms(r.firstToken))
	}
	switch {
	case err == nil:
		t.finished++
	case t.ctx.Err() != nil:
		t.unfinished++
	default:
		if t.failed++; t.failure == nil {
			t.failure = fmt.Errorf("run %d: %w", r.id, err)
		}
	}
}

func (t *trial) ask(r *reply) error {
	input := fmt.Sprintf(`{"threadId":"thread-%d","runId":"run-%[1]d","messages":[{"id":"message-%[1]d","role":"user","content":"Recite %[1]d"}],`+
		`"tools":[],"context":[],"state":{},"forwardedProps":{}}`, r.id)
	req, err := http.NewRequestWithContext(t.ctx, http.MethodPost, t.server.url+"/agui/bench", strings.NewReader(input))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream")
	r.asked = now()
	resp, err := t.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, 200))
		return fmt.Errorf("%s: %s", resp.Status, body)
	}
	return r.verify(resp.Body)
}
