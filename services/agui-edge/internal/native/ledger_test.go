package native

import (
	"context"
	"encoding/csv"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/edgetest"
	"github.com/runnel-dev/runnel/internal/ledger"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/script"
	"github.com/runnel-dev/runnel/pkg/run"
	"github.com/runnel-dev/runnel/pkg/tool"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/runner"
)

// bookkeeper returns an agent that takes "tool arguments" for a message. Each of its model calls reads 10 tokens.
func bookkeeper(name string) *runner.Agent {
	done := func(context.Context, *tool.Call) (string, error) { return "done", nil }
	return &runner.Agent{
		Name: name, Description: "Keeps books.",
		Tools: []*tool.Tool{
			{Name: "refund", Run: done, Audit: []string{"order", "to.iban", "amount"}},
			{Name: "payout", Run: done, Audit: []string{"amount"}, Approval: tool.Approval{Role: "boss"}},
			{Name: "vault", Run: done, Audit: []string{"key"}, Read: true, Private: true},
			{Name: "purge", Run: done, Audit: []string{"what"}, Roles: []string{"root"}},
			{Name: "wire", Approval: tool.Approval{None: true}, Run: func(context.Context, *tool.Call) (string, error) { return "", tool.ErrUnknown }},
		},
		Model: script.Model(func(_ context.Context, req *model.Request) script.Reply {
			usage := script.Usage(&pb.Usage{Model: "m", InputTokens: 10, OutputTokens: 1})
			if last := script.Last(req); last.Role == pb.Message_USER {
				name, args, _ := strings.Cut(last.Parts[0].GetText(), " ")
				return script.Reply{script.Call(name, args), usage}
			}
			return script.Reply{script.Text("Done."), usage}
		}),
	}
}

// books is the API in front of a runner and a ledger.
func books(t *testing.T, agents ...*runner.Agent) contract {
	e := edgetest.Start(t, agents...)
	var running sync.WaitGroup
	running.Go(func() { _ = ledger.Run(t.Context(), e.Runs.Log(), e.Logger) })
	t.Cleanup(running.Wait)
	return newContract(t, e)
}

// say starts a run of the agent clerk in a thread, and returns its path once it rests.
func (c contract) say(thread, message string) string {
	c.Helper()
	path := "/v1/runs/" + c.call(202, "POST /v1/runs", `{"agent":"clerk","thread":"`+thread+`","message":`+strconv.Quote(message)+`}`, keyHeader, "k").Get("run").Str
	c.call(200, "GET "+path+"/frames", "")
	return path
}

// decide settles a run's first waiting call. The members follow its id.
func (c contract) decide(path, members string) {
	c.Helper()
	call := c.call(200, "GET "+path, "").Get("waiting.0.call").Str
	c.call(200, "POST "+path+"/decisions", `{"via":"desk","decisions":[{"call":"`+call+`",`+members+`}]}`)
}

// shows waits until a part of the answer to a GET is as wanted.
func (c contract) shows(target, part, want string) {
	c.Helper()
	var got gjson.Result
	defer func() {
		if got.Get(part).Raw != want {
			c.Logf("%s: got %s, want %s, in %s", target, got.Get(part).Raw, want, got.Raw)
		}
	}()
	bustest.Eventually(c.T, "the ledger shows it", func() bool {
		got = c.call(200, "GET "+target, "")
		return got.Get(part).Raw == want
	})
}

func (c contract) download(target string) string {
	req := httptest.NewRequest(http.MethodGet, target, nil)
	req.Header.Set("Authorization", "Bearer "+c.actor)
	w := httptest.NewRecorder()
	c.mux.ServeHTTP(w, req)
	return w.Body.String()
}

