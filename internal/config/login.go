package config

// A Login is how a brand's users prove who they are before they consent. It has
// either OIDC or Assertion.
type Login struct {
	// Issuer signs the ID token or the assertion, and so names the accounts.
	Issuer string `yaml:"issuer,required" doc:"The iss of the ID token or the assertion."`
	// JWKSURI is found by discovery if it is empty.
	JWKSURI string `yaml:"jwks_uri" doc:"The URL of its keys. The default is found by discovery."`
	// AccountClaim holds the user's id at the brand. Empty means sub.
	AccountClaim string          `yaml:"account_claim" doc:"The claim with the user's id at the brand. The default is sub."`
	OIDC         *OIDCLogin      `yaml:"oidc" doc:"Signs users in at the brand's OpenID provider."`
	Assertion    *AssertionLogin `yaml:"assertion" doc:"Signs users in at a page that posts back a signed JWT."`
}

// An OIDCLogin is our registration with the brand's OpenID provider.
type OIDCLogin struct {
	ClientID string `yaml:"client_id,required" doc:"Runnel's client at the provider."`
	// ClientSecret is empty for a public client.
	ClientSecret string `yaml:"client_secret" doc:"Left out for a public client."`
	// Scopes are asked for besides openid.
	Scopes []string `yaml:"scopes" doc:"Asked for besides openid."`
}

// An AssertionLogin is a page of the brand's that posts back a signed JWT.
type AssertionLogin struct {
	URL string `yaml:"url,required" doc:"The brand's login page."`
}

func (l *Login) check(p *Problems, at Path) {
	checkSecureURL(p, at.To("issuer"), l.Issuer)
	checkSecureURL(p, at.To("jwks_uri"), l.JWKSURI)
	if (l.OIDC == nil) == (l.Assertion == nil) {
		p.Add(at, "needs either oidc or assertion")
	}
	if l.Assertion != nil {
		checkSecureURL(p, at.To("assertion", "url"), l.Assertion.URL)
	}
}
