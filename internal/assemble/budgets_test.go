package assemble_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/runnel-dev/runnel/internal/assemble"
	"github.com/runnel-dev/runnel/internal/budget"
	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/edgetest"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/script"
	"github.com/runnel-dev/runnel/services/runner"
)

// readBudgets reads a config whose one agent has the model main, and a Go model as its fallback.
func readBudgets(more string) (policy budget.Policy, agents []*runner.Agent, err error) {
	const base = "models: {main: {provider: anthropic, model: m}}\nagents: {a: {model: main, fallback: own}}\n"
	_, err = config.Parse("f.yaml", []byte(base+more), config.Options{Runner: true, Check: func(c *config.Config, p *config.Problems) {
		policy, agents = assemble.Budgets(c, p), assemble.Agents(c, p, map[string]model.Model{"own": script.Always()}, nil)
	}})
	return policy, agents, err
}

func TestPricesAndOverrides(t *testing.T) {
	policy, agents, err := readBudgets(`
prices: {main: {input: 3, output: 15.00, cache_read: 0.30}, own: {input: 0.1, output: 0}}
budgets:
  actor: {day: {cost: 0.10, tokens: 500}}
  overrides:
    - {for: {tenant: acme}, actor: {day: {tokens: 600}}}
    - {for: {role: staff}, actor: {day: {cost: unlimited}}}
    - {for: {subject: bo}, actor: {day: {tokens: 0}}}
    - {for: {subject: ana, issuer: "https://id.example"}, actor: {day: {tokens: 0}}}
`)
	if err != nil {
		t.Fatal(err)
	}
	if got := *agents[0].Price; got != (budget.Price{Input: 3e9, Output: 15e9, CacheRead: 3e8, CacheWrite: 375e7}) {
		t.Errorf("the price is %+v", got)
	}
	if got := *agents[0].FallbackProfile.Price; got != (budget.Price{Input: 1e8, CacheRead: 1e8, CacheWrite: 1e8}) {
		t.Errorf("the fallback's price is %+v", got)
	}
	tokens, cost := budget.Meter{Scope: budget.Actor, Period: budget.Day, Unit: budget.Tokens}, budget.Meter{Scope: budget.Actor, Period: budget.Day, Unit: budget.Cost}
	for actor, want := range map[string]budget.Limits{
		"ana": {tokens: 500, cost: 1e8}, "acme/ana,staff": {tokens: 600}, "acme/bo": {tokens: 0, cost: 1e8},
	} {
		if got := policy.For(edgetest.Actor(actor)); !maps.Equal(got, want) {
			t.Errorf("%s has the limits %v", actor, got)
		}
	}
}

func TestBadBudgets(t *testing.T) {
	for source, want := range map[string]string{
		"budgets: {run: {cost: 1}}\nprices: {main: {input: 1, output: 1}}":       `agents.a.fallback: a budget limits cost, so the model "own" needs`,
		"budgets: {overrides: [{for: {role: r}, run: {cost: 1}}]}":               "agents.a.model: a budget limits cost",
		"budgets: {run: {tokens: 1.5}}":                                          "budgets.run.tokens: must be a whole number",
		"budgets: {actor: {day: {tokens: ''}}}":                                  "budgets.actor.day.tokens: must be a whole number",
		"budgets: {overrides: [{for: {role: r}, tenant: {day: {tokens: 1}}}]}":   "can name only a tenant",
		"budgets: {overrides: [{for: {role: '', tenant: t}, run: {tokens: 1}}]}": "role: cannot be empty",
		"budgets: {overrides: [{run: {tokens: 1}}]}":                             "for: is required",
		"budgets: {overrides: [{for: {role: r}}]}":                               "sets no limit",
		"prices: {main: {input: $3, output: 1}}":                                 "prices.main.input: must be an amount",
		"prices: {mian: {input: 3, output: 1}}":                                  `"mian"`,
		"currency: dollars":                                                      "currency: must be a code",
	} {
		if _, _, err := readBudgets(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
