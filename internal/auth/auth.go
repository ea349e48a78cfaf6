// Package auth says who is calling: the holder of an API key or of an issuer's
// token or, where the config has no auth section, the one local actor.
package auth

import (
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/internal/issuer"
	"github.com/runnel-dev/runnel/pkg/refusal"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// Credentials are found by digest, so the time that a lookup takes tells
// nothing about how much of one was right.
type digest = [sha256.Size]byte

// An Authenticator is safe for concurrent use.
type Authenticator struct {
	// Limiter counts the requests of every actor but the local one.
	Limiter *edge.Limiter

	local   *pb.Actor // Set if there is no auth section.
	keys    map[digest]*pb.Actor
	tokens  *tokens // Nil if there are no issuers.
	origins []string
}

// New returns the authenticator of a config. It fetches no keys.
func New(c *config.Config) (*Authenticator, error) {
	a := &Authenticator{origins: c.CORS.Origins, Limiter: edge.NewLimiter(c.RateLimit.PerSecond, c.RateLimit.Burst), keys: map[digest]*pb.Actor{}}
	if c.Auth == nil {
		a.local = &pb.Actor{Principal: &pb.Principal{Subject: "local"}, Roles: []string{run.OperatorRole}}
		return a, nil
	}
	for _, k := range c.Auth.APIKeys {
		a.keys[sha256.Sum256([]byte(k.Key))] = &pb.Actor{
			Principal: &pb.Principal{Tenant: k.Tenant, Subject: k.Actor},
			Roles:     k.Roles, Scopes: k.Scopes, Claims: k.Claims,
		}
	}
	var err error
	if len(c.Auth.Issuers) > 0 {
		a.tokens, err = newTokens(c.Auth.Issuers)
	}
	return a, err
}

// Authenticate returns the request's actor, which the caller must not change,
// and counts the request against that actor's rate. Only a token expires. It
// relies on [Authenticator.Guard] to keep strangers from being the local one.
func (a *Authenticator) Authenticate(r *http.Request) (actor *pb.Actor, expires time.Time, err error) {
	if a.local != nil {
		return a.local, expires, nil
	}
	credential := issuer.Bearer(r.Header.Get("Authorization"))
	if credential == "" {
		return nil, expires, refusal.New(refusal.Unauthenticated, `send an API key or an access token as "Authorization: Bearer <it>"`)
	}
	sum := sha256.Sum256([]byte(credential))
	if actor = a.keys[sum]; actor == nil {
		if a.tokens == nil {
			return nil, expires, refusal.BadCredential("the API key is not known")
		}
		if actor, expires, err = a.tokens.actor(r.Context(), credential, sum); err != nil {
			return nil, expires, err
		}
	}
	if err := a.Limiter.Allow(r, actor.Principal); err != nil {
		return nil, expires, err
	}
	return actor, expires, nil
}
