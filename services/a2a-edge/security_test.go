package a2aedge_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runnel-dev/runnel/internal/edgetest"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/script"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	a2aedge "github.com/runnel-dev/runnel/services/a2a-edge"
	"github.com/runnel-dev/runnel/services/runner"
)

func TestRolesAndTheRateLimitHoldOverGRPC(t *testing.T) {
	t.Parallel()
	hello := func(context.Context, *model.Request) script.Reply { return script.Reply{script.Text("hello")} }
	e := edgetest.Start(t, &runner.Agent{Name: "desk", Model: script.Model(hello), Roles: []string{"staff"}, A2A: &pb.A2A{}})
	authenticate := e.Authenticate
	e.Authenticate = func(r *http.Request) (*pb.Actor, time.Time, error) {
		if r.Header.Get("Authorization") == "Bearer hasty,staff" {
			return nil, time.Time{}, refusal.New(refusal.RateLimited, "too fast")
		}
		return authenticate(r)
	}
	url := serve(t, e, a2aedge.Options{Bearer: true})
	for token, want := range map[bearer]codes.Code{"ana,staff": codes.OK, "bot": codes.NotFound, "hasty,staff": codes.ResourceExhausted} {
		stub, req := token.stub(t, url), &a2apb.SendMessageRequest{Tenant: "desk", Message: &a2apb.Message{
			MessageId: "m", Role: a2apb.Role_ROLE_USER, Parts: []*a2apb.Part{{Content: &a2apb.Part_Text{Text: "hi"}}},
		}}
		_, sent := stub.SendMessage(t.Context(), req)
		_, card := stub.GetExtendedAgentCard(t.Context(), &a2apb.GetExtendedAgentCardRequest{Tenant: "desk"})
		stream, streamed := stub.SendStreamingMessage(t.Context(), req)
		if streamed == nil {
			_, streamed = stream.Recv()
		}
		for name, err := range map[string]error{"send": sent, "card": card, "stream": streamed} {
			if status.Code(err) != want {
				t.Errorf("%s, %s: got %v, want %v", token, name, err, want)
			}
		}
	}
}
