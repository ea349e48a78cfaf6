package auth

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	maxName   = 255 // Bytes of a subject, tenant or client, as OpenID Connect has it for sub.
	maxGrants = 512 // Roles and scopes together.
)

var (
	// RFC 9068 and Cognito; Keycloak, Auth0 and Entra; Okta; Entra's v1 tokens.
	clientClaims = []string{"client_id", "azp", "cid", "appid"}
	scopeClaims  = []string{"scope", "scp"}
)

// A mapping makes an actor of one issuer's verified claims.
type mapping struct {
	config config.Issuer
	named  map[string]bool // The tenants that the config gives to any issuer.
}

func namedTenants(issuers []config.Issuer) map[string]bool {
	named := map[string]bool{}
	for _, c := range issuers {
		named[c.Tenant] = true
		for _, tenant := range c.Tenants {
			named[tenant] = true
		}
	}
	return named
}

func (m mapping) actor(c claims) (*pb.Actor, error) {
	if c["cnf"] != nil {
		return nil, errors.New("the token is bound to a key, and only bearer tokens are accepted")
	}
	subject, noSubject := c.name(cmp.Or(m.config.Map.Subject, "sub"))
	tenant, noTenant := m.tenant(c)
	client, noClient := m.client(c)
	if err := cmp.Or(noSubject, noTenant, noClient); err != nil {
		return nil, err
	}
	a := &pb.Actor{Principal: &pb.Principal{Tenant: tenant, Issuer: m.config.Issuer, Subject: subject}, Scopes: m.scopes(c), Claims: map[string]string{}}
	if own := m.config.OwnClients; client == "" || slices.Contains(own, client) || slices.Contains(own, "*") {
		a.Roles = m.roles(c)
	} else {
		a.Principal.Client = client
	}
	if len(a.Roles)+len(a.Scopes) > maxGrants {
		return nil, fmt.Errorf("the token has more than %d roles and scopes", maxGrants)
	}
	for name, path := range m.config.Map.Claims {
		if value := text(c.find(path)); value != "" {
			a.Claims[name] = value
		}
	}
	return a, nil
}

func (m mapping) tenant(c claims) (string, error) {
	if m.config.Map.Tenant == "" {
		return m.config.Tenant, nil
	}
	tenant, err := c.name(m.config.Map.Tenant)
	if err != nil || slices.Contains(m.config.Tenants, tenant) || len(m.config.Tenants) == 0 && !m.named[tenant] {
		return tenant, err
	}
	return "", fmt.Errorf("the token's issuer does not speak for tenant %q", tenant)
}

// client returns "" for a token that names none, unless the config expects one.
func (m mapping) client(c claims) (string, error) {
	if m.config.Map.Client != "" {
		return c.name(m.config.Map.Client)
	}
	for _, name := range clientClaims {
		if c[name] != nil {
			return c.name(name)
		}
	}
	return "", nil
}

func (m mapping) roles(c claims) (roles []string) {
	for _, role := range c.values(m.config.Map.Roles) {
		if len(m.config.RoleNames) > 0 {
			role = m.config.RoleNames[role]
		}
		if role != "" && run.Scopes([]string{role}) == nil {
			roles = append(roles, role)
		}
	}
	return distinct(roles)
}

func (m mapping) scopes(c claims) []string {
	paths := m.config.Map.Scopes
	if paths == nil {
		paths = scopeClaims
	}
	var scopes []string
	for _, value := range c.values(paths) {
		scopes = slices.AppendSeq(scopes, strings.SplitSeq(value, " "))
	}
	return distinct(slices.DeleteFunc(scopes, func(s string) bool { return s == "" }))
}

func distinct(values []string) []string {
	slices.Sort(values)
	return slices.Compact(values)
}

type claims map[string]any

// find returns the claim at a path, or nil. A dot may be part of a name, as in
// "https://shop.example/user.roles", so the longest name that exists is taken.
func (c claims) find(path string) any {
	if value, ok := c[path]; ok {
		return value
	}
	for end := strings.LastIndexByte(path, '.'); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		if nested, ok := c[path[:end]].(map[string]any); ok {
			return claims(nested).find(path[end+1:])
		}
	}
	return nil
}

// name returns a claim that must be there, and be fit to identify someone.
func (c claims) name(path string) (string, error) {
	value := c.find(path)
	_, boolean := value.(bool)
	name := text(value)
	if boolean || name == "" || len(name) > maxName || strings.ContainsFunc(name, unicode.IsControl) {
		return "", fmt.Errorf("the token needs the claim %q, as one line of 1 to %d bytes", path, maxName)
	}
	return name, nil
}

// values returns what the claims hold, each as one value or as a list.
func (c claims) values(paths []string) (values []string) {
	for _, path := range paths {
		found := c.find(path)
		list, ok := found.([]any)
		if !ok {
			list = []any{found}
		}
		for _, item := range list {
			values = append(values, text(item))
		}
	}
	return values
}

// text returns "" for anything but a string, a number or a boolean.
func text(value any) string {
	switch value.(type) {
	case string, json.Number, bool:
		return fmt.Sprint(value)
	}
	return ""
}
