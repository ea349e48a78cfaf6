package grant

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/issuer"
	"github.com/runnel-dev/runnel/internal/outbound"
)

const (
	maxAssertionLife = 5 * time.Minute
	maxAccount       = 255 // OpenID Connect's limit on sub.
	exchangeTimeout  = 10 * time.Second
)

// A login is the brand's own way of knowing its users.
type login struct {
	*config.Login
	tokens   *issuer.Issuer
	callback string
	page     *url.URL     // With Assertion.
	client   *http.Client // With OIDC.
}

func newLogin(c *config.Login, server string, now func() time.Time) (l *login, err error) {
	l = &login{Login: c, callback: server + "/callback"}
	audience := server
	if c.OIDC != nil {
		audience, l.client = c.OIDC.ClientID, outbound.Client(outbound.Transport())
	} else if l.page, err = url.Parse(c.Assertion.URL); err != nil {
		return nil, err
	}
	l.tokens, err = issuer.New(issuer.Options{Issuer: c.Issuer, JWKSURL: c.JWKSURI, Audiences: []string{audience}, Now: now})
	return l, err
}

// enter asks for a user code, and sends a browser that has one to the login.
// It looks nothing up: only a known account may learn whether a code exists.
func (s *Server) enter(w http.ResponseWriter, r *http.Request) error {
	typed := r.URL.Query().Get("user_code")
	code := parseCode(typed)
	switch {
	case typed == "":
		s.render(w, http.StatusOK, view{Page: "code", Title: "Connect your assistant", Text: "Enter the code that your assistant shows you."})
	case code == "":
		return errCode
	case s.login.OIDC != nil:
		return s.beginOIDC(w, r, code)
	default:
		page := *s.login.page
		query := page.Query()
		query.Set("return_to", s.login.callback)
		query.Set("user_code", code)
		page.RawQuery = query.Encode()
		http.Redirect(w, r, page.String(), http.StatusSeeOther)
	}
	return nil
}

// finishAssertion takes the JWT in which the brand says who has logged in for
// which user code.
func (s *Server) finishAssertion(w http.ResponseWriter, r *http.Request) error {
	token, err := s.login.tokens.Verify(r.Context(), r.PostFormValue("assertion"))
	if err != nil {
		return loginFailed(err)
	}
	id, code := claim(token, "jti"), parseCode(claim(token, "user_code"))
	if id == "" || code == "" || token.Expires.Sub(token.IssuedAt) > maxAssertionLife {
		return loginFailed(errors.New("an assertion needs jti, user_code, and an exp within five minutes of iat"))
	}
	if err := s.count(r.Context(), s.assertionKey(id), 1, 1, loginFailed(errors.New("the assertion has been used"))); err != nil {
		return err
	}
	return s.admit(w, r, token, code)
}

// beginOIDC stores nothing. The browser holds the login's secrets, in a cookie
// named after its state, so no other browser can finish it.
func (s *Server) beginOIDC(w http.ResponseWriter, r *http.Request, code string) error {
	client, err := s.login.oauth(r.Context())
	if err != nil {
		return loginFailed(err)
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	s.setCookie(w, "login-"+state, code+"."+nonce+"."+verifier, requestLife)
	http.Redirect(w, r, client.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("nonce", nonce)), http.StatusSeeOther)
	return nil
}

func (s *Server) finishOIDC(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	name := "login-" + query.Get("state")
	held := strings.Split(s.cookie(r, name), ".")
	if len(held) != 3 {
		return errSession
	}
	code, nonce, verifier := held[0], held[1], held[2]
	s.setCookie(w, name, "", -time.Second)
	if query.Has("error") {
		return loginFailed(fmt.Errorf("the provider answered %.64q", query.Get("error")))
	}
	if query.Has("iss") && query.Get("iss") != s.login.Issuer { // RFC 9207.
		return loginFailed(errors.New("the answer is from another provider"))
	}
	token, err := s.login.exchange(r.Context(), query.Get("code"), verifier)
	if err != nil {
		return loginFailed(err)
	}
	if party := claim(token, "azp"); claim(token, "nonce") != nonce || party != "" && party != s.login.OIDC.ClientID {
		return loginFailed(errors.New("the ID token's nonce or azp is not this login's"))
	}
	return s.admit(w, r, token, parseCode(code))
}

func (l *login) oauth(ctx context.Context) (*oauth2.Config, error) {
	m, err := l.tokens.Metadata(ctx)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(issuer.CheckURL(m.AuthorizationEndpoint), issuer.CheckURL(m.TokenEndpoint)); err != nil {
		return nil, fmt.Errorf("an endpoint of the provider's %w", err)
	}
	style := oauth2.AuthStyleInHeader
	if l.OIDC.ClientSecret == "" || len(m.TokenAuthMethods) > 0 && !slices.Contains(m.TokenAuthMethods, "client_secret_basic") {
		style = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: l.OIDC.ClientID, ClientSecret: l.OIDC.ClientSecret, RedirectURL: l.callback,
		Scopes:   scopeSet(append([]string{"openid"}, l.OIDC.Scopes...)),
		Endpoint: oauth2.Endpoint{AuthURL: m.AuthorizationEndpoint, TokenURL: m.TokenEndpoint, AuthStyle: style},
	}, nil
}

// exchange returns the ID token of an authorization code.
func (l *login) exchange(ctx context.Context, code, verifier string) (*issuer.Token, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, l.client), exchangeTimeout)
	defer cancel()
	client, err := l.oauth(ctx)
	if err != nil {
		return nil, err
	}
	tokens, err := client.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Its own text has the whole body, which may echo the client's secret.
		return nil, fmt.Errorf("the token endpoint answered %d %.64q", refused.Response.StatusCode, refused.ErrorCode)
	} else if err != nil {
		return nil, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	return l.tokens.Verify(ctx, raw)
}

// user returns the account that a token is about, and what to call it on a page.
func (l *login) user(token *issuer.Token) (account, name string, err error) {
	field := cmp.Or(l.AccountClaim, "sub")
	if account = claim(token, field); account == "" || len(account) > maxAccount {
		return "", "", fmt.Errorf("the claim %q must be an account's id, of 1 to %d bytes", field, maxAccount)
	}
	if field == "email" && token.Claims["email_verified"] != true {
		return "", "", errors.New("an email address is an account's id only with email_verified")
	}
	return account, fmt.Sprintf("%.100s", cmp.Or(claim(token, "email"), claim(token, "name"), account)), nil
}

// claim returns a claim that is a string or a number, or else "".
func claim(token *issuer.Token, name string) string {
	switch v := token.Claims[name].(type) {
	case string:
		return v
	case json.Number:
		return v.String()
	}
	return ""
}
