package edge

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

func TestCursor(t *testing.T) {
	for _, c := range []struct{ query, header, want string }{
		{"", "", "0"},
		{"", "7", "7"},
		{"after=0", "7", "0"},
		{"after=3", "x", "3"},
		{"after=4294967297", "", "4294967297"}, // Past the end, and not 1.
		{"after=", "7", `after must be a frame number, not ""`},
		{"after=-1", "", `after must be a frame number, not "-1"`},
		{"", "1.5", `Last-Event-ID must be a frame number, not "1.5"`},
	} {
		r := httptest.NewRequest(http.MethodGet, "/?"+c.query, nil)
		r.Header.Set("Last-Event-ID", c.header)
		after, err := cursor(r)
		got := fmt.Sprint(after)
		if refusal.Is(err, refusal.BadCursor) {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("?%s with the header %q gives %q, want %q", c.query, c.header, got, c.want)
		}
	}
}

func TestErrorsBecomeProblems(t *testing.T) {
	e := &Edge{Logger: slog.New(slog.DiscardHandler), Authenticate: func(*http.Request) (*pb.Actor, time.Time, error) { return nil, time.Time{}, nil }}
	for want, err := range map[string]error{
		"500 retry= run=":  errors.New("secret"),
		"503 retry=1 run=": fmt.Errorf("%w: secret", log.ErrUnavailable),
		"504 retry= run=r": &refusal.Error{Code: refusal.Unconfirmed, Run: "r"},
		"409 retry= run=":  errors.Join(refusal.New(refusal.Busy, "busy"), errors.New("secret")),
	} {
		w := httptest.NewRecorder()
		e.Handle(func(http.ResponseWriter, *http.Request, *pb.Actor) error { return err }).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		got := fmt.Sprintf("%d retry=%s run=%s", w.Code, w.Header().Get("Retry-After"), w.Header().Get(RunHeader))
		if got != want || w.Header().Get("Content-Type") != "application/problem+json" || strings.Contains(w.Body.String(), "secret") {
			t.Errorf("%q gives %s with %s, want %s", err, got, w.Body, want)
		}
	}
}
