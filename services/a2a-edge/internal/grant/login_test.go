package grant_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/issuertest"
	"github.com/runnel-dev/runnel/internal/must"
)

const loginFailed = "couldn’t log you in"

func TestAssertions(t *testing.T) {
	w := newWorld(t)
	code, browser, now := w.start(ana, "read").get("user_code"), w.client(nil), w.now().Unix()
	for _, changes := range []issuertest.Claims{
		{"aud": publicURL + "/a2a/bank/oauth"}, {"iss": "https://other.example"}, {"exp": now - 60}, {"exp": now + 3600},
		{"iat": nil}, {"jti": nil}, {"user_code": nil}, {"sub": nil}, {"sub": strings.Repeat("x", 256)},
	} {
		w.shows(browser.post("/callback", w.assertion(code, changes)), http.StatusBadRequest, loginFailed)
	}
	w.shows(browser.post("/callback", nil), http.StatusBadRequest, loginFailed)

	once := w.assertion(code, issuertest.Claims{"name": "<Jane>"})
	won := atOnce(4, http.StatusOK, func() answer { return w.client(nil).post("/callback", once) })
	if len(won) != 1 {
		t.Fatalf("an assertion was taken %d times", len(won))
	}
	w.shows(won[0], http.StatusOK, "&lt;Jane&gt;")

	w.idp.Rotate("ES256")
	unpublished := w.assertion(code, nil)
	w.idp.Rotate("ES256")
	w.shows(browser.post("/callback", unpublished), http.StatusBadRequest, loginFailed)
}

func TestWrongCodesAreLimited(t *testing.T) {
	w := newWorld(t)
	try := func(code string, changes issuertest.Claims) answer {
		return w.client(nil).post("/callback", w.assertion(code, changes))
	}
	code := w.start(ana, "read").get("user_code")
	w.shows(w.client(nil).get(oauthURL+"/device?user_code=<hello>"), http.StatusNotFound, `name="user_code"`)
	if a := w.client(nil).get(oauthURL + "/device?user_code=BBBB-BBBB"); a.status != http.StatusSeeOther {
		t.Errorf("before the login, a wrong code got %d", a.status)
	}
	for range 6 {
		w.shows(try(code, nil), http.StatusOK, "Allow")
	}
	if tried := atOnce(9, http.StatusNotFound, func() answer { return try("BBBB-BBBB", nil) }); len(tried) != 5 {
		t.Errorf("%d wrong codes were looked up", len(tried))
	}
	w.shows(try(code, nil), http.StatusTooManyRequests, "Too many")
	w.shows(try(code, issuertest.Claims{"sub": "joe"}), http.StatusOK, "Allow")
	w.pass(10 * time.Minute)
	w.tokens(ana, "read")
}

func TestOnlyTheLoggedInBrowserConsents(t *testing.T) {
	w := newWorld(t)
	device := w.start(ana, "read")
	earlier, earlierPage := w.logIn(device.get("verification_uri_complete"))
	browser, page := w.logIn(device.get("verification_uri_complete"))
	for _, a := range []answer{
		w.client(nil).get(page.url),
		w.client(ana).decide(page, "allow", "read"),
		earlier.decide(earlierPage, "allow", "read"),
		browser.decide(earlierPage, "allow", "read"),
		browser.do(http.MethodPost, page.url, url.Values{"decision": {"allow"}, "scope": {"read"}}),
	} {
		w.shows(a, http.StatusForbidden, "not logged in")
	}
	w.refuses(w.poll(ana, device), "authorization_pending")

	w.shows(answer{body: page.header.Get("Content-Security-Policy")}, 0, "default-src 'none'", "frame-ancestors 'none'", "form-action 'self'")
	if h := page.header; h.Get("X-Frame-Options") != "DENY" || h.Get("Cache-Control") != "no-store" {
		t.Errorf("the page's headers are %v", h)
	}
	browser.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	cookie := browser.post("/callback", w.assertion(device.get("user_code"), nil)).header.Get("Set-Cookie")
	w.shows(answer{body: cookie}, 0, "__Host-", "HttpOnly", "Secure", "SameSite=Lax")
}

func TestOIDC(t *testing.T) {
	w := newWorld(t)
	w.opts.Brand.Login = &config.Login{
		Issuer: w.idp.URL, AccountClaim: "customer",
		OIDC: &config.OIDCLogin{ClientID: "runnel", ClientSecret: "s3cret", Scopes: []string{"email"}},
	}
	w.deploy()
	var issued sync.Map // From a code, which is its PKCE challenge, to its ID token.
	w.idp.Mux.HandleFunc("POST /token", func(res http.ResponseWriter, r *http.Request) {
		code := r.PostFormValue("code")
		token, ok := issued.LoadAndDelete(code)
		if id, secret, _ := r.BasicAuth(); !ok || id != "runnel" || secret != "s3cret" ||
			code != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) || r.PostFormValue("redirect_uri") != oauthURL+"/callback" {
			http.Error(res, "no", http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(res).Encode(map[string]any{"access_token": "unused", "id_token": token})
	})
	device := w.start(ana, "read")
	// logIn returns where the provider sends the browser back to.
	logIn := func(browser *client, changes issuertest.Claims) string {
		to := must.Get(url.Parse(browser.get(device.get("verification_uri_complete")).header.Get("Location")))
		q := to.Query()
		if to.Path != "/authorize" || q.Get("scope") != "email openid" || q.Get("code_challenge_method") != "S256" || q.Get("response_type") != "code" {
			t.Fatalf("the link led to %s", to)
		}
		claims := issuertest.Claims{"aud": "runnel", "sub": "x", "customer": 4471, "email": "jane@shop.example", "nonce": q.Get("nonce")}
		maps.Copy(claims, changes)
		issued.Store(q.Get("code_challenge"), w.idp.Token(claims))
		return q.Get("redirect_uri") + "?state=" + q.Get("state") + "&code=" + q.Get("code_challenge")
	}
	browser := w.client(nil)
	for _, changes := range []issuertest.Claims{{"nonce": "other"}, {"nonce": nil}, {"aud": "other"}, {"azp": "other"}, {"customer": nil}} {
		w.shows(browser.get(logIn(browser, changes)), http.StatusBadRequest, loginFailed)
	}
	for _, suffix := range []string{"x", "&error=access_denied", "&iss=https://other.example"} {
		w.shows(browser.get(logIn(browser, nil)+suffix), http.StatusBadRequest, loginFailed)
	}

	back := logIn(browser, nil)
	logIn(browser, nil) // A second tab does not disturb the first.
	w.shows(w.client(nil).get(back), http.StatusForbidden, "not logged in")
	page := browser.get(back)
	w.shows(page, http.StatusOK, "jane@shop.example")
	w.shows(browser.get(back), http.StatusForbidden, "not logged in")
	browser.decide(page, "allow", "read")
	if got := must.Get(w.verify(ana, w.poll(ana, device))).Account.Subject; got != "4471" {
		t.Errorf("the account is %q", got)
	}

	w.opts.Brand.Login.AccountClaim = "email"
	w.deploy()
	device = w.start(ana, "read")
	w.shows(browser.get(logIn(browser, nil)), http.StatusBadRequest, loginFailed)
	w.shows(browser.get(logIn(browser, issuertest.Claims{"email_verified": true})), http.StatusOK, "Allow")

	w.idp.Down.Store(true)
	w.deploy()
	w.shows(browser.get(device.get("verification_uri_complete")), http.StatusServiceUnavailable, loginFailed)
}
