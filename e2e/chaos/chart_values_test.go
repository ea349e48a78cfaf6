//go:build chaos && chart

package chaos

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	settings "github.com/runnel-dev/runnel/internal/config"
)

const leastConfig = `
auth: {api_keys: [{key: "${KEY}", actor: ana}]}
public_url: https://agents.example
`

// render runs "helm template", which asks no cluster.
func render(t *testing.T, config, values string, flags ...string) (string, error) {
	return helm(t, filepath.Join(t.TempDir(), "none"), config, values, append([]string{"template", "runnel"}, flags...)...)
}

func rendered(t *testing.T, config, values string, flags ...string) (all objects) {
	text, err := render(t, config, values, flags...)
	if err != nil {
		t.Fatal(err)
	}
	for document := range strings.SplitSeq(text, "\n---\n") {
		var tree any
		var o object
		if err := yaml.Unmarshal([]byte(document), &tree); err != nil {
			t.Fatal(err)
		}
		if data, _ := json.Marshal(tree); json.Unmarshal(data, &o) != nil {
			t.Fatal("cannot read", document)
		}
		all = append(all, o)
	}
	return all
}

// checkVariants has the API server judge what other values give. A warning, as
// of an unknown field or a pod that is not "restricted", fails.
func (k *kube) checkVariants() {
	var manifests string
	for i, values := range []string{
		"{ingress: {enabled: true, className: nginx, tlsSecret: tls}, monitoring: {dashboard: true}}",
		"{nats: {url: 'tls://nats.example', secret: s, auth: creds, caSecret: ca}, autoscaling: {enabled: false}, env: {A: 1}}",
		"{nats: {url: 'tls://nats.example', secret: s, auth: certificate}, defaults: {nodeSelector: {a: b}, podLabels: {a: b}, replicas: 12}}",
	} {
		text, err := render(k.t, leastConfig, values, "--api-versions", "custom.metrics.k8s.io/v1beta2")
		if err != nil {
			k.t.Fatal(i, err)
		}
		manifests += text
	}
	k.run(manifests, "kubectl", "create", "--dry-run=server", "--warnings-as-errors", "--filename", "-")
}

func TestChartRefuses(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ config, values, want string }{
		{"", "", "config is empty"},
		{"agents: {}", "", "auth needs api_keys or issuers"},
		{"auth: {api_keys: []}", "", "auth needs api_keys or issuers"},
		{"auth: [", "", "line 1"},
		{"deploy/runnel.yaml", "", "pass it with --set-file"},
		{"auth: {api_keys: ['${KEY}']}", "", "auth.api_keys is not a mapping"},
		{leastConfig + "models: {main: null}", "", "models is not a mapping"},
		{"auth: {api_keys: [{key: plain, actor: ana}]}", "", "auth.api_keys is written out"},
		{leastConfig + "models: {main: {api_key: plain}}", "", "models.main.api_key is written out"},
		{leastConfig + "runner: {grace: '${GRACE}'}", "", "runner.grace must be a plain duration"},
		{leastConfig + "nats: {namespace: other}", "", "default nats.namespace"},
		{leastConfig, "nats: {url: 'nats://ana:plain@nats.example', secret: s}", "nats.url holds credentials"},
		{leastConfig, "nats: {url: 'nats://nats.example'}", "needs nats.secret"},
		{leastConfig, "services: {runner: {replicsa: 3}}", "replicsa"},
		{"auth: {issuers: [{}]}", "ingress: {enabled: true}", "needs public_url"},
	} {
		if _, err := render(t, c.config, c.values); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("config %q with values %q: got %v, want %q", c.config, c.values, err, c.want)
		}
	}
}

// The chart has its own list of who reads which section, which must agree with the config's.
func TestChartGivesAServiceOnlyItsOwnSecrets(t *testing.T) {
	t.Parallel()
	readers := map[string][]string{"": services, "runner": {"runner"}, "edge": edgeServices, "a2a": {"a2a-edge"}}
	config, want := "x-unused: ${UNUSED}\n", map[string][]string{}
	for field := range reflect.TypeFor[settings.Config]().Fields() {
		section, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		config += fmt.Sprintf("%s: {issuers: {note: '${%[1]s} $${ESCAPED}'}}\n", section)
		for _, service := range readers[field.Tag.Get("for")] {
			want[service] = append(want[service], section)
		}
	}
	all := rendered(t, config, "")
	for _, service := range services {
		var got []string
		for _, v := range all.find(t, "Deployment", "runnel-"+service).Spec.Template.Spec.Containers[0].Env {
			if v.ValueFrom.SecretKeyRef.Name == "runnel" {
				got = append(got, v.ValueFrom.SecretKeyRef.Key)
			}
		}
		if slices.Sort(want[service]); !slices.Equal(got, want[service]) {
			t.Errorf("%s gets the variables of %v, and reads %v", service, got, want[service])
		}
	}
}

func TestChartFollowsTheConfig(t *testing.T) {
	t.Parallel()
	config := strings.ReplaceAll(leastConfig+"runner: {grace: 1m30.5s}\ncurrency: ${CURRENCY:-EUR}\nx-b: {y: 0123, a: '{{ é }}'}\n", "\n", "\r\n")
	all := rendered(t, config, "")
	if got := all.find(t, "ConfigMap", "runnel-config").Data["runnel.yaml"]; got != config {
		t.Errorf("pods get the config as %q", got)
	}
	pod := all.find(t, "Deployment", "runnel-runner").Spec.Template.Spec
	if got := pod.TerminationGracePeriodSeconds; got != 5+91+10 {
		t.Errorf("the grace period is %d s", got)
	}
	if v := pod.Containers[0].Env[0]; v.Name != "CURRENCY" || !v.ValueFrom.SecretKeyRef.Optional {
		t.Errorf("a variable with a default must be optional: %+v", v)
	}
}

func TestChartScalesRunnersOnWaitingWork(t *testing.T) {
	t.Parallel()
	const values = "{autoscaling: {prometheusURL: 'http://prometheus.example'}, monitoring: {podMonitor: true, rules: true, dashboard: true}}"
	for api, kind := range map[string]string{"keda.sh/v1alpha1": "ScaledObject", "custom.metrics.k8s.io/v1beta1": "HorizontalPodAutoscaler"} {
		text, err := render(t, leastConfig, values, "--api-versions", api)
		if err != nil || strings.Count(text, "\nkind: "+kind) != len(services) || !strings.Contains(text, "runnel_queue_waiting") {
			t.Errorf("with %s each service should have a %s: %v", api, kind, err)
		}
	}
}
