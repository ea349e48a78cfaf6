package aguiedge

import (
	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/services/agui-edge/internal/console"
)

// RegisterConsole adds the web console to mux, with the ways to sign in that
// auth has. It is nil where nobody signs in.
func RegisterConsole(mux edge.Mux, e *edge.Edge, auth *config.Auth) {
	var o console.Options
	if auth != nil {
		for _, i := range auth.Issuers {
			if c := i.Console; c != nil {
				o.Issuers = append(o.Issuers, console.Issuer{Issuer: i.Issuer, ClientID: c.ClientID, Scopes: c.Scopes, Params: c.Params})
			}
		}
		o.Keys = len(auth.APIKeys) > 0 || len(o.Issuers) == 0
	}
	console.Register(mux, e, o)
}
