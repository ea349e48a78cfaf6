package auth

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/pkg/refusal"
)

// CheckListen refuses an address at which strangers would be the local actor.
func (a *Authenticator) CheckListen(addr *net.TCPAddr) error {
	if a.local != nil && !addr.IP.IsLoopback() {
		return fmt.Errorf("will not listen on %s: without an auth section in the config, only a loopback address such as 127.0.0.1:%d is allowed", addr, addr.Port)
	}
	return nil
}

// Guard lets pages from the listed origins call across origins. Without an auth
// section it lets in pages from this machine too, such as a development
// server's, and refuses any other Origin or Host, which is how a page from
// elsewhere would reach a loopback port.
func (a *Authenticator) Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h, origin := w.Header(), r.Header.Get("Origin")
		h.Add("Vary", "Origin")
		allowed := origin != "" && (slices.Contains(a.origins, origin) || a.local != nil && isLoopbackOrigin(origin))
		preflight := r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
		switch {
		case a.local != nil && !isLoopback(&url.URL{Host: r.Host}):
			edge.WriteProblem(w, refusal.New(refusal.Forbidden, "Host %.100q is not this machine: without an auth section in the config, only local callers are served", r.Host))
		case !allowed && (preflight || a.local != nil && origin != ""):
			edge.WriteProblem(w, refusal.New(refusal.Forbidden, "Origin %.100q is not in the config's cors.origins", origin))
		case preflight:
			h.Add("Vary", "Access-Control-Request-Method, Access-Control-Request-Headers")
			h.Set("Access-Control-Allow-Origin", origin)
			h.Set("Access-Control-Allow-Methods", r.Header.Get("Access-Control-Request-Method"))
			h["Access-Control-Allow-Headers"] = r.Header.Values("Access-Control-Request-Headers")
			h.Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
		case allowed:
			h.Set("Access-Control-Allow-Origin", origin)
			h.Set("Access-Control-Expose-Headers", "*")
			fallthrough
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopbackOrigin(origin string) bool {
	u, err := url.Parse(origin)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && isLoopback(u)
}

// isLoopback goes by the name alone: what DNS says about it is a stranger's to choose.
func isLoopback(u *url.URL) bool {
	host := strings.ToLower(u.Hostname())
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host).IsLoopback()
}
