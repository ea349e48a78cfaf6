package config_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/runnel-dev/runnel/internal/config"
)

const sample = `# A shop.
x-local: &local {provider: openai, base_url: "http://127.0.0.1:11434/v1", model: small}
models:
  main:
    <<: *local
    model: qwen3   # Wins over the merged one.
    api_key: ${MODEL_KEY}
    params: {temperature: 0.2, stream_options: null}
tools:
  refund:
    description: "Refund
      one order."
    input: {type: object, properties: {z: {type: string}, a: {const: "$${x}"}}}
    http: {url: "http://127.0.0.1:${PORT:-9000}/refund"}
    roles: [support, scope:orders:refund]
    approval: {role: supervisor, when: input.amount > 50, expires: 72h}
  note: {approval: none, http: {url: "http://127.0.0.1:9000/note"}}
agents:
  support:
    model: main
    instructions: |
      Aide à commander.

      Be brief.
    tools: [refund]
    ask: no
    max_steps: ${STEPS}
    a2a: {profile: tasks, timeout: 30s}
auth:
  api_keys:
    - {key: "${ANA_KEY}", actor: 007, roles: [support], claims: {desk: 4}}
public_url: https://agents.example.com/
runner: {grace: 5s}
`

var env = map[string]string{"MODEL_KEY": "sk-secret-1\n", "ANA_KEY": "ana-secret", "STEPS": "7"}

func parse(source string, env map[string]string) (*config.Config, error) {
	return config.Parse("f.yaml", []byte(source), config.Options{Runner: true, Edge: true, Getenv: func(name string) string { return env[name] }})
}

func TestEveryFormOfAFileReadsTheSame(t *testing.T) {
	want := &config.Config{
		Models: map[string]config.Model{"main": {
			Provider: "openai", BaseURL: "http://127.0.0.1:11434/v1", Model: "qwen3", APIKey: "sk-secret-1",
			Params: map[string]json.RawMessage{"temperature": []byte("0.2"), "stream_options": []byte("null")},
		}},
		Tools: map[string]config.Tool{
			"refund": {
				Description: "Refund one order.",
				Input:       []byte(`{"type":"object","properties":{"z":{"type":"string"},"a":{"const":"${x}"}}}`),
				HTTP:        config.HTTP{URL: "http://127.0.0.1:9000/refund"},
				Roles:       []string{"support", "scope:orders:refund"},
				Approval:    config.Approval{Role: "supervisor", When: "input.amount > 50", Expires: 72 * time.Hour},
			},
			"note": {Approval: config.Approval{Word: "none"}, HTTP: config.HTTP{URL: "http://127.0.0.1:9000/note"}},
		},
		Agents: map[string]config.Agent{"support": {
			Model: "main", Instructions: "Aide à commander.\n\nBe brief.\n", Tools: []string{"refund"},
			Ask: new(false), MaxSteps: 7, A2A: &config.A2A{Profile: "tasks", Timeout: 30 * time.Second},
		}},
		Auth: &config.Auth{APIKeys: []config.APIKey{
			{Key: "ana-secret", Actor: "007", Roles: []string{"support"}, Claims: map[string]string{"desk": "4"}},
		}},
		PublicURL: "https://agents.example.com",
		Runner:    config.Runner{Grace: 5 * time.Second},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, source := range map[string]string{
		"plain":   sample,
		"CRLF":    strings.ReplaceAll(sample, "\n", "\r\n"),
		"BOM":     "\uFEFF" + sample,
		"UTF-16":  utf16,
		"markers": "---\n" + sample + "---\n",
	} {
		got, err := parse(source, env)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, diff:\n%s", name, err, diff)
		}
	}
}

func TestAProcessNeedsOnlyItsOwnSecrets(t *testing.T) {
	without := func(secret string) func(string) string {
		return func(name string) string {
			if name == secret {
				return ""
			}
			return env[name]
		}
	}
	edge, err := config.Parse("f.yaml", []byte(sample), config.Options{Edge: true, Getenv: without("MODEL_KEY")})
	if err != nil || edge.Auth == nil || edge.Models != nil || edge.Runner.Grace == 0 {
		t.Errorf("edge: got %+v, %v", edge, err)
	}
	runner, err := config.Parse("f.yaml", []byte(sample), config.Options{Runner: true, Getenv: without("ANA_KEY")})
	if err != nil || runner.Auth != nil || runner.Models == nil {
		t.Errorf("runner: got %+v, %v", runner, err)
	}
}

