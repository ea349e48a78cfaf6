package assemble

import (
	"maps"
	"slices"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/services/runner"
)

func profiles(c *config.Config, p *config.Problems, models map[string]model.Model) map[string]runner.Profile {
	all := map[string]runner.Profile{}
	for name := range models {
		m := c.Models[name]
		all[name] = runner.Profile{Provider: m.Provider, Alias: name, ModelName: m.Model, ContextTokens: m.ContextTokens, Price: c.PriceOf(name, p)}
	}
	for name := range c.Prices {
		if _, ok := models[name]; !ok {
			p.Unknown(config.Path{"prices", name}, "model", name, slices.Collect(maps.Keys(models)))
		}
	}
	return all
}

// equip gives an agent its output schema, its fallback, and its models' profiles.
func (b *builder) equip(a *runner.Agent, c config.Agent, at config.Path) {
	a.Output, a.Profile = c.Output, b.profiles[c.Model]
	switch m, ok := b.models[c.Fallback]; {
	case c.Fallback == "":
	case !ok:
		b.p.Unknown(at.To("fallback"), "model", c.Fallback, slices.Collect(maps.Keys(b.models)))
	case c.Fallback == c.Model:
		b.p.Add(at.To("fallback"), "is the agent's own model; name another")
	default:
		a.Fallback, a.FallbackProfile = m, b.profiles[c.Fallback]
	}
}
