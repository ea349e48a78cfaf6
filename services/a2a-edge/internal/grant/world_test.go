package grant_test

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/internal/issuertest"
	"github.com/runnel-dev/runnel/internal/must"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	"github.com/runnel-dev/runnel/pkg/signing"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/a2a-edge/internal/grant"
)

// Nothing dials these names: a world hands requests to its replicas in memory.
const (
	publicURL = "https://agents.example"
	brandURL  = publicURL + "/a2a/shop"
	oauthURL  = brandURL + "/oauth"
	loginURL  = "https://shop.example/login"

	deviceGrant = "urn:ietf:params:oauth:grant-type:device_code"
)

var (
	ana      = &pb.Principal{Issuer: "https://pa.example/v1", Subject: "u1"}
	bob      = &pb.Principal{Issuer: ana.Issuer, Subject: "u2"}
	stranger = &pb.Principal{Issuer: "https://other.example", Subject: ana.Subject}
)

func pemOf(key any) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(key))}))
}

func newKey() string { return pemOf(must.Get(ecdsa.GenerateKey(elliptic.P256(), nil))) }

// A world is a brand on two replicas, which take turns request by request.
type world struct {
	t       *testing.T
	idp     *issuertest.Issuer
	key     string
	opts    grant.Options
	logs    [2]*log.Log
	servers [2]*grant.Server
	muxes   [2]*http.ServeMux
	turn    atomic.Uint32
	ahead   atomic.Int64 // How far the clock is set forward.
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	bus := bustest.Server(t)
	w := &world{t: t, idp: issuertest.New(t), key: newKey(), logs: [2]*log.Log{bustest.Log(t, bus), bustest.Log(t, bus)}}
	w.opts = grant.Options{
		Keys: must.Get(signing.Parse(w.key)), PublicURL: publicURL + "/", Agent: "shop", Now: w.now,
		Brand: config.Brand{
			Name: "Shop & Co", Tenant: "acme",
			Scopes: map[string]string{"read": "See your <b>orders</b>", "refund": "Refund an order", "close": "Close your account"},
			Login:  &config.Login{Issuer: w.idp.URL, Assertion: &config.AssertionLogin{URL: loginURL + "?lang=en"}},
		},
		Authenticate: func(r *http.Request) (*pb.Principal, error) {
			issuer, subject, ok := strings.Cut(r.Header.Get("Authorization"), " ")
			if !ok {
				return nil, refusal.New(refusal.Unauthenticated, "no JWT")
			}
			return &pb.Principal{Issuer: issuer, Subject: subject}, nil
		},
		Edge: &edge.Edge{Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Authenticate: func(r *http.Request) (*pb.Actor, time.Time, error) {
			q := r.URL.Query()
			return &pb.Actor{Principal: &pb.Principal{Tenant: q.Get("tenant"), Issuer: q.Get("issuer"), Subject: q.Get("subject")}, Roles: q["role"]}, time.Time{}, nil
		}},
	}
	w.deploy()
	return w
}

// deploy replaces the replicas with ones that have the current options.
func (w *world) deploy() {
	for i, l := range w.logs {
		w.opts.Log = l
		w.servers[i], w.muxes[i] = must.Get(grant.New(w.opts)), http.NewServeMux()
		w.servers[i].Register(w.muxes[i])
	}
}

func (w *world) now() time.Time        { return time.Now().Add(time.Duration(w.ahead.Load())) }
func (w *world) pass(d time.Duration)  { w.ahead.Add(int64(d)) }
func (w *world) server() *grant.Server { return w.servers[w.turn.Add(1)%2] }

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	res, r := httptest.NewRecorder(), r.Clone(r.Context())
	r.Body = cmp.Or[io.ReadCloser](r.Body, http.NoBody)
	w.muxes[w.turn.Add(1)%2].ServeHTTP(res, r)
	response := res.Result()
	response.Request = r
	return response, nil
}

// An answer is a response, with its body also as JSON if it is that.
type answer struct {
	status int
	header http.Header
	url    string
	body   string
	json   map[string]any
}

func (a answer) get(name string) string {
	text, _ := a.json[name].(string)
	return text
}

// A client is a browser or a personal agent. It stops at a redirect that leaves us.
type client struct {
	w    *world
	http *http.Client
	as   *pb.Principal
}

func (w *world) client(as *pb.Principal) *client {
	return &client{w, &http.Client{Transport: w, Jar: must.Get(cookiejar.New(nil)), CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if !strings.HasPrefix(r.URL.String(), publicURL) {
			return http.ErrUseLastResponse
		}
		return nil
	}}, as}
}

