package pact

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/issuer"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	maxSkew     = 30 * time.Second
	maxLifetime = 5 * time.Minute

	delegationHeader = "X-A2A-User-Delegation"
)

// A registry has the personal agents that are enabled, by issuer.
type registry map[string]*issuer.Issuer

func newRegistry(c *config.PACT) (registry, error) {
	all := registry{}
	for _, a := range c.PersonalAgents {
		if a.Disabled {
			continue
		}
		var err error
		all[a.Issuer], err = issuer.New(issuer.Options{
			Issuer: a.Issuer, JWKSURL: a.JWKSURI, Audiences: []string{c.Audience},
			Algorithms: []string{"ES256", "RS256"}, Skew: maxSkew,
		})
		if err != nil {
			return nil, fmt.Errorf("personal agent %s: %w", a.Issuer, err)
		}
	}
	return all, nil
}

// identify sets an exchange's caller, and then its grant if it brings a delegation token.
func (s *Server) identify(x *exchange) (err error) {
	if x.caller, err = s.authenticate(x.r); err != nil {
		return err
	}
	header := x.r.Header.Get(delegationHeader)
	if header == "" {
		return nil
	}
	if x.grants == nil {
		return errDelegation
	}
	if x.grant, err = x.grants.Verify(x.r.Context(), issuer.Bearer(header), x.caller); refusal.Is(err, refusal.Unauthenticated) {
		return errDelegation
	}
	return err
}

// authenticate checks a request's personal-agent JWT, and counts the request
// against its user's rate. Section 3.4 lets a caller learn nothing of why a token
// failed, so the cause is logged.
func (s *Server) authenticate(r *http.Request) (*pb.Principal, error) {
	who, err := s.registry.verify(r)
	switch {
	case err == nil:
		return who, s.edge.Limiter.Allow(r, who)
	case errors.Is(err, issuer.ErrUnavailable):
		s.edge.Logger.ErrorContext(r.Context(), "cannot verify a personal agent", "issuer", who.Issuer, "error", err)
	case who != nil:
		s.edge.Logger.InfoContext(r.Context(), "refused a personal agent's token", "issuer", who.Issuer, "error", err)
	default: // Anyone can cause this one.
		s.edge.Logger.DebugContext(r.Context(), "refused a personal agent's token", "error", err)
	}
	return nil, errIdentity
}

// verify applies section 3.2. With an error, the principal has the issuer that
// the token names, or is nil if that one is not registered.
func (all registry) verify(r *http.Request) (*pb.Principal, error) {
	raw := issuer.Bearer(r.Header.Get("Authorization"))
	who := &pb.Principal{Issuer: issuer.Of(raw)}
	registered := all[who.Issuer]
	if registered == nil {
		return nil, errors.New("the issuer is not registered")
	}
	token, err := registered.Verify(r.Context(), raw)
	if err != nil {
		return who, err
	}
	switch _, single := token.Claims["aud"].(string); {
	case !single:
		return who, errors.New("aud must be one string")
	case token.Subject == "" || token.IssuedAt.IsZero():
		return who, errors.New("the token needs sub and iat")
	case token.Expires.Sub(token.IssuedAt) > maxLifetime:
		return who, fmt.Errorf("the token lasts longer than %v", maxLifetime)
	}
	who.Subject = token.Subject
	return who, nil
}
