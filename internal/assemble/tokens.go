package assemble

import (
	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/pkg/signing"
	"github.com/runnel-dev/runnel/pkg/tool/usertoken"
)

// Keys returns the config's signing keys. They are nil if it has none, and after a problem.
func Keys(c *config.Config, p *config.Problems) *signing.Keys {
	if c.Signing == nil {
		return nil
	}
	keys, err := signing.Parse(c.Signing.Keys...)
	if err != nil {
		p.Add(config.Path{"signing", "keys"}, "%v", err)
	}
	return keys
}

// tokenSource makes the as_user entry at the given path. It returns nil if there
// is none, and after a problem.
func tokenSource(c *config.Config, entry *config.AsUser, p *config.Problems, at config.Path) usertoken.Source {
	if entry == nil {
		return nil
	}
	if c.Signing == nil {
		p.Add(at, "needs a top-level signing section, with an issuer and keys")
	}
	keys := Keys(c, p)
	if keys == nil || c.Signing.Issuer == "" {
		return nil
	}
	source, err := usertoken.New(usertoken.Options{
		Keys: keys, Issuer: c.Signing.Issuer, Audience: entry.Audience, Scope: entry.Scope,
		Exchange: (*usertoken.Exchange)(entry.Exchange),
	})
	if err != nil {
		p.Add(at, "%v", err)
	}
	return source
}
