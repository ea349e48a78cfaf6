package push

import (
	"net/url"
	"sync"

	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// Attempts that one replica has in flight.
const (
	maxInFlight = 4096
	maxPerOwner = 256
	maxPerHost  = 64 // Of one owner.
)

// slots share out the attempts in flight, so that a host that never answers
// uses up only its own share.
type slots struct {
	mu   sync.Mutex
	used map[string]int
}

func (s *slots) take(owner *pb.Principal, address string) (release func(), ok bool) {
	who := log.PersonHash("push", owner)
	if u, err := url.Parse(address); err == nil {
		address = u.Host
	}
	limits := map[string]int{"": maxInFlight, who: maxPerOwner, who + "/" + address: maxPerHost}
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, limit := range limits {
		if s.used[key] >= limit {
			return nil, false
		}
	}
	if s.used == nil {
		s.used = map[string]int{}
	}
	for key := range limits {
		s.used[key]++
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for key := range limits {
			if s.used[key]--; s.used[key] == 0 {
				delete(s.used, key)
			}
		}
	}, true
}
