// Package signing holds the keys with which a deployment signs tokens, and
// publishes their public halves.
package signing

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jwk"
	"github.com/lestrrat-go/jwx/v3/jws"
	"github.com/lestrrat-go/jwx/v3/jwt"
)

const minRSABits = 2048

// Keys are one key that signs, and the public set that verifies. They are safe
// for concurrent use.
type Keys struct {
	algorithm jwa.KeyAlgorithm
	signer    jwk.Key
	public    jwk.Set
	jwks      []byte
}

// Parse reads keys in PEM: P-256, Ed25519, or RSA of 2048 bits or more. The
// first is private and signs. The rest are only published, for a rotation, and
// may be public. A key's id is its thumbprint (RFC 7638), so every process gives
// it the same one. Errors show nothing of a key.
func Parse(pems ...string) (*Keys, error) {
	if len(pems) == 0 {
		return nil, errors.New("there is no key")
	}
	set := jwk.NewSet()
	keys := &Keys{public: set}
	for i, text := range pems {
		key, public, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("key %d %w", i+1, err)
		}
		if i == 0 {
			if private, _ := jwk.IsPrivateKey(key); !private {
				return nil, errors.New("the first key signs, so it must be private")
			}
			keys.algorithm, _ = key.Algorithm()
			keys.signer = key
		}
		id, _ := public.KeyID()
		if _, listed := set.LookupKeyID(id); listed {
			continue // Some verifiers refuse a set that has one id twice.
		}
		if err := set.AddKey(public); err != nil {
			return nil, err
		}
	}
	var err error
	keys.jwks, err = json.Marshal(set)
	return keys, err
}

func parse(text string) (key, public jwk.Key, err error) {
	// "openssl ecparam -genkey" writes the curve first, which the key names again.
	if _, after, ok := strings.Cut(text, "-----END EC PARAMETERS-----"); ok {
		text = after
	}
	key, err = jwk.ParseKey([]byte(strings.TrimSpace(text)), jwk.WithPEM(true))
	if err != nil {
		return nil, nil, errors.New(`is not a usable key in unencrypted PEM, with its line breaks; "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256" makes one`)
	}
	raw, _ := jwk.PublicRawKeyOf(key) // What has no public half fails below.
	algorithm, ok := algorithmOf(raw)
	if !ok {
		return nil, nil, fmt.Errorf("must be P-256, Ed25519, or RSA of %d bits or more", minRSABits)
	}
	if err := errors.Join(jwk.AssignKeyID(key), key.Set(jwk.AlgorithmKey, algorithm), key.Set(jwk.KeyUsageKey, jwk.ForSignature)); err != nil {
		return nil, nil, err
	}
	public, err = key.PublicKey()
	return key, public, err
}

func algorithmOf(public crypto.PublicKey) (algorithm jwa.SignatureAlgorithm, ok bool) {
	switch k := public.(type) {
	case *ecdsa.PublicKey:
		return jwa.ES256(), k.Curve == elliptic.P256()
	case *rsa.PublicKey:
		return jwa.RS256(), k.N.BitLen() >= minRSABits
	case ed25519.PublicKey:
		return jwa.EdDSA(), true
	}
	return algorithm, false
}

// Sign returns the claims as a compact JWT whose header names the key.
func (k *Keys) Sign(claims jwt.Token) (string, error) {
	signed, err := jwt.Sign(claims, jwt.WithKey(k.algorithm, k.signer))
	return string(signed), err
}

// SignBytes returns a compact JWS of exactly these bytes.
func (k *Keys) SignBytes(payload []byte) (string, error) {
	signed, err := jws.Sign(payload, jws.WithKey(k.algorithm, k.signer))
	return string(signed), err
}

// Algorithm names the algorithm of the key that signs, such as "ES256".
func (k *Keys) Algorithm() string { return k.algorithm.String() }

// Verify returns the claims of a JWT that any of the keys has signed, if it is
// in date and passes the checks.
func (k *Keys) Verify(token string, checks ...jwt.ParseOption) (jwt.Token, error) {
	return jwt.ParseString(token, append([]jwt.ParseOption{jwt.WithKeySet(k.public)}, checks...)...)
}

// ServeHTTP answers with the public keys as a JWK Set (RFC 7517).
func (k *Keys) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "max-age=300")
	_, _ = w.Write(k.jwks) // A client that has left needs no answer.
}
