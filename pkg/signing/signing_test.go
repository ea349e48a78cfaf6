package signing_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lestrrat-go/jwx/v3/jwk"
	"github.com/lestrrat-go/jwx/v3/jwt"

	"github.com/runnel-dev/runnel/internal/must"
	"github.com/runnel-dev/runnel/pkg/signing"
)

func private(key any) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(key))}))
}

func public(key any) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must.Get(x509.MarshalPKIXPublicKey(key))}))
}

func TestTokensOutliveARotation(t *testing.T) {
	ec := must.Get(ecdsa.GenerateKey(elliptic.P256(), nil))
	_, ed, _ := ed25519.GenerateKey(nil)
	all := []string{private(must.Get(rsa.GenerateKey(nil, 2048))), strings.ReplaceAll(private(ed), "\n", "\r\n"), private(ec)}

	res := httptest.NewRecorder()
	must.Get(signing.Parse(all[0], all[1], public(ec.Public()), all[0])).ServeHTTP(res, nil)
	set := must.Get(jwk.Parse(res.Body.Bytes()))
	if set.Len() != 3 || strings.Contains(res.Body.String(), `"d"`) {
		t.Fatalf("published %s", res.Body)
	}
	for i, key := range all {
		if _, err := jwt.ParseString(must.Get(must.Get(signing.Parse(key)).Sign(jwt.New())), jwt.WithKeySet(set)); err != nil {
			t.Errorf("key %d: %v", i, err)
		}
	}
}

func TestKeyAfterItsCurve(t *testing.T) {
	der := must.Get(x509.MarshalECPrivateKey(must.Get(ecdsa.GenerateKey(elliptic.P256(), nil))))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
	if _, err := signing.Parse("-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n" + key); err != nil {
		t.Error(err)
	}
}

func TestRefusedKeys(t *testing.T) {
	for want, key := range map[string]string{
		"unencrypted PEM": "SECRET",
		"must be private": public(must.Get(ecdsa.GenerateKey(elliptic.P256(), nil)).Public()),
		"must be P-256":   private(must.Get(ecdsa.GenerateKey(elliptic.P384(), nil))),
	} {
		if _, err := signing.Parse(key); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
