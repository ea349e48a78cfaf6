package signing_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	"github.com/lestrrat-go/jwx/v3/jwt"

	"github.com/runnel-dev/runnel/internal/must"
	"github.com/runnel-dev/runnel/pkg/signing"
)

// After a rotation, what the old key has signed is still good.
func ExampleParse() {
	oldKey, newKey := generatePEM(), generatePEM()
	before := must.Get(signing.Parse(oldKey))
	token := must.Get(before.Sign(must.Get(jwt.NewBuilder().Subject("ana").Build())))

	after := must.Get(signing.Parse(newKey, oldKey))
	subject, _ := must.Get(after.Verify(token)).Subject()
	fmt.Println(subject, after.Algorithm())
	// Output: ana EdDSA
}

func generatePEM() string {
	_, key, err := ed25519.GenerateKey(nil)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Get(x509.MarshalPKCS8PrivateKey(must.Get(key, err)))}))
}