func (c *client) do(method, address string, form url.Values) answer {
	r := must.Get(http.NewRequestWithContext(c.w.t.Context(), method, address, strings.NewReader(form.Encode())))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.as != nil {
		r.Header.Set("Authorization", c.as.Issuer+" "+c.as.Subject)
	}
	res, err := c.http.Do(r)
	if err != nil {
		panic(err)
	}
	defer res.Body.Close()
	a := answer{status: res.StatusCode, header: res.Header, url: res.Request.URL.String(), body: string(must.Get(io.ReadAll(res.Body)))}
	_ = json.Unmarshal([]byte(a.body), &a.json) // A page is not JSON.
	return a
}

func (c *client) get(address string) answer { return c.do(http.MethodGet, address, nil) }

func (c *client) post(path string, form url.Values) answer {
	return c.do(http.MethodPost, oauthURL+path, form)
}

func (w *world) start(as *pb.Principal, scope string) answer {
	return w.client(as).post("/device_authorization", url.Values{"client_id": {as.Issuer}, "scope": {scope}})
}

func (w *world) poll(as *pb.Principal, device answer) answer {
	return w.client(as).post("/token", url.Values{"grant_type": {deviceGrant}, "device_code": {device.get("device_code")}})
}

func (w *world) refresh(as *pb.Principal, tokens answer, scope ...string) answer {
	return w.client(as).post("/token", url.Values{"grant_type": {"refresh_token"}, "refresh_token": {tokens.get("refresh_token")}, "scope": scope})
}

func (w *world) verify(as *pb.Principal, tokens answer) (*grant.Grant, error) {
	return w.server().Verify(w.t.Context(), tokens.get("access_token"), as)
}

// assertion is the brand's word that jane has logged in for the code, unless changes say otherwise.
func (w *world) assertion(code string, changes issuertest.Claims) url.Values {
	now := w.now().Unix()
	claims := issuertest.Claims{"aud": oauthURL, "sub": "jane", "user_code": code, "jti": rand.Text(), "iat": now, "exp": now + 60}
	maps.Copy(claims, changes)
	return url.Values{"assertion": {w.idp.Token(claims)}}
}

// logIn follows a link in a new browser, as far as the consent page.
func (w *world) logIn(link string) (*client, answer) {
	w.t.Helper()
	browser := w.client(nil)
	login := must.Get(url.Parse(browser.get(link).header.Get("Location")))
	query := login.Query()
	if !strings.HasPrefix(login.String(), loginURL) || query.Get("lang") != "en" {
		w.t.Fatalf("the link led to %s", login)
	}
	return browser, browser.do(http.MethodPost, query.Get("return_to"), w.assertion(query.Get("user_code"), nil))
}

var tokenField = regexp.MustCompile(`name="token" value="(\w+)"`)

func (c *client) decide(page answer, decision string, scopes ...string) answer {
	c.w.t.Helper()
	token := tokenField.FindStringSubmatch(page.body)
	if token == nil {
		c.w.t.Fatalf("no consent form in %d %s", page.status, page.body)
	}
	return c.do(http.MethodPost, page.url, url.Values{"token": {token[1]}, "decision": {decision}, "scope": scopes})
}

// approve has jane tick the scopes at the link.
func (w *world) approve(link string, scopes ...string) {
	w.t.Helper()
	browser, page := w.logIn(link)
	w.shows(browser.decide(page, "allow", scopes...), http.StatusOK, "You’re connected")
}

// tokens goes through the whole flow.
func (w *world) tokens(as *pb.Principal, scopes ...string) answer {
	w.t.Helper()
	device := w.start(as, strings.Join(scopes, " "))
	w.approve(device.get("verification_uri_complete"), scopes...)
	return w.grants(w.poll(as, device), strings.Join(scopes, " "))
}

func (w *world) shows(a answer, status int, texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if a.status != status || !strings.Contains(a.body, text) {
			w.t.Errorf("want %d with %q, got %d %s", status, text, a.status, a.body[max(0, strings.Index(a.body, "<main")):])
		}
	}
}

func (w *world) refuses(a answer, code string) {
	w.t.Helper()
	w.shows(a, http.StatusBadRequest, `"error":"`+code+`"`)
}

func (w *world) grants(a answer, scope string) answer {
	w.t.Helper()
	if a.status != http.StatusOK || a.get("scope") != scope {
		w.t.Fatalf("want tokens for %q, got %d %s", scope, a.status, a.body)
	}
	return a
}

// works checks whether the delegation token is good.
func (w *world) works(want bool, as *pb.Principal, tokens answer) {
	w.t.Helper()
	if _, err := w.verify(as, tokens); want && err != nil || !want && !refusal.Is(err, refusal.Unauthenticated) {
		w.t.Errorf("the token should work: %v, but the error is %v", want, err)
	}
}
