package native

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/internal/ledger"
	"github.com/runnel-dev/runnel/internal/wire"
	"github.com/runnel-dev/runnel/pkg/api"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

var (
	modelParam = param{"query", "model", "string", "Only this model's."}
	byParam    = param{"query", "by", "string", "Any of day, actor, agent and model, with commas between. Left out, there is one total."}
)

var usageSheet = sheet[api.UsageRow]{
	word: wire.UsageRowOf,
	page: func(rows []api.UsageRow, next string) any { return api.UsagePage{Usage: rows, Next: next} },
	columns: []column[api.UsageRow]{
		{"day", func(u api.UsageRow) any { return u.Day }},
		{"actor", func(u api.UsageRow) any { return u.Actor.Subject }},
		{"actor_issuer", func(u api.UsageRow) any { return u.Actor.Issuer }},
		{"agent", func(u api.UsageRow) any { return u.Agent }},
		{"model", func(u api.UsageRow) any { return u.Model }},
		{"model_calls", func(u api.UsageRow) any { return u.ModelCalls }},
		{"input_tokens", func(u api.UsageRow) any { return u.InputTokens }},
		{"output_tokens", func(u api.UsageRow) any { return u.OutputTokens }},
		{"cache_read_tokens", func(u api.UsageRow) any { return u.CacheReadTokens }},
		{"cache_write_tokens", func(u api.UsageRow) any { return u.CacheWriteTokens }},
		{"reasoning_tokens", func(u api.UsageRow) any { return u.ReasoningTokens }},
		{"cost", func(u api.UsageRow) any { return fmt.Sprintf("%d.%09d", u.CostNanos/1e9, u.CostNanos%1e9) }},
		{"estimated", func(u api.UsageRow) any { return u.Estimated }},
		{"unpriced", func(u api.UsageRow) any { return u.Unpriced }},
	},
}

// checkOwnClient keeps what a person spends, which spans their apps, from a third party's.
func checkOwnClient(actor *pb.Actor) error {
	if actor.Principal.GetClient() != "" {
		return refusal.New(refusal.Forbidden, "a third party's client may not read its user's usage or budgets")
	}
	return nil
}

func usageQuery(r *http.Request, actor *pb.Actor) (ledger.Query, error) {
	params := r.URL.Query()
	if err := checkOwnClient(actor); err != nil {
		return ledger.Query{}, err
	}
	q, err := ledgerQuery(ledger.UsageByActor, params, actor)
	agent, model := params.Get("agent"), params.Get("model")
	q.Keep = func(row *pb.LedgerRow) bool { return matches(agent, row.Agent) && matches(model, row.Usage.Model) }
	return q, err
}

func (a server) listUsage(w http.ResponseWriter, r *http.Request, actor *pb.Actor) error {
	q, err := usageQuery(r, actor)
	if err != nil {
		return err
	}
	return usageSheet.serve(a, w, r, q)
}

func (a server) usageTotals(w http.ResponseWriter, r *http.Request, actor *pb.Actor) error {
	q, err := usageQuery(r, actor)
	if err != nil {
		return err
	}
	var by ledger.Grouping
	flags := map[string]*bool{"day": &by.Day, "actor": &by.Actor, "agent": &by.Agent, "model": &by.Model}
	for _, name := range strings.Fields(strings.ReplaceAll(strings.Join(r.URL.Query()["by"], ","), ",", " ")) {
		if flags[name] == nil {
			return refusal.New(refusal.Invalid, "by takes day, actor, agent and model, not %.32q", name)
		}
		*flags[name] = true
	}
	totals, err := q.Totals(r.Context(), a.Runs.Log(), by)
	if err != nil {
		return err
	}
	edge.WriteJSON(w, http.StatusOK, api.UsageTotals{Totals: usageSheet.words(totals)})
	return nil
}
