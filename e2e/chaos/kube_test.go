//go:build chaos && chart

package chaos

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/proctest"
)

const (
	chart     = "../../deploy/helm/runnel"
	namespace = "agents"
)

// A kube is a real API server. It has no controllers and no nodes, so no pod runs by itself.
type kube struct {
	*site
	kubeconfig string
}

const kubeconfig = `
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: apiserver.crt}}]
users: [{name: test, user: {token: %s}}]
`

// startKube returns once it has a namespace that warns of any pod below the "restricted" standard.
func (s *site) startKube() *kube {
	store, api, token := proctest.FreeAddr(s.t), proctest.FreeAddr(s.t), rand.Text()
	s.Process("etcd", store, "/health", "etcd", "--data-dir", filepath.Join(s.Dir, "etcd"),
		"--listen-client-urls", "http://"+store, "--advertise-client-urls", "http://"+store, "--listen-peer-urls", "http://"+proctest.FreeAddr(s.t)).Up()

	host, port, _ := net.SplitHostPort(api)
	key := filepath.Join(s.Dir, "apiserver.key") // The server makes it before it reads it.
	server := s.Process("kube-apiserver", api, "", "kube-apiserver", "--etcd-servers", "http://"+store,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--cert-dir", s.Dir, "--token-auth-file", proctest.Write(s.t, s.Dir, "tokens.csv", token+",admin,1,system:masters"), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://"+api, "--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--service-cluster-ip-range", "10.0.0.0/24")
	server.Start()

	k := &kube{s, proctest.Write(s.t, s.Dir, "kubeconfig", fmt.Sprintf(kubeconfig, namespace, api, token))}
	bustest.Eventually(s.t, "the API server is ready", func() bool {
		server.MustLive()
		time.Sleep(250 * time.Millisecond)
		_, err := tool(k.kubeconfig, "", "kubectl", "get", "--raw", "/readyz")
		return err == nil
	})
	k.run("", "kubectl", "create", "namespace", namespace)
	k.run("", "kubectl", "label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
	return k
}

// tool runs a program that knows of no cluster but the kubeconfig's. Its error holds what it said.
func tool(kubeconfig, input string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + filepath.Dir(kubeconfig), "PATH=" + os.Getenv("PATH")}
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", args[0], args[1], err, out, &stderr)
	}
	return string(out), nil
}

func (k *kube) run(input string, args ...string) string {
	k.t.Helper()
	out, err := tool(k.kubeconfig, input, args...)
	if err != nil {
		k.t.Fatal(err)
	}
	return out
}

// helm runs a helm command on the chart, with a config and further values.
func helm(t *testing.T, kubeconfig, config, values string, command ...string) (string, error) {
	return tool(kubeconfig, values, append(append([]string{"helm"}, command...), chart, "--namespace", namespace, "--values", "-",
		"--set-file", "config="+proctest.Write(t, t.TempDir(), "runnel.yaml", config), "--set", "image.repository=runnel,image.tag=test")...)
}

// install installs or upgrades the release, and returns what the API server then holds.
func (k *kube) install(config, values string) objects {
	if _, err := helm(k.t, k.kubeconfig, config, values, "upgrade", "--install", "runnel"); err != nil {
		k.t.Fatal(err)
	}
	var list struct{ Items objects }
	out := k.run("", "kubectl", "get", "deployments,statefulsets,services,ingresses,configmaps,secrets", "--output", "json")
	if err := json.Unmarshal([]byte(out), &list); err != nil {
		k.t.Fatal(err)
	}
	return list.Items
}
