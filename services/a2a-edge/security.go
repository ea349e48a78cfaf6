package a2aedge

import (
	"net/http"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/runnel-dev/runnel/pkg/refusal"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// advertise tells a card's reader what is accepted: a bearer token, and where
// to get one. Any one scheme will do, and all use the same header.
func (o Options) advertise(card *a2a.AgentCard) {
	if !o.Bearer {
		return
	}
	card.SecuritySchemes = a2a.NamedSecuritySchemes{}
	accept := func(name a2a.SecuritySchemeName, scheme a2a.SecurityScheme) {
		card.SecuritySchemes[name] = scheme
		card.SecurityRequirements = append(card.SecurityRequirements, a2a.SecurityRequirements{name: {}})
	}
	accept("bearer", a2a.HTTPAuthSecurityScheme{Scheme: "Bearer"})
	for i, address := range o.OpenID {
		name := "oidc"
		if i > 0 {
			name += strconv.Itoa(i + 1)
		}
		accept(a2a.SecuritySchemeName(name), a2a.OpenIDConnectSecurityScheme{OpenIDConnectURL: address})
	}
}

// mayRead refuses the card of an agent with roles to all but their holders.
func (s *server) mayRead(r *http.Request, agent *pb.Agent) error {
	if len(agent.Roles) == 0 {
		return nil
	}
	actor, _, err := s.edge.Authenticate(r)
	if err != nil {
		return err
	}
	return mayCall(actor, agent)
}

// mayCall hides an agent from a caller whom its roles keep out.
func mayCall(actor *pb.Actor, agent *pb.Agent) error {
	if !run.Admits(agent.Roles, actor) {
		return noAgent(agent.Name)
	}
	return nil
}

// noAgent reads the same for an agent that is hidden and one that does not exist.
func noAgent(name string) error {
	return refusal.New(refusal.NotFound, "there is no A2A agent %.64q", name)
}
