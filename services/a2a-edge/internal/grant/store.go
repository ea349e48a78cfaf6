package grant

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	grantKind = log.GrantKind
	// linger is how long a record outlives its expiry, so that whoever comes late
	// is told that it has expired.
	linger = 10 * time.Minute
	// writeTimeout keeps a write from outlasting any outage of the log.
	writeTimeout = 10 * time.Second
)

func (s *Server) key(kind string, owner *pb.Principal, id string) log.Key {
	return log.Key{Kind: kind, Owner: owner, ID: s.opts.Agent + " " + id}
}

func (s *Server) grantKey(account, id string) log.Key {
	return s.key(grantKind, s.account(account), id)
}

func (s *Server) requestKey(id string) log.Key           { return s.key("grantrequest", nil, id) }
func (s *Server) codeKey(code string) log.Key            { return s.key("usercode", nil, code) }
func (s *Server) stepUpKey(caller *pb.Principal) log.Key { return log.StepUpKey(s.opts.Agent, caller) }
func (s *Server) guessesKey(account string) log.Key {
	return s.key(log.GuessesKind, s.account(account), "")
}
func (s *Server) assertionKey(id string) log.Key { return s.key("assertion", nil, id) }

// A record is a message that lapses.
type record interface {
	proto.Message
	GetExpires() *timestamppb.Timestamp
}

// live reports whether the record exists and has not expired.
func (s *Server) live(m record) bool { return s.left(m) > 0 }

func (s *Server) left(m record) time.Duration { return m.GetExpires().AsTime().Sub(s.opts.Now()) }

func (s *Server) after(d time.Duration) *timestamppb.Timestamp {
	return timestamppb.New(s.opts.Now().Add(d))
}

func (s *Server) read(ctx context.Context, k log.Key, m record) error {
	_, err := s.opts.Log.GetRecord(ctx, k, m)
	return err
}

// life is how long the log is to keep m.
func (s *Server) life(m record) time.Duration { return (max(s.left(m), 0) + linger).Round(time.Second) }

// put stores m if the record is still at the given position.
func (s *Server) put(ctx context.Context, k log.Key, at log.Position, m record) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := s.opts.Log.PutRecord(ctx, k, at, m, s.life(m))
	return err
}

// update is [log.Log.UpdateRecord] for a record that lapses.
func (s *Server) update(ctx context.Context, k log.Key, m record, change func() error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return s.opts.Log.UpdateRecord(ctx, k, m, func() (time.Duration, error) {
		err := change()
		return s.life(m), err
	})
}

// count adds n attempts, and returns over instead if that would pass the limit.
// A count lasts for requestLife from its first attempt.
func (s *Server) count(ctx context.Context, k log.Key, n, limit int, over error) error {
	var a pb.GrantAttempts
	return s.update(ctx, k, &a, func() error {
		if !s.live(&a) {
			a.Count, a.Expires = 0, s.after(requestLife)
		}
		if int(a.Count)+n > limit {
			return over
		}
		a.Count, a.Writer = uint32(max(int(a.Count)+n, 0)), rand.Text()
		return nil
	})
}

func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func matches(secret string, stored []byte) bool {
	return subtle.ConstantTimeCompare(hash(secret), stored) == 1
}

func sameCaller(a, b *pb.Principal) bool {
	return a.GetIssuer() == b.GetIssuer() && a.GetSubject() == b.GetSubject()
}
