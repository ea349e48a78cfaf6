package edge

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A record is removed only some time after its life.
func TestATicketExpiresWhileItIsStillStored(t *testing.T) {
	runs, err := command.NewClient(bustest.Log(t, bustest.Server(t)))
	if err != nil {
		t.Fatal(err)
	}
	defer runs.Close()
	for secret, life := range map[string]time.Duration{"fresh": time.Hour, "stale": -time.Second} {
		ticket := &pb.Ticket{Actor: &pb.Actor{}, Expires: timestamppb.New(time.Now().Add(life))}
		if _, err := runs.Log().PutRecord(t.Context(), ticketKey("r", secret), 0, ticket, time.Hour); err != nil {
			t.Fatal(err)
		}
		r := httptest.NewRequest(http.MethodGet, "/?ticket="+secret, nil)
		r.SetPathValue("run", "r")
		if _, expires, err := (&Edge{Runs: runs}).redeem(r); life > 0 && (err != nil || !expires.Equal(ticket.Expires.AsTime())) || life < 0 && !refusal.Is(err, refusal.Unauthenticated) {
			t.Errorf("%s: got %v, until %v", secret, err, expires)
		}
	}
}
