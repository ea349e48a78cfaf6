package log

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	liveBuffer = 16 << 10
	// A silent run is checked against the log after one tick, then two, four,
	// and from then on every maxSilence.
	silenceTick = 2 * time.Second
	maxSilence  = 8
	maxProbes   = 8
)

// A hub shares one subscription among all the followers of a run. Live messages
// are only a shortcut: core NATS may drop any of them, so followers notice
// gaps, and the hub looks at the log when a run has gone silent.
type hub struct {
	log   *Log
	live  chan *nats.Msg
	stop  context.CancelFunc
	loops sync.WaitGroup

	mu    sync.Mutex
	feeds map[string]*feed // By live subject.
}

// A feed is one run's subscription. The hub's mutex guards it.
type feed struct {
	place     place
	sub       *nats.Subscription
	followers map[*Follower]struct{}
	silence   int // Ticks since the last live message.
}

func newHub(l *Log) *hub {
	ctx, stop := context.WithCancel(context.Background())
	h := &hub{log: l, live: make(chan *nats.Msg, liveBuffer), stop: stop, feeds: map[string]*feed{}}
	h.loops.Go(func() { h.dispatch(ctx) })
	h.loops.Go(func() { h.watch(ctx) })
	return h
}

func (h *hub) close() {
	h.stop()
	h.loops.Wait()
}

func (h *hub) join(id string, f *Follower) error {
	subject := h.log.liveSubject(id)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.feeds[subject] == nil {
		sub, err := h.log.nc.ChanSubscribe(subject, h.live)
		if err != nil {
			return err
		}
		h.feeds[subject] = &feed{place: f.place, sub: sub, followers: map[*Follower]struct{}{}}
	}
	f.feed = h.feeds[subject]
	f.feed.followers[f] = struct{}{}
	f.feed.silence = 0
	return nil
}

func (h *hub) leave(f *Follower) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, ok := f.feed.followers[f]; !ok {
		return
	}
	delete(f.feed.followers, f)
	if len(f.feed.followers) == 0 {
		delete(h.feeds, f.feed.sub.Subject)
		_ = f.feed.sub.Unsubscribe() // Fails only once the connection is closed.
	}
}

func (h *hub) dispatch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-h.live:
			at, _ := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64) // Journaled frames have none.
			h.deliver(msg.Subject, entry{at: Position(at), data: msg.Data}, func(f *feed) { f.silence = 0 })
		}
	}
}

// deliver offers a stored message to the followers of its run.
func (h *hub) deliver(subject string, e entry, note func(*feed)) {
	stored, err := decodeBatch(e)
	if err != nil || len(e.data) == 0 {
		return // A follower that needs it meets it again in the log, and says so.
	}
	b := &batch{at: e.at, size: len(e.data), frames: stored.Frames}
	h.mu.Lock()
	defer h.mu.Unlock()
	if feed := h.feeds[subject]; feed != nil {
		note(feed)
		for f := range feed.followers {
			f.offer(b)
		}
	}
}

// watch probes the runs that have gone silent, and all runs after a reconnect.
func (h *hub) watch(ctx context.Context) {
	reconnected := h.log.nc.StatusChanged(nats.CONNECTED)
	defer h.log.nc.RemoveStatusListener(reconnected)
	tick := time.NewTicker(silenceTick)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-reconnected:
			h.probe(ctx, func(f *feed) bool {
				f.silence = 0
				return true
			})
		case <-tick.C:
			h.probe(ctx, func(f *feed) bool {
				n := f.silence
				f.silence++
				return n > 0 && (n&(n-1) == 0 || n%maxSilence == 0)
			})
		}
	}
}

func (h *hub) probe(ctx context.Context, due func(*feed) bool) {
	places := map[string]place{}
	h.mu.Lock()
	for subject, f := range h.feeds {
		if due(f) {
			places[subject] = f.place
		}
	}
	h.mu.Unlock()

	// The first failure ends the round: NATS is away, and the next round will do.
	probes, ctx := errgroup.WithContext(ctx)
	probes.SetLimit(maxProbes)
	for subject, p := range places {
		probes.Go(func() error {
			e, err := h.log.last(ctx, p)
			h.deliver(subject, e, func(*feed) {})
			return err
		})
	}
	_ = probes.Wait()
}
