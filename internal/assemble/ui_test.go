package assemble_test

import (
	"strings"
	"testing"

	"github.com/runnel-dev/runnel/internal/assemble"
	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/pkg/ui"
)

const rating = `Rating: {version: 2, props: {properties: {stars: {type: integer}}}, text: "{stars} of 5"}`

func catalogOf(components, setting string) (catalog *ui.Catalog, err error) {
	text := "models: {m: {provider: demo}}\ncomponents: {" + components + "}\nagents: {a: {model: m, ui: " + setting + "}}"
	_, err = config.Parse("runnel.yaml", []byte(text), config.Options{Runner: true, Check: func(c *config.Config, p *config.Problems) {
		for _, a := range assemble.Agents(c, p, nil, nil, ui.Component{Name: "Rule"}) {
			catalog = a.UI
		}
	}})
	return catalog, err
}

func TestChosenComponents(t *testing.T) {
	for setting, want := range map[string]string{
		`true`:                               "Card Rating Rule",
		`{}`:                                 "Card Rating Rule",
		`{sandbox: true}`:                    "Card Rating Rule Sandbox",
		`{components: [Rule], sandbox: yes}`: "Rule Sandbox",
		`{components: []}`:                   "",
	} {
		catalog, err := catalogOf(rating, setting)
		if err != nil {
			t.Fatal(err)
		}
		var offered []string
		for _, name := range []string{"Card", "Rating", "Rule", "Sandbox"} {
			if strings.Contains(catalog.Description(), "\n- "+name) {
				offered = append(offered, name)
			}
		}
		if got := strings.Join(offered, " "); got != want {
			t.Errorf("ui: %s offers %q, want %q", setting, got, want)
		}
		if tree, err := catalog.CheckInternal([]byte(`{"type":"Rating","props":{"stars":4}}`)); err != nil || tree.Text() != "4 of 5" {
			t.Errorf("ui: %s gave a tool %v, %v", setting, tree, err)
		}
	}
	if catalog, err := catalogOf(rating, "false"); catalog != nil || err != nil {
		t.Errorf("ui: false gave %v, %v", catalog, err)
	}
}

func TestUIProblems(t *testing.T) {
	for _, test := range []struct{ components, setting, want string }{
		{rating, `{components: [Ratng]}`, `"Rating"`},
		{rating, `{components: [Sandbox]}`, "sandbox: true"},
		{rating, `maybe`, "true or false"},
		{`A: {internal: true}`, `{components: [A]}`, "only tools"},
		{`A: {props: {type: 1}}`, `true`, "components.A: props"},
		{`my-card: {}`, `false`, "a name is a letter"},
		{`Rule: {}`, `true`, "the program has a component"},
	} {
		if _, err := catalogOf(test.components, test.setting); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s with %s gave %v, want %q", test.components, test.setting, err, test.want)
		}
	}
}
