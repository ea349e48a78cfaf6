package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAConsoleClientThatCannotWorkIsRefused(t *testing.T) {
	for given, want := range map[string]string{
		`issuer: "https://id.example", own_clients: [web], console: {client_id: web}`:                      "<nil>",
		`issuer: "https://id.example", own_clients: ["*"], console: {client_id: web}`:                      "<nil>",
		`issuer: "https://id.example", console: {client_id: web}`:                                          "must be in own_clients",
		`issuer: "https://id.example", console: {scopes: [email]}`:                                         "client_id",
		`issuer: shop, jwks_uri: "https://id.example/keys", own_clients: [web], console: {client_id: web}`: "a browser can discover",
	} {
		_, err := Parse("runnel.yaml", []byte("auth: {issuers: [{audience: runnel, "+given+"}]}"), Options{Edge: true})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", given, err, want)
		}
	}
}
