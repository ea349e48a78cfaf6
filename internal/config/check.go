package config

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-dev/runnel/pkg/log"
)

// check applies the rules that tags cannot state. Whether a name refers to
// anything is for [Options.Check], since a program adds models and tools of its own.
func (c *Config) check(p *Problems) {
	for name, t := range c.Tools {
		t.check(p, Path{"tools", name})
	}
	for name, s := range c.MCP {
		s.check(p, Path{"mcp", name})
	}
	for name, w := range c.Webhooks {
		w.check(p, Path{"webhooks", name})
	}
	var chosen string
	for _, name := range slices.Sorted(maps.Keys(c.Agents)) {
		checkNames(p, Path{"agents", name, "roles"}, c.Agents[name].Roles)
		if a := c.Agents[name]; len(a.Roles) > 0 && a.A2A != nil && a.A2A.Profile == "pact" {
			p.Add(Path{"agents", name, "roles"}, "an agent of profile pact is open to every registered personal agent; put the roles on its tools")
		}
		if !c.Agents[name].Default {
			continue
		}
		if chosen != "" {
			p.Add(Path{"agents", name, "default"}, "agent %q is the default too, and only one can be", shown(chosen))
		}
		chosen = name
	}
	if c.Auth != nil {
		c.Auth.check(p)
	}
	if c.PACT != nil {
		c.PACT.check(p, c.PublicURL)
	}
	c.checkCurrency(p)
	c.CORS.check(p)
	c.Push.check(p)
	if c.PublicURL != "" {
		u, err := url.Parse(c.PublicURL)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
			p.Add(Path{"public_url"}, "must have the form https://host or https://host/prefix")
		}
		c.PublicURL = strings.TrimRight(c.PublicURL, "/")
	}
	if c.NATS.Namespace != "" {
		if err := log.CheckNamespace(c.NATS.Namespace); err != nil {
			p.Add(Path{"nats", "namespace"}, "%v", err)
		}
	}
}

func (t Tool) check(p *Problems, at Path) {
	checkNames(p, at.To("roles"), t.Roles)
	none := t.Approval.Word == "none"
	switch {
	case t.Kind == "read" && t.Approval != Approval{} && !none:
		p.Add(at.To("approval"), "a read runs without approval; use kind: action")
	case t.Confirm != Confirm{} && (t.Kind == "read" || none):
		p.Add(at.To("confirm"), "nobody is asked to approve this tool")
	}
	if role := at.To("approval", "role"); t.Approval.Role == "" && p.root.find(role).key == "role" {
		p.Add(role, "cannot be empty; remove it to ask the requester")
	}
}

func checkNames(p *Problems, at Path, names []string) {
	if i := slices.Index(names, ""); i >= 0 {
		p.Add(at.To(strconv.Itoa(i)), "cannot be empty")
	}
}
