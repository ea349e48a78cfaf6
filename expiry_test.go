package runnel_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runnel-dev/runnel"
	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/issuertest"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/script"
)

const expiryConfig = `
agents: {shop: {model: held, a2a: {}}}
auth: {issuers: [{issuer: %q, audience: runnel-test}]}
`

var eventID = regexp.MustCompile(`(?m)^id: (.+)$`)

func TestAStreamEndsWithItsToken(t *testing.T) {
	idp, gate := issuertest.New(t), make(chan struct{})
	held := script.Always(script.Text("Early"), script.Wait(gate), script.Text("Late"))
	url, _ := start(t, runnel.Options{Models: map[string]model.Model{"held": held}}, process(t, fmt.Sprintf(expiryConfig, idp.URL)))
	d, fresh := &deployment{url: url}, credential{token: idp.Token(issuertest.Claims{"sub": "ana"})}
	run := d.must(t, fresh, "POST /a2a/shop/message:send", `{"configuration": {"returnImmediately": true}, `+a2aMessage("t", "hi")[1:]).Get("task.id").Str

	// outlast reads a stream to its end with a token that has a second or two of the clock skew left.
	outlast := func(send sender, r row) (got answer) {
		for heard, patience := false, bustest.Context(t); !heard && patience.Err() == nil; { // On a slow machine the token may lapse too soon.
			expires := time.Now().Unix() - 28
			got = send(t, credential{token: idp.Token(issuertest.Claims{"sub": "ana", "exp": expires})}, r, func(body string) bool {
				heard = heard || strings.Contains(body, "Early")
				return false
			})
			heard = heard || strings.HasPrefix(r.target, "/genui") && got.status == http.StatusOK // It has no text.
			if time.Now().Unix() < expires+30 {
				t.Errorf("%s ended while its token was good: %v", r.target, got)
				break
			}
		}
		return got
	}

	const turn = `{"threadId": "u", "runId": "r", "messages": [{"id": "m", "role": "user", "content": "hi"}]}`
	streams := []struct {
		row
		says, ends, cursor string
	}{
		{row: row{method: "GET", target: "/v1/runs/" + run + "/frames"}, ends: `"ended"`},
		{row: row{method: "GET", target: "/v1/threads/t/events"}, ends: `"ended"`},
		{row: row{method: "GET", target: "/genui/runs/" + run}, ends: `"completed"`},
		{row: row{method: "GET", target: "/agui/shop/runs/" + run}, says: `"code":"unauthenticated"`, ends: "RUN_FINISHED"},
		{row: row{method: "POST", target: "/agui/shop", body: turn}, says: `"code":"unauthenticated"`, ends: "RUN_FINISHED"},
	}
	var open sync.WaitGroup
	for i, s := range streams {
		open.Go(func() {
			got := outlast(d.overHTTP, s.row)
			if got.status != http.StatusOK || !strings.Contains(got.body, s.says) || strings.Contains(got.body, s.ends) {
				t.Errorf("%s: got %v", s.target, got)
			}
			if ids := eventID.FindAllStringSubmatch(got.body, -1); ids != nil {
				streams[i].cursor = "?after=" + ids[len(ids)-1][1]
			}
		})
	}
	for _, b := range bindingsOf(t, url) {
		if b.name == "gRPC 0.3" { // It reaches only a default agent.
			continue
		}
		tenant := map[string]string{"gRPC": "shop"}[b.name]
		for op, body := range map[string]string{"SubscribeToTask": fmt.Sprintf(`{"id": %q}`, run), "SendStreamingMessage": a2aMessage(b.name, "hi")} {
			open.Go(func() {
				got := outlast(b.call, row{target: op, body: fmt.Sprintf(`{"tenant": %q, %s`, tenant, body[1:])})
				if !strings.Contains(got.body, "the credential has expired") || got.status != http.StatusUnauthorized && !strings.HasSuffix(b.name, "0.3") {
					t.Errorf("%s, %s: got %v", b.name, op, got)
				}
			})
		}
	}
	open.Wait()

	close(gate)
	for _, s := range streams {
		s.target += s.cursor
		got := d.overHTTP(t, fresh, s.row, func(body string) bool { return strings.Contains(body, s.ends) })
		repeats := strings.HasPrefix(s.target, "/v1") && strings.Contains(got.body, "Early")
		if lost := !strings.HasPrefix(s.target, "/genui") && !strings.Contains(got.body, "Late"); lost || repeats || !strings.Contains(got.body, s.ends) {
			t.Errorf("%s with a new token: got %v", s.target, got)
		}
	}
}
