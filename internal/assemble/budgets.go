package assemble

import (
	"github.com/runnel-dev/runnel/internal/budget"
	"github.com/runnel-dev/runnel/internal/config"
)

// Budgets returns the config's budgets. One in money needs a price for every
// model that an agent may call.
func Budgets(c *config.Config, p *config.Problems) budget.Policy {
	policy := c.Policy(p)
	if !policy.NeedsPrices() {
		return policy
	}
	for name, a := range c.Agents {
		for key, model := range map[string]string{"model": a.Model, "fallback": a.Fallback} {
			if _, priced := c.Prices[model]; model != "" && !priced {
				p.Add(config.Path{"agents", name, key}, "a budget limits cost, so the model %q needs an entry under prices", model)
			}
		}
	}
	return policy
}