// keepBooks makes a successful call of each of the ledger's routes, on a server of its own.
func (c contract) keepBooks() {
	met := c.met
	c = books(c.T, bookkeeper("clerk"))
	c.met = met
	admin, path := c.as("root,admin"), c.say("books", "wire {}")
	call := c.call(200, "GET "+path+"/messages", "").Get("messages.1.calls.0.id").Str
	c.call(204, "DELETE /v1/threads/books", "") // This waits for the run's statement.
	admin.call(200, "POST "+path+"/calls/"+call+"/resolution", `{"result":"no_effect"}`)
	for _, target := range []string{"usage", "usage/totals", "audit", "audit/unknown", "ledger"} {
		admin.call(200, "GET /v1/"+target, "")
	}
	admin.call(200, "GET /v1/person/export?subject=ana&issuer=", "")
	c.as("ops,runnel_operator").call(202, "POST /v1/ledger/rebuild", "")
}

func TestAuditHasEveryCallAndOutlivesItsThread(t *testing.T) {
	t.Parallel()
	c := books(t, bookkeeper("clerk"))
	admin := c.as("root,admin")
	edited := c.say("a", `refund {"order":"7","amount":90,"why":"MARKER"}`)
	rejected, cancelled := c.say("b", `refund {"order":"8","to":{"iban":"X"}}`), c.say("c", `refund {"order":"9"}`)
	c.say("d", `purge {"what":"all"}`)
	c.say("e", `MARKER {}`)
	c.say("f", `vault {"key":"k1"}`)
	c.say("g", `payout {"amount":5}`)
	const row = `calls.#.[tool,fields,approval.decision,approval.by.subject,approval.via,ran,outcome]|@reverse`
	const refused = `["purge",{"what":"all"},false,"denied"],["",false,"error"],["vault",true,"ok"],`
	c.shows("/v1/audit", row, `[["refund",{"amount":90,"order":"7"},"undecided",false,"open"],["refund",{"order":"8","to.iban":"X"},"undecided",false,"open"],`+
		`["refund",{"order":"9"},"undecided",false,"open"],`+refused+`["payout",{"amount":5},"undecided",false,"open"]]`)
	c.shows("/v1/usage/totals", "totals.0.[modelCalls,inputTokens]", "[10,100]") // Parked runs count already.
	admin.shows("/v1/audit?actor=ana&tool=vault", "calls.0.fields", `{"key":"k1"}`)

	c.decide(edited, `"verdict":"approve","input":{"order":"7","amount":40}`)
	c.decide(rejected, `"verdict":"reject","reason":"MARKER"`)
	c.call(200, "POST "+cancelled+"/cancel", "")
	c.as("bo,boss").decide("/v1/runs/"+c.call(200, "GET /v1/audit?tool=payout", "").Get("calls.0.run").Str, `"verdict":"approve"`)
	settled := `[["refund",{"amount":40,"order":"7"},"approve","ana","desk",true,"ok"],["refund",{"order":"8","to.iban":"X"},"reject","ana","desk",false,"denied"],` +
		`["refund",{"order":"9"},"undecided",false,"cancelled"],` + refused + `["payout",{"amount":5},"approve","bo","desk",true,"ok"]]`
	c.shows("/v1/audit", row, settled)
	c.shows("/v1/audit?decision=approve&tool=refund", "calls.#.[argsHash,approval.edited]", `[["`+run.ArgsHash([]byte(`{"amount":40,"order":"7"}`))+`",true]]`)

	// The same thread and start key again are another run.
	for _, thread := range strings.Fields("a b c d e f") {
		c.call(204, "DELETE /v1/threads/"+thread, "")
	}
	c.say("f", `vault {"key":"k2"}`)
	c.shows("/v1/usage/totals?by=agent,model", "totals.#.[agent,model,modelCalls,inputTokens,outputTokens]", `[["clerk","m",14,140,14]]`)
	c.shows("/v1/audit", "calls.#", "8")
	everything := func() string {
		return admin.download("/v1/audit?scope=tenant&format=jsonl") + admin.download("/v1/usage?scope=tenant&format=csv")
	}
	before := everything()
	c.as("ops,runnel_operator").call(202, "POST /v1/ledger/rebuild", "")
	admin.shows("/v1/ledger", "rebuilds", "1")
	if after := everything(); after != before || strings.Count(after, "\n") < 10 || strings.Contains(after, "MARKER") {
		t.Errorf("before the rebuild:\n%s\nafter it:\n%s", before, after)
	}
	c.as("bo,boss").shows("/v1/audit", "calls", "[]")
	c.as("other/ana,admin").shows("/v1/usage?scope=tenant", "usage", "[]")
}

