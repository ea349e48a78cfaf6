//go:build chaos && chart

package chaos

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/runnel-dev/runnel/internal/proctest"
)

func TestChartUsesAnExistingNATSOverMutualTLS(t *testing.T) {
	t.Parallel()
	s, address, monitor := newSite(t), proctest.FreeAddr(t), proctest.FreeAddr(t)
	cert, key := selfSigned(t)
	config := fmt.Sprintf("listen: %q\nhttp: %q\njetstream {store_dir: %q}\ntls {verify: true, key_file: %q, cert_file: %q, ca_file: %[5]q}",
		address, monitor, s.Dir, proctest.Write(t, s.Dir, "key.pem", key), proctest.Write(t, s.Dir, "cert.pem", cert))
	s.Process("nats", monitor, "/healthz", proctest.Binary("nats-server"), "-c", proctest.Write(t, s.Dir, "nats.conf", config)).Up()

	secret := object{Kind: "Secret", Data: map[string]string{}}
	secret.Metadata.Name = "bus"
	for name, value := range map[string]string{"ca.crt": cert, "runner.crt": cert, "runner.key": key, "genui.crt": cert, "genui.key": key} {
		secret.Data[name] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	all := rendered(t, leastConfig+"models: {m: {provider: demo}}\nagents: {a: {model: m}}",
		fmt.Sprintf("{env: {KEY: any}, nats: {url: 'tls://%s', auth: certificate, secret: bus, caSecret: bus}}", address))
	k := &kubelet{s, append(all, secret), map[string]string{}}
	for _, service := range []string{"runner", "genui"} {
		k.pod("Deployment", "runnel-"+service, 0, proctest.Binary("runnel")).Up() // It is ready only once it has opened the log.
	}
}

// selfSigned returns a certificate for loopback, and its key.
func selfSigned(t *testing.T) (cert, key string) {
	public, private, _ := ed25519.GenerateKey(nil) // The default source cannot fail.
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}
