package config_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/schema"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// validator returns a function that gives what the schema finds wrong with a YAML text.
func validator(t *testing.T) func(text []byte) []schema.Problem {
	compiled, err := schema.Compile(config.Schema())
	if err != nil {
		t.Fatal(err)
	}
	return func(text []byte) []schema.Problem {
		var value any
		if err := yaml.Unmarshal(text, &value); err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		data, err := json.Marshal(value)
		if err == nil {
			value, err = jsonschema.UnmarshalJSON(bytes.NewReader(data))
		}
		if err != nil {
			t.Fatal(err)
		}
		return compiled.Check(value)
	}
}

func TestThePublishedSchemaIsFresh(t *testing.T) {
	if !bytes.Equal(read(t, "../../runnel.schema.json"), config.Schema()) {
		t.Error(`runnel.schema.json is stale: run "make schema"`)
	}
}

func TestEveryKeyIsDescribed(t *testing.T) {
	var walk func(at string, node gjson.Result)
	walk = func(at string, node gjson.Result) {
		for key, property := range node.Get("properties").Map() {
			if property.Get("description").Str == "" {
				t.Errorf("%s: the key %s needs a doc tag", at, key)
			}
		}
		for _, choice := range node.Get("anyOf").Array() {
			walk(at, choice)
		}
		for name, definition := range node.Get("$defs").Map() {
			walk(name, definition)
		}
	}
	walk("Config", gjson.ParseBytes(config.Schema()))
}

func TestExamplesAndDocsFitTheSchema(t *testing.T) {
	validate := validator(t)
	block, whole := regexp.MustCompile("(?s)```yaml\n(.*?)```"), regexp.MustCompile(`(?m)^agents:`)
	for _, pattern := range []string{"examples/*/runnel.yaml", "internal/demo/*.yaml", "internal/cli/*.yaml", "docs/*.md", "README.md"} {
		paths, _ := filepath.Glob("../../" + pattern)
		var checked int
		for _, path := range paths {
			texts := [][][]byte{{nil, read(t, path)}}
			if filepath.Ext(path) == ".md" {
				texts = block.FindAllSubmatch(read(t, path), -1)
			}
			for _, text := range texts {
				if whole.Match(text[1]) {
					checked++
					if problems := validate(text[1]); problems != nil {
						t.Errorf("%s: %v", path, problems)
					}
				}
			}
		}
		if checked == 0 {
			t.Errorf("%s has no config", pattern)
		}
	}
}

func TestTheSchemaAgreesWithTheParser(t *testing.T) {
	validate := validator(t)
	env := map[string]string{"N": "3", "B": "true", "D": "5s", "E": "queue"}
	for text, valid := range map[string]bool{
		`agents: {a: {model: m, max_steps: "${N}", ask: "${B}", busy: "${E}", a2a: {timeout: "${D}"}}}`: true,

		`agents: {a: {model: 5, ui: yes, max_steps: "7"}}`:              true,
		`agents: {a: {model: m, ui: {max_depth: 32}}}`:                  true,
		`agents: {a: {model: m, a2a: {timeout: 1h30m}}}`:                true,
		"x-a: &a {model: m}\nagents: {a: {<<: *a}}\nrunner:\nmodels:\n": true,
		`agents: {a: {model: m, ui: {max_depth: 33}}}`:                  false,
		`agents: {a: {model: m, a2a: {timeout: 30}}}`:                   false,
		`agents: {a: {model: m, max_steps: 0}}`:                         false,
		`agents: {a: {model: m, tool: [x]}}`:                            false,
		`agents: {a: {model: m, tools: x}}`:                             false,
		`agents: {a: {model: m, busy: never}}`:                          false,
		`agents: {a: {model: m, ui: maybe}}`:                            false,
		`agents: {a: {instructions: hi}}`:                               false,
		`models: {}`:                                                    false,
	} {
		_, err := config.Parse("f", []byte(text), config.Options{Runner: true, Getenv: func(name string) string { return env[name] }})
		if problems := validate([]byte(text)); (err == nil) != valid || (problems == nil) != valid {
			t.Errorf("%s: want valid=%v; the parser says %v, and the schema %v", text, valid, err, problems)
		}
	}
}
