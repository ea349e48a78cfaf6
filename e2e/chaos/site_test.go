//go:build chaos

package chaos

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/e2e/chaos/internal/check"
	"github.com/runnel-dev/runnel/internal/proctest"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A site is one deployment, the world round it, and all that is seen of it.
type site struct {
	*proctest.Site
	t     *testing.T
	edges map[string][]*proctest.Process // By service.
	gate  chan struct{}                  // Holds the model's reply to a "held" job until it is closed.

	mu     sync.Mutex
	seen   check.Evidence
	counts map[string]int
}

// newSite serves the model and the tools.
func newSite(t *testing.T) *site {
	s := &site{Site: proctest.NewSite(t), t: t, edges: map[string][]*proctest.Process{}, gate: make(chan struct{}), counts: map[string]int{}}
	s.Config = proctest.Write(t, s.Dir, "runnel.yaml", s.serveWorld())
	return s
}

func (s *site) witness(add func(*check.Evidence)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	add(&s.seen)
}

func (s *site) tally(what string) { s.witness(func(*check.Evidence) { s.counts[what]++ }) }

func (s *site) startEdges(replicas int, services ...string) {
	for _, service := range services {
		for n := range replicas {
			p := s.Service(proctest.Binary("runnel"), service, n)
			p.Up()
			s.edges[service] = append(s.edges[service], p)
		}
	}
}

// leader returns the node that leads a stream.
func (s *site) leader(name string) (leader *proctest.Process) {
	s.Inspect(name, name+" has a leader", func(stream jetstream.Stream) bool {
		for _, node := range s.Nodes {
			if node.Name == stream.CachedInfo().Cluster.Leader {
				leader = node
			}
		}
		return leader != nil
	})
	return leader
}

// scan visits each message of a stream once, in order.
func (s *site) scan(name string, visit func(at uint64, subject string, data []byte)) {
	var at uint64
	s.Inspect(name, name+" is read", func(stream jetstream.Stream) bool {
		consumer, err := stream.OrderedConsumer(s.t.Context(), jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: at + 1})
		if err != nil {
			return false
		}
		msgs, err := consumer.Messages()
		if err != nil {
			return false
		}
		defer msgs.Stop()
		for at < stream.CachedInfo().State.LastSeq {
			msg, err := msgs.Next(jetstream.NextMaxWait(5 * time.Second))
			if err != nil {
				return false
			}
			meta, err := msg.Metadata()
			if err != nil {
				return false
			}
			at = meta.Sequence.Stream
			visit(at, msg.Subject(), msg.Data())
		}
		return true
	})
}

// evidence adds what JetStream holds to what was seen. Clients must have finished.
func (s *site) evidence() *check.Evidence {
	var e check.Evidence
	s.witness(func(seen *check.Evidence) { e = *seen })
	decode := func(data []byte, m proto.Message) {
		if err := proto.Unmarshal(data, m); err != nil {
			s.t.Fatal(err)
		}
	}
	s.scan(proctest.RunStream, func(at uint64, _ string, data []byte) {
		batch := &pb.Batch{}
		decode(data, batch)
		e.Batches = append(e.Batches, check.Batch{Batch: batch, At: at})
	})
	s.scan(proctest.ThreadStream, func(_ uint64, subject string, data []byte) {
		if strings.HasPrefix(subject, "runnel.thread.") {
			record := &pb.ThreadRecord{}
			decode(data, record)
			e.Records = append(e.Records, record)
		}
	})
	return &e
}

// judge waits for the runners to finish, and fails the test for each broken promise.
func (s *site) judge() *check.Evidence {
	s.AwaitIdle()
	e := s.evidence()
	for _, v := range e.Check() {
		s.t.Error(v)
	}
	return e
}
