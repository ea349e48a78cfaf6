package native

import (
	"testing"

	"github.com/runnel-dev/runnel/internal/budget"
	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/edgetest"
	"github.com/runnel-dev/runnel/pkg/model/script"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/runner"
)

func TestWhoSeesWhichBudgets(t *testing.T) {
	monthly := func(scope budget.Scope) budget.Meter {
		return budget.Meter{Scope: scope, Period: budget.Month, Unit: budget.Tokens}
	}
	e := edgetest.StartWith(t, runner.Options{
		Agents: []*runner.Agent{{Name: "shop", Model: script.Always(script.Text("hi"), script.Usage(&pb.Usage{InputTokens: 40, OutputTokens: 2}))}},
		Budgets: budget.Policy{Rules: []budget.Rule{
			{Limits: budget.Limits{monthly(budget.Actor): 10, monthly(budget.Tenant): 90000}},
			{Role: "staff", Limits: budget.Limits{monthly(budget.Actor): 50000}},
		}},
	})
	c := newContract(t, e)
	lines := func(actor, query string) string {
		return c.as(actor).call(200, "GET /v1/budgets"+query, "").Get("budgets.#.[scope,limit,spent,reserved]").Raw
	}
	c.as("ana,staff").call(202, "POST /v1/runs", `{"message":"hi"}`)
	bustest.Eventually(t, "the call is charged", func() bool {
		return lines("root,admin", "?subject=ana") == `[["actor",50000,42,0],["tenant",90000,42,0]]`
	})
	for _, test := range []struct{ actor, query, want string }{
		{"ana,staff", "", `[["actor",50000,42,0]]`},
		{"bo", "", `[["actor",10,0,0]]`},
		{"root,admin", "?subject=ana&issuer=other", `[["actor",10,0,0],["tenant",90000,42,0]]`},
		{"acme/root,admin", "?subject=ana", `[["actor",10,0,0],["tenant",90000,0,0]]`},
	} {
		if got := lines(test.actor, test.query); got != test.want {
			t.Errorf("%s%s sees %s, want %s", test.actor, test.query, got, test.want)
		}
	}
	c.as("root,admin").call(400, "GET /v1/budgets?issuer=x", "")
}