func TestSubAgentsCountOnce(t *testing.T) {
	t.Parallel()
	clerk := bookkeeper("clerk")
	clerk.Delegates = []string{"junior"}
	c := books(t, clerk, bookkeeper("junior"))
	path := c.say("t", `ask_junior {"task":"refund {\"order\":\"7\"}"}`)
	c.shows(path, "waiting.#", "1")
	c.decide(path, `"verdict":"approve"`)
	c.shows("/v1/audit", "calls.#.[agent,tool,approval.by.subject,outcome]", `[["junior","refund","ana","ok"],["clerk","ask_junior","ok"]]`)
	c.shows("/v1/usage/totals?agent=junior", "totals.0.inputTokens", "20")
	c.shows("/v1/usage/totals?by=actor", "totals.#.[actor.subject,inputTokens]", `[["ana",40]]`)
}

func TestUnknownOutcomeIsListedUntilResolved(t *testing.T) {
	t.Parallel()
	c := books(t, bookkeeper("clerk"))
	admin, path := c.as("root,admin"), c.say("t", "wire {}")
	admin.shows("/v1/audit/unknown?scope=tenant", "calls.#.tool", `["wire"]`)
	c.call(204, "DELETE /v1/threads/t", "")
	resolve := "POST " + path + "/calls/" + c.call(200, "GET /v1/audit/unknown", "").Get("calls.0.call").Str + "/resolution"
	const result = `{"result":"took_effect","note":"=1+1, says the bank"}`
	c.call(403, resolve, result)
	c.as("other/root,admin").call(404, resolve, result)
	admin.call(404, "POST "+path+"/calls/none/resolution", result)
	admin.call(400, resolve, `{"result":"maybe"}`)
	admin.call(400, resolve, `{"result":"no_effect","note":"`+strings.Repeat("x", 1001)+`"}`)
	if first := admin.call(200, resolve, result).Raw; first != admin.call(200, resolve, result).Raw {
		t.Error("a repeat changed the resolution")
	}
	admin.call(409, resolve, `{"result":"no_effect"}`)

	c.as("ops,runnel_operator").call(202, "POST /v1/ledger/rebuild", "")
	admin.shows("/v1/ledger", "rebuilds", "1")
	admin.shows("/v1/audit/unknown?scope=tenant", "calls", "[]")
	c.shows("/v1/audit?outcome=unknown", "calls.#.resolution.[result,by.subject,note]", `[["took_effect","root"]]`)
	c.shows("/v1/usage/totals", "totals.0.inputTokens", "20")
	lines, err := csv.NewReader(strings.NewReader(admin.download("/v1/audit?scope=tenant&format=csv"))).ReadAll()
	if err != nil || len(lines) != 2 || lines[1][len(lines[1])-1] != "'=1+1, says the bank" {
		t.Errorf("got %q, %v", lines, err)
	}
	for _, query := range strings.Fields("from=soon from=2027-02-01&to=2027-01-01 scope=all issuer=x format=xls cursor=AAAA limit=0 outcome=fine decision=no") {
		c.call(400, "GET /v1/audit?"+query, "")
	}
	c.call(400, "GET /v1/usage/totals?by=colour", "")
	c.call(403, "GET /v1/usage?actor=bo", "")
}

func TestDefuse(t *testing.T) {
	for text, want := range map[string]string{
		"ana@shop.test": "ana@shop.test", "2027-01-31": "2027-01-31", "=A1": "'=A1", " +1": " '+1", "\t@x": "\t'@x", "a;-1": "a;'-1", "a\n=b": "a\n'=b",
	} {
		if got := defuse(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
