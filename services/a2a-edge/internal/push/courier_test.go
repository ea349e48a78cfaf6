package push

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/runnel-dev/runnel/internal/bustest"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

func TestGivesUpWithoutNamingSecrets(t *testing.T) {
	// It answers with something that is not HTTP, which the client's error quotes.
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, r.URL.String()+r.Header.Get(tokenHeader)+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")+"\r\n\r\n")
			_ = conn.Close()
		}
	}))
	defer webhook.Close()
	var logged strings.Builder
	c := &Courier{
		Configs: Configs{bustest.Log(t, bustest.Server(t))}, Client: webhook.Client(), Logger: slog.New(slog.NewTextHandler(&logged, nil)),
		Task: func(context.Context, *pb.Principal, *pb.Webhook) (*a2a.Task, bool, error) {
			return &a2a.Task{}, true, nil
		},
	}
	task := &pb.Header{Thread: "t", Run: "r"}
	w := &pb.Webhook{Id: "w", Url: webhook.URL + "/secret1?k=secret2", Token: "secret3", Scheme: "Bearer", Credentials: "secret4", Failures: maxFailures - 1}
	if err := c.Put(t.Context(), task, w); err != nil {
		t.Fatal(err)
	}
	if err := c.attempt(t.Context(), task, "r", "w"); err != nil {
		t.Fatal(err)
	}
	if left, err := c.Of(t.Context(), task); err != nil || len(left) > 0 {
		t.Errorf("%v is left: %v", left, err)
	}
	if text := logged.String(); !strings.Contains(text, "given up") || !strings.Contains(text, "[redacted]") || strings.Contains(text, "secret") {
		t.Errorf("the log says %s", text)
	}
}

func TestWaitsAsLongAsAWebhookAsks(t *testing.T) {
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer webhook.Close()
	c := &Courier{
		Configs: Configs{bustest.Log(t, bustest.Server(t))}, Client: webhook.Client(), Logger: slog.New(slog.DiscardHandler),
		Task: func(context.Context, *pb.Principal, *pb.Webhook) (*a2a.Task, bool, error) {
			return &a2a.Task{}, true, nil
		},
	}
	task := &pb.Header{Thread: "t", Run: "r"}
	if err := errors.Join(c.Put(t.Context(), task, &pb.Webhook{Id: "w", Url: webhook.URL}), c.attempt(t.Context(), task, "r", "w")); err != nil {
		t.Fatal(err)
	}
	left, err := c.Of(t.Context(), task)
	if err != nil || len(left) != 1 || time.Until(left[0].Due.AsTime()).Round(time.Minute) != 10*time.Minute {
		t.Errorf("%v is left: %v", left, err)
	}
}

func TestAHostUsesUpOnlyItsOwnSlots(t *testing.T) {
	var s slots
	ana, bob := &pb.Principal{Subject: "ana"}, &pb.Principal{Subject: "bob"}
	var release func()
	for range maxPerHost {
		release, _ = s.take(ana, "https://dead.test/a")
	}
	has := func(owner *pb.Principal, url string) bool { _, ok := s.take(owner, url); return ok }
	if has(ana, "https://dead.test/b") || !has(ana, "https://live.test") || !has(bob, "https://dead.test") {
		t.Errorf("the slots in use are %v", s.used)
	}
	if release(); !has(ana, "https://dead.test/b") {
		t.Error("a released slot cannot be taken")
	}
}
