package run

import (
	"slices"
	"strings"

	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// AdminRole may read and cancel every run of its own tenant.
const AdminRole = "admin"

// OperatorRole tends what spans tenants, such as subscriptions. See [Operates].
const OperatorRole = "runnel_operator"

// PersonalAgentRole marks another company's agent. It may use only the tools that
// name this role or a scope that it was granted, and none that is open to all.
const PersonalAgentRole = "personal_agent"

// scopePrefix marks a role that a delegated scope confers.
const scopePrefix = "scope:"

// Same reports whether a and b are one identity.
func Same(a, b *pb.Principal) bool { return samePerson(a, b) && a.GetClient() == b.GetClient() }

// Person returns who a principal is, whatever client they use.
func Person(p *pb.Principal) *pb.Principal {
	return &pb.Principal{Tenant: p.GetTenant(), Issuer: p.GetIssuer(), Subject: p.GetSubject()}
}

// samePerson is [Same] whatever the client, so that nobody approves in one app
// what they asked for in another.
func samePerson(a, b *pb.Principal) bool {
	return a.GetSubject() == b.GetSubject() && a.GetIssuer() == b.GetIssuer() && a.GetTenant() == b.GetTenant()
}

// Acting returns the actor as tools know it: as the user for whom it acts, if any.
func Acting(a *pb.Actor) *pb.Actor {
	if a.GetUser() == nil {
		return a
	}
	return &pb.Actor{Principal: a.User, Roles: a.Roles, Scopes: a.Scopes, Claims: a.Claims}
}

// Scopes returns the scopes that a list of roles names.
func Scopes(roles []string) []string {
	var scopes []string
	for _, role := range roles {
		if scope, ok := strings.CutPrefix(role, scopePrefix); ok {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// Holds reports whether the actor has the role, or the scope that it names.
func Holds(a *pb.Actor, role string) bool {
	if scope, ok := strings.CutPrefix(role, scopePrefix); ok {
		return slices.Contains(a.GetScopes(), scope)
	}
	return slices.Contains(a.GetRoles(), role)
}

// Admits reports whether a list of roles lets the actor in. An empty one does.
func Admits(roles []string, a *pb.Actor) bool {
	return len(roles) == 0 || slices.ContainsFunc(roles, func(role string) bool { return Holds(a, role) })
}

// Controls reports whether the actor is the owner, or an admin of the owner's tenant.
func Controls(a *pb.Actor, owner *pb.Principal) bool {
	return Same(a.GetPrincipal(), owner) || a.GetPrincipal().GetTenant() == owner.GetTenant() && Holds(a, AdminRole)
}

// Operates reports whether the actor runs the deployment. Only an API key can:
// an issuer may be a tenant's own, and could give itself any role.
func Operates(a *pb.Actor) bool { return a.GetPrincipal().GetIssuer() == "" && Holds(a, OperatorRole) }

// VisibleTo reports whether the actor controls the run, or holds a role that
// was asked to approve a call in it.
func (s *State) VisibleTo(a *pb.Actor) bool {
	if Controls(a, s.owner()) {
		return true
	}
	for _, c := range s.calls {
		if s.asks(a, c) {
			return true
		}
	}
	return false
}

// MayDecide reports whether a waiting call is the actor's to settle. Questions
// and plain approvals are the requester's. A role's approval is for any holder
// of that role in the tenant but the requester. A sub-agent's calls are decided
// in the topmost run.
func (s *State) MayDecide(a *pb.Actor, c *Call) bool {
	if s.Spec.GetDepth() > 0 {
		return false
	}
	if c.Approval.GetRole() == "" {
		return Same(a.GetPrincipal(), s.owner())
	}
	// The delegating user may hold the role under another login, so their subject is enough.
	user := s.Spec.GetActor().GetUser()
	return !samePerson(a.GetPrincipal(), s.owner()) && (user == nil || user.Subject != a.GetPrincipal().GetSubject()) && s.asks(a, c)
}

func (s *State) asks(a *pb.Actor, c *Call) bool {
	role := c.Approval.GetRole()
	return role != "" && a.GetPrincipal().GetTenant() == s.owner().GetTenant() && slices.Contains(a.GetRoles(), role)
}

func (s *State) owner() *pb.Principal { return s.Spec.GetActor().GetPrincipal() }

// NotFound is the one answer for a run that does not exist and for one that
// the caller may not see.
func NotFound() error {
	return refusal.New(refusal.NotFound, "there is no such run")
}