func TestAVariableStaysText(t *testing.T) {
	const value = "x\"}\nauth: {api_keys: [*a]} # ${OTHER}"
	c, err := parse("agents:\n  a:\n    model: m\n    instructions: ${V}", map[string]string{"V": value, "OTHER": "no"})
	if err != nil || c.Agents["a"].Instructions != value || c.Auth != nil {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestProblems(t *testing.T) {
	const agents = "agents: {a: {model: m}}\n"
	const tool = agents + "tools:\n  t:\n    http: {url: u}\n    "
	bomb := "x-0: &a0 [" + strings.Repeat("laugh,", 9) + "laugh]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for _, c := range []struct{ source, want string }{
		{"# Nothing.\n", "1: the file is empty"},
		{"- a", "1: expected a mapping, found a list"},
		{"models: {}", "1: agents: is required"},
		{agents + "---\n" + agents, "2: a second YAML document"},
		{agents + "auht: {}", `2: auht: unknown key; did you mean "auth"?`},
		{agents + "runner: {colour: 1}", "2: runner.colour: unknown key; choose from concurrency, grace, lease"},
		{agents + "\n" + agents, `3: key "agents" is already set on line 1`},
		{agents + "auth:\n", "2: auth: has no value"},
		{agents + "auth: {}", "2: auth: needs api_keys or issuers"},
		{agents + "auth: {api_keys: []}", "2: auth: needs api_keys or issuers"},
		{agents + "auth: {api_keys: [{key: '', actor: a}]}", "2: auth.api_keys[0].key: is required"},
		{agents + "auth: {api_keys: [{key: '${UNSET}', actor: a}]}", "2: auth.api_keys[0].key: variable UNSET is not set"},
		{agents + "auth: {api_keys: [{key: ${ANA_KEY}, actor: a}]}", "a variable needs quotes"},
		{agents + "auth:\n  api_keys:\n  - {key: secret, actor: a}\n  - {key: secret, actor: b}", "5: auth.api_keys[1].key: is the same as the key of api_keys[0]"},
		{agents + "auth: {api_keys: [{key: my secret, actor: a}]}", "key: must be printable ASCII"},
		{agents + "auth: {api_keys: [{key:secret, actor: a}]}", "key: put a space after the colon"},
		{agents + "auth: {api_keys: [{sk-4secret9: a}]}", "auth.api_keys[0]: unknown key"},
		{agents + "auth: {api_keys: [secret]}", "auth.api_keys[0]: expected a mapping, found text"},
		{agents + "auth: {api_keys: [{key: *secret}]}", "2: this alias has no anchor"},
		{agents + "auth: {api_keys: [{key: !secret x}]}", "2: this YAML tag is not supported"},
		{agents + "auth:\n  api_keys:\n  - key: |secret\n", "4: this is not valid YAML"},
		{agents + "auth: {api_keys: [{key: k, actor: a, roles: ['scope:x']}]}", "scopes go under scopes"},
		{agents + "public_url: ftp://u:secret@h", "2: public_url: must have the form"},
		{agents + "nats: {namespace: '${MODEL_KEY}!'}", `namespace "${MODEL_KEY}!" must be`},
		{agents + "nats: {partitions: 65}", "from 1 to 64"},
		{agents + "runner: {lease: 10}", "2: runner.lease: must be a duration"},
		{agents + "runner: {concurrency: '${ANA_KEY}'}", "must be a whole number"},
		{agents + "runner: {grace: [1s]}", "expected a single value, found a list"},
		{agents + "public_url: '${1}'", "write $${ for a plain ${"},
		{agents + "tools:\n  t: {kind: read}", "3: tools.t.http: is required"},
		{tool + "kind: write", "5: tools.t.kind: must be action or read"},
		{tool + "roles:", "5: tools.t.roles: has no value"},
		{tool + "approval: boss", "5: tools.t.approval: must be none or requester"},
		{tool + "approval: {role: ''}", "5: tools.t.approval.role: cannot be empty"},
		{tool + "kind: read\n    approval: requester", "6: tools.t.approval: a read runs without approval"},
		{tool + "input: {maximum: .inf}", "5: tools.t.input.maximum: JSON has no such number"},
		{"agents:\n  a: {model: m, default: true}\n  b: {model: m, default: true}", `3: agents.b.default: agent "a" is the default too`},
		{"agents:\n  a:\n\tmodel: m", "indent with spaces, not tabs"},
		{agents + "# caf\xe9", "2: this is not UTF-8"},
		{agents + "x-a: " + strings.Repeat("[", 1e5), "2: this is not valid YAML: exceeded max depth"},
		{"agents: &a {a: *a}", "1: this alias is inside its own anchor"},
		{agents + "runner:\n  grace: 1s\n lease: 1s", "4: this is not valid YAML"},
		{agents + "x-a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "2: values nest deeper"},
		{bomb, "aliases expand to more than"},
		{strings.Repeat("#", config.MaxSize+1), "over the limit"},
	} {
		_, err := parse(c.source, env)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.200s\ngot:  %v\nwant: %s", c.source, err, c.want)
		}
	}
}

func ExampleParse() {
	_, err := config.Parse("runnel.yaml", []byte(`models:
  main: {provider: openai, model: qwen3, api_key: "${NO_SUCH_KEY}"}
agents:
  support:
    model: main
    instuctions: You help with orders.
    ui: maybe
`), config.Options{Runner: true})
	fmt.Println(err)
	// Output:
	// runnel.yaml:2: models.main.api_key: variable NO_SUCH_KEY is not set, or is empty
	// runnel.yaml:6: agents.support.instuctions: unknown key; did you mean "instructions"?
	// runnel.yaml:7: agents.support.ui: must be true or false
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{sample, "a: &a [*a]", "? [a]\n: b", "<<: [1]", "agents: {a: , b}", "- &a\n- |\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if c, err := parse(source, env); (c == nil) == (err == nil) || err != nil && !strings.HasPrefix(err.Error(), "f.yaml:") {
			t.Errorf("got %v, %v", c, err)
		}
	})
}
