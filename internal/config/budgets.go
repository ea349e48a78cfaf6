package config

import (
	"errors"
	"strconv"
	"time"

	"github.com/runnel-dev/runnel/internal/budget"
)

// Budgets bound what model calls may spend.
type Budgets struct {
	Run       Limit         `yaml:"run" doc:"Bounds one run with all its sub-agents."`
	Actor     Periods       `yaml:"actor" doc:"Bounds one person."`
	Tenant    Periods       `yaml:"tenant" doc:"Bounds all of a tenant's actors together."`
	Overrides []Override    `yaml:"overrides" doc:"Other limits for some actors."`
	Wait      time.Duration `yaml:"wait" max:"10m" doc:"How long a call waits for other calls' reservations. The default is 30s."`
}

// Periods are the limits of an actor or a tenant.
type Periods struct {
	Day   Limit `yaml:"day" doc:"The limit for one day."`
	Month Limit `yaml:"month" doc:"The limit for one month."`
}

// A Limit has a whole number and a decimal. Either may be "unlimited".
type Limit struct {
	Tokens string `yaml:"tokens" doc:"A whole number, or unlimited."`
	Cost   string `yaml:"cost" doc:"An amount of the currency, or unlimited."`
}

// An Override replaces, for some actors, the limits that it gives.
type Override struct {
	For    Match   `yaml:"for,required" doc:"The actors that fit all that this names."`
	Run    Limit   `yaml:"run" doc:"Replaces the limit of a run."`
	Actor  Periods `yaml:"actor" doc:"Replaces the limits of an actor."`
	Tenant Periods `yaml:"tenant" doc:"Replaces the limits of a tenant."`
}

// A Match chooses the actors that fit all it names.
type Match struct {
	Tenant  string `yaml:"tenant" doc:"The actor's tenant."`
	Issuer  string `yaml:"issuer" doc:"Whose subject is meant."`
	Subject string `yaml:"subject" doc:"The actor's id."`
	Role    string `yaml:"role" doc:"A role that the actor holds."`
}

// Policy returns the budgets as runners take them.
func (c *Config) Policy(p *Problems) budget.Policy {
	b, at := c.Budgets, Path{"budgets"}
	policy := budget.Policy{Currency: c.CurrencyCode(), Wait: b.Wait}
	if defaults := (Override{Run: b.Run, Actor: b.Actor, Tenant: b.Tenant}).rule(p, at); len(defaults.Limits) > 0 {
		policy.Rules = append(policy.Rules, defaults)
	}
	for i, o := range b.Overrides {
		at := at.To("overrides", strconv.Itoa(i))
		o.check(p, at)
		policy.Rules = append(policy.Rules, o.rule(p, at))
	}
	return policy
}

func (o Override) check(p *Problems, at Path) {
	// Left empty, as by a variable, one of these would widen the match.
	for key, value := range map[string]string{"tenant": o.For.Tenant, "subject": o.For.Subject, "role": o.For.Role} {
		if at := at.To("for", key); value == "" && p.root.find(at).key == key {
			p.Add(at, "cannot be empty")
		}
	}
	switch {
	case o.For.Issuer != "" && o.For.Subject == "":
		p.Add(at.To("for", "issuer"), "says whose subject is meant, so it needs one")
	case o.Tenant != Periods{} && o.For != Match{Tenant: o.For.Tenant}:
		p.Add(at.To("tenant"), "is shared by all of a tenant's actors, so its override can name only a tenant")
	case o == Override{For: o.For}:
		p.Add(at, "sets no limit; give run, actor or tenant")
	}
}

func (o Override) rule(p *Problems, at Path) budget.Rule {
	limits := budget.Limits{}
	read := func(l Limit, scope budget.Scope, period budget.Period) {
		at := at.To(string(scope))
		if period != "" {
			at = at.To(string(period))
		}
		for unit, text := range map[budget.Unit]string{budget.Tokens: l.Tokens, budget.Cost: l.Cost} {
			at := at.To(string(unit))
			if text == "" && p.root.find(at).key != string(unit) {
				continue
			}
			limit, err := parseLimit(unit, text)
			if err != nil {
				p.Add(at, "%v, or unlimited", err)
			}
			limits[budget.Meter{Scope: scope, Period: period, Unit: unit}] = limit
		}
	}
	read(o.Run, budget.Run, "")
	for scope, periods := range map[budget.Scope]Periods{budget.Actor: o.Actor, budget.Tenant: o.Tenant} {
		read(periods.Day, scope, budget.Day)
		read(periods.Month, scope, budget.Month)
	}
	return budget.Rule{Tenant: o.For.Tenant, Issuer: o.For.Issuer, Subject: o.For.Subject, Role: o.For.Role, Limits: limits}
}

func parseLimit(unit budget.Unit, text string) (int64, error) {
	if text == "unlimited" {
		return budget.Unlimited, nil
	}
	if unit == budget.Cost {
		amount, err := budget.ParseMoney(text)
		return int64(amount), err
	}
	tokens, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, errors.New("must be a whole number such as 500000")
	}
	return int64(tokens), nil
}
