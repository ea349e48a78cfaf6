package config_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/runnel-dev/runnel/internal/config"
)

func TestRefusedLogins(t *testing.T) {
	example, err := os.ReadFile("../../examples/pact/runnel.yaml")
	if err != nil {
		t.Fatal(err)
	}
	before, _, _ := strings.Cut(string(example), "      login:")
	for login, want := range map[string]string{
		"":                                     "scopes: needs a login",
		"login: {issuer: 'https://a.example'}": "login: needs either oidc or assertion",
		"login: {issuer: 'https://a.example', oidc: {client_id: c}, assertion: {url: 'https://a.example'}}": "login: needs either oidc or assertion",
		"login: {issuer: 'http://a.example', oidc: {client_id: c}}":                                         "login.issuer: must be an https URL",
		"login: {issuer: 'https://a.example', assertion: {url: 'javascript:go()'}}":                         "assertion.url: must be an https URL",
	} {
		_, err := config.Parse("f", []byte(before+"      "+login), config.Options{Edge: true, A2A: true, Getenv: func(name string) string {
			return map[string]string{"PACT_KEY": "key"}[name]
		}})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %q: got %v, want %q", login, err, want)
		}
	}
}
