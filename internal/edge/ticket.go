package edge

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	// TicketParam is the query parameter that carries a ticket.
	TicketParam = "ticket"
	ticketLife  = 5 * time.Minute
)

// ticketKey is hashed by the log, so the secret is stored nowhere.
func ticketKey(run, secret string) log.Key {
	return log.Key{Kind: "ticket", ID: log.Hash(run, secret)}
}

// Ticket returns a secret with which a client that cannot send headers opens a
// run's streams as the actor, on any replica and as often as it needs, until
// the secret expires.
func (e *Edge) Ticket(ctx context.Context, actor *pb.Actor, run string) (secret string, expires time.Time, err error) {
	view, err := e.Runs.Open(ctx, actor, run)
	if err != nil {
		return "", time.Time{}, err
	}
	view.Close()
	secret, expires = rand.Text(), time.Now().Add(ticketLife)
	ticket := &pb.Ticket{Actor: &pb.Actor{Principal: actor.Principal, Roles: actor.Roles, Scopes: actor.Scopes}, Expires: timestamppb.New(expires)}
	_, err = e.Runs.Log().PutRecord(ctx, ticketKey(run, secret), 0, ticket, ticketLife)
	return secret, expires, err
}

// HandleStream is [Edge.Handle] for a route that only reads the run in its
// path, and so takes that run's ticket in place of a credential.
func (e *Edge) HandleStream(h Handler) http.Handler { return e.handle((*Edge).redeem, h) }

func (e *Edge) redeem(r *http.Request) (*pb.Actor, time.Time, error) {
	query := r.URL.Query()
	if !query.Has(TicketParam) {
		return e.Authenticate(r)
	}
	var ticket pb.Ticket
	if _, err := e.Runs.Log().GetRecord(r.Context(), ticketKey(r.PathValue("run"), query.Get(TicketParam)), &ticket); err != nil {
		return nil, time.Time{}, err
	}
	expires := ticket.GetExpires().AsTime()
	if !time.Now().Before(expires) {
		return nil, time.Time{}, refusal.BadCredential("the ticket has expired, or is not for this run")
	}
	return ticket.Actor, expires, e.Limiter.Allow(r, ticket.Actor.GetPrincipal())
}
