package auth_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/internal/auth"
	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

var (
	local = authenticator(nil)
	keyed = authenticator(&config.Auth{APIKeys: []config.APIKey{
		{Key: "k1", Actor: "ana", Tenant: "acme", Roles: []string{"support"}, Scopes: []string{"orders"}, Claims: map[string]string{"desk": "4"}},
	}}, "https://app.example")
)

func authenticator(section *config.Auth, origins ...string) *auth.Authenticator {
	a, _ := auth.New(&config.Config{Auth: section, CORS: config.CORS{Origins: origins}}) // Only an issuer can be wrong.
	return a
}

func TestKeys(t *testing.T) {
	ana := &pb.Actor{
		Principal: &pb.Principal{Tenant: "acme", Subject: "ana"},
		Roles:     []string{"support"}, Scopes: []string{"orders"}, Claims: map[string]string{"desk": "4"},
	}
	for header, want := range map[string]*pb.Actor{
		"Bearer k1": ana, "bearer  k1": ana,
		"": nil, "Bearer": nil, "Bearer ": nil, "k1": nil, "Basic k1": nil, "Bearer k": nil, "Bearer K1": nil,
	} {
		r := &http.Request{Header: http.Header{"Authorization": {header}}}
		got, _, err := keyed.Authenticate(r)
		if !proto.Equal(got, want) || refusal.Is(err, refusal.Unauthenticated) != (want == nil) {
			t.Errorf("%q: got %v, %v", header, got, err)
		}
		if got, _, err := local.Authenticate(r); err != nil || got.Principal.Subject != "local" {
			t.Errorf("%q with no auth section: got %v, %v", header, got, err)
		}
		if got, _, err := authenticator(&config.Auth{}).Authenticate(r); err == nil {
			t.Errorf("%q with an empty auth section: got %v", header, got)
		}
	}
}

func TestOnlyLoopbackListensWithoutAuth(t *testing.T) {
	for ip, allowed := range map[string]bool{"127.0.0.1": true, "::1": true, "": false, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		addr := &net.TCPAddr{IP: net.ParseIP(ip), Port: 8080}
		if err := local.CheckListen(addr); (err == nil) != allowed {
			t.Errorf("%s: got %v", addr, err)
		}
		if err := keyed.CheckListen(addr); err != nil {
			t.Errorf("%s with auth: got %v", addr, err)
		}
	}
}

func guard(a *auth.Authenticator, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	a.Guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(w, r)
	return w
}

func TestGuard(t *testing.T) {
	for _, c := range []struct {
		auth         *auth.Authenticator
		host, origin string
		status       int
		cors         bool
	}{
		{local, "127.0.0.1:8080", "", 200, false},
		{local, "[::1]:8080", "", 200, false},
		{local, "LocalHost", "http://localhost:5173", 200, true},
		{local, "localhost:8080", "https://app.localhost", 200, true},
		{local, "shop.example:8080", "", 403, false},
		{local, "127.0.0.1.shop.example", "", 403, false},
		{local, "", "", 403, false},
		{local, "localhost", "https://shop.example", 403, false},
		{local, "localhost", "http://localhost.shop.example", 403, false},
		{local, "localhost", "null", 403, false},
		{keyed, "shop.example", "https://shop.example", 200, false},
		{keyed, "shop.example", "http://127.0.0.1:5173", 200, false},
		{keyed, "shop.example", "https://app.example", 200, true},
		{keyed, "shop.example", "http://app.example", 200, false},
		{keyed, "shop.example", "https://app.example.shop.example", 200, false},
		{authenticator(nil, "https://app.example"), "localhost", "https://app.example", 200, true},
	} {
		w := guard(c.auth, &http.Request{Method: http.MethodPost, Host: c.host, Header: http.Header{"Origin": {c.origin}}})
		if cors := w.Header().Get("Access-Control-Allow-Origin") != ""; w.Code != c.status || cors != c.cors {
			t.Errorf("Host %q, Origin %q: got %d with CORS %v", c.host, c.origin, w.Code, cors)
		}
	}
}

func TestPreflightNeedsNoKey(t *testing.T) {
	w := guard(keyed, &http.Request{Method: http.MethodOptions, Host: "localhost", Header: http.Header{
		"Origin": {"https://app.example"}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {"authorization"},
	}})
	if h := w.Header(); w.Code != http.StatusNoContent || h.Get("Access-Control-Allow-Headers") != "authorization" || h.Get("Access-Control-Allow-Methods") != "POST" {
		t.Errorf("got %d %v", w.Code, h)
	}
}

func TestPreflightFromElsewhereNamesTheSetting(t *testing.T) {
	w := guard(keyed, &http.Request{Method: http.MethodOptions, Header: http.Header{"Origin": {"https://shop.example"}, "Access-Control-Request-Method": {"POST"}}})
	if h := w.Header(); w.Code != http.StatusForbidden || h.Get("Access-Control-Allow-Origin") != "" || h.Get("Vary") != "Origin" || !strings.Contains(w.Body.String(), "cors.origins") {
		t.Errorf("got %d %v %s", w.Code, h, w.Body)
	}
}
