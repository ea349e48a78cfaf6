package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/outbound"
	"github.com/runnel-dev/runnel/internal/retry"
	"github.com/runnel-dev/runnel/pkg/run"
	"github.com/runnel-dev/runnel/pkg/subscriber"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const secret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE="

func TestConfig(t *testing.T) {
	const good = "url: 'http://127.0.0.1/hush', secrets: [" + secret + "]"
	for section, want := range map[string]string{
		"":                                              "",
		"a: {" + good + ", tenants: ['']}":              "",
		"A_b: {" + good + "}":                           "lower-case letters",
		"a: {" + good + ", events: [run.end]}":          `did you mean "run.ended"`,
		"a: {" + good + ", events: []}":                 "events: cannot be empty",
		"a: {" + good + ", agents: [shap]}":             `did you mean "shop"`,
		"a: {url: 'http://127.0.0.1'}":                  "secrets: is required",
		"a: {url: hush, secrets: [" + secret + "]}":     "the URL must have the form",
		"a: {url: 'http://127.0.0.1', secrets: [hush]}": "secrets[0]: must be 24 to 64 random bytes",
	} {
		var got []*subscriber.Subscriber
		_, err := config.Parse("f", []byte("agents: {shop: {model: m}}\nwebhooks: {"+section+"}"), config.Options{
			Runner: true, Check: func(c *config.Config, p *config.Problems) { got = Subscribers(c, p) },
		})
		if text := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(text, want) || strings.Contains(text, "hush") {
			t.Errorf("%s: got %v, want %q", section, err, want)
		}
		if (len(got) == 0) != (section == "") {
			t.Errorf("%s: got %d subscribers", section, len(got))
		}
	}
}

func TestOnlyACallThatStillWaitsIsTold(t *testing.T) {
	ask := func(input string) *pb.Frame {
		return &pb.Frame{Kind: &pb.Frame_ApprovalRequested{ApprovalRequested: &pb.ApprovalRequested{Call: "c", Tool: "refund", Input: input}}}
	}
	told := func(frames ...*pb.Frame) *event {
		all := append([]*pb.Frame{{Kind: &pb.Frame_Started{Started: &pb.Started{Spec: &pb.Spec{Proposal: &pb.Call{Id: "c", Tool: "refund"}}}}}}, frames...)
		for i, f := range all {
			f.Seq = uint32(i + 1)
		}
		s, err := run.Fold("r", all)
		if err != nil {
			t.Fatal(err)
		}
		return eventOf(s, frames[0])
	}
	if e := told(ask(`{"a":1}`)); e == nil || string(e.Data.Input) != `{"a":1}` {
		t.Errorf("a waiting call gave %+v", e)
	}
	if e := told(ask(`{"a":"` + strings.Repeat("x", maxInput) + `"}`)); e == nil || e.Data.Input != nil {
		t.Error("a call with long arguments must be told without them")
	}
	for _, next := range []*pb.Frame{
		{Kind: &pb.Frame_Decided{Decided: &pb.Decided{Decisions: []*pb.Decision{{Call: "c", Verdict: pb.Decision_APPROVE}}}}},
		{Kind: &pb.Frame_CancelRequested{CancelRequested: &pb.CancelRequested{}}},
	} {
		if e := told(ask("{}"), next); e != nil {
			t.Errorf("after %v, got %+v", next, e)
		}
	}
}

func TestFailuresKeepTheURLSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hush/cut" {
			panic(http.ErrAbortHandler)
		} else if r.URL.Path != "/" {
			http.Redirect(w, r, "/?hush", http.StatusTemporaryRedirect)
		}
	}))
	defer server.Close()
	for path, want := range map[string]string{"/hush/cut": "did not answer", "/hush/moved": "answered 307"} {
		target, err := outbound.Parse(server.URL+path+"?hush", nil)
		if err != nil {
			t.Fatal(err)
		}
		err = (&endpoint{target: target, client: outbound.Client(outbound.Transport())}).send(t.Context(), "msg_1", nil)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hush") || errors.Is(err, subscriber.ErrPoison) {
			t.Errorf("%s: got %v, want %q and a retry", path, err, want)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", r.Header.Get("Ask"))
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	date := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }
	for value, want := range map[string]time.Duration{
		"600": 10 * time.Minute, date(20 * time.Minute): 20 * time.Minute, "86400": time.Hour, "99999999999999999999": time.Hour,
		"": 0, "-5": 0, "soon": 0, date(-time.Hour): 0,
	} {
		target, err := outbound.Parse(server.URL, map[string]string{"Ask": value})
		if err != nil {
			t.Fatal(err)
		}
		err = (&endpoint{target: target, client: server.Client()}).send(t.Context(), "msg_1", nil)
		if got := retry.Asked(err); err == nil || got.Round(time.Minute) != want {
			t.Errorf("%q: got %v and a wait of %v, want %v", value, err, got, want)
		}
	}
}
