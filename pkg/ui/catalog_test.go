package ui

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-dev/runnel/internal/must"
	schemas "github.com/runnel-dev/runnel/internal/schema"

	"github.com/google/go-cmp/cmp"
)

const dashboard = `{"type":"Stack","props":{"gap":16},"children":[
	{"type":"Heading","props":{"text":"This week"}},
	{"type":"KpiCards","props":{"items":[{"label":"Revenue","value":1250000,"delta":"+4%","trend":"up"},{"label":"Orders","value":"31"}]}},
	{"type":"Card","props":{"title":"Sales","subtitle":"By day"},"children":[
		{"type":"Chart","props":{"type":"bar","xKey":"day","unit":"EUR","series":[{"key":"sum","label":"Total"}],"data":[{"day":"Mon","sum":9.5}]}},
		{"type":"DataTable","props":{"title":"Open","columns":[{"key":"id","label":"Order"},{"key":"note","label":"Note"}],"rows":[{"id":7,"note":"a\nb"}]}}]},
	{"type":"Callout","props":{"tone":"warning","title":"Stock","text":"Mugs are low."}},
	{"type":"Badge","props":{"text":"Live"}},
	{"type":"Text","props":{"text":"<b>Thanks</b>","muted":true}},
	{"type":"Link","props":{"text":"Report","url":"https://example.com/r"}}]}`

func TestBuiltinText(t *testing.T) {
	const want = `This week
Revenue: 1250000 (+4%)
Orders: 31
Sales
By day
(EUR)
day | Total
Mon | 9.5
Open
Order | Note
7 | a b
Stock: Mugs are low.
Live
<b>Thanks</b>
Report: https://example.com/r`
	tree := must.Get(Builtin().Check([]byte(dashboard)))
	if diff := cmp.Diff(want, tree.Text()); diff != "" {
		t.Error(diff)
	}
	if again := must.Get(Builtin().Check(tree.JSON())); !bytes.Equal(again.JSON(), tree.JSON()) {
		t.Errorf("a final tree changed when checked again: %s", again.JSON())
	}
}

func TestListedPropsAreNotEscaped(t *testing.T) {
	catalog := must.Get(NewCatalog(Component{Name: "Tags", Props: []byte(`{"type":"object"}`)}))
	tree := must.Get(catalog.Check([]byte(`{"type":"Tags","props":{"tags":["R&D","<5"]}}`)))
	if got, want := tree.Text(), `tags: ["R&D","<5"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLongTextIsCut(t *testing.T) {
	tree := must.Get(Builtin().Check([]byte(`{"type":"Text","props":{"text":"` + strings.Repeat("€", 100_000) + `"}}`)))
	if text := tree.Text(); text != strings.Repeat("€", maxText/3)+"…" {
		t.Errorf("%d bytes, ending in %q", len(text), text[len(text)-9:])
	}
}

func TestCheckGivesPaths(t *testing.T) {
	stack := func(children string) string { return `{"type":"Stack","children":[` + children + `]}` }
	for input, want := range map[string]string{
		`{"type":"Text","props":`:      "cannot be read: the JSON is cut off",
		`[]`:                           "\n/: want a node",
		`{}`:                           "\n/type: want a component's name; use one of Badge, Button,",
		stack(`{"type":"Table"}`):      "\n/children/0/type: unknown component \"Table\"",
		`{"type":"Text","txt":"a"}`:    "once inside \"props\"\n/props: Text: missing property 'text'",
		`{"type":"Card","props":"[]"}`: "\n/props: want an object",
		`{"type":"Card","children":1}`: "\n/children: want an array",
		`{"type":"Text","props":{"text":"a"},"children":[{}]}`:                                  "\n/children: Text is not a layout",
		`{"type":"Link","props":{"text":"a","url":"javascript:x"}}`:                             "\n/props/url: Link: ",
		stack(`{"type":"KpiCards","props":{"items":[{"label":"a","value":1,"trend":"high"}]}}`): "\n/children/0/props/items/0/trend: KpiCards: value must be one of 'up', 'down', 'flat'",
		stack(strings.Repeat(`{"type":"Card"},`, 199) + `{"type":"Card"}`):                      "more than 200 nodes",
		strings.Repeat(`{"type":"Card","children":[`, 13) + strings.Repeat(`]}`, 13):            "more than 12 levels",
		stack(strings.Repeat(`1,`, 14) + `1`):                                                   "/children/9: want a node: an object with \"type\" and \"props\"\nand 5 more",
	} {
		if _, err := Builtin().Check([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s:\ngot  %v\nwant %q", input, err, want)
		}
	}
}

func TestInternalComponents(t *testing.T) {
	c := must.Get(NewCatalog(Component{Name: "Rule"}, Component{Name: "Receipt", Internal: true, Props: json.RawMessage(`{}`)}))
	input := []byte(`{"type":"Receipt","props":{"total":3,"order":"A"}}`)
	if _, err := c.Check(input); err == nil {
		t.Error("the model may use an internal component")
	}
	if told := c.Description() + string(c.Schema()); strings.Contains(told, "Receipt") || !strings.Contains(told, "Rule") {
		t.Errorf("the model is told: %s", told)
	}
	if text := must.Get(c.CheckInternal(input)).Text(); text != "order: A\ntotal: 3" {
		t.Errorf("text is %q", text)
	}
}

func TestSchemaAcceptsTrees(t *testing.T) {
	schema := must.Get(schemas.Compile(Builtin().Schema()))
	if err := schema.Validate(decode([]byte(dashboard))); err != nil {
		t.Error(err)
	}
	if schema.Validate(object{"type": "Table"}) == nil {
		t.Error("the schema accepts an unknown component")
	}
}

func TestStoredCatalog(t *testing.T) {
	options, components := Options{Partial, 3, 9}, Builtin().Components()
	slices.Reverse(components)
	stored := must.Get(must.Get(Builtin().With(options)).MarshalJSON())
	for _, same := range []*Catalog{must.Get(must.Get(NewCatalog(components...)).With(options)), must.Get(ParseCatalog(stored))} {
		if got := must.Get(same.MarshalJSON()); !bytes.Equal(got, stored) || same.options != options {
			t.Errorf("got %s\nwant %s", got, stored)
		}
	}
}

func TestBadCatalogs(t *testing.T) {
	for stored, want := range map[string]string{
		`{"components":[]}`:                                        "needs a component",
		`{"components":[{"name":"a b"}]}`:                          `component "a b": a name is`,
		`{"components":[{"name":"A"},{"name":"A"}]}`:               "defined twice",
		`{"components":[{"name":"A","streaming":"yes"}]}`:          `streaming is "yes"`,
		`{"components":[{"name":"A","props":{"type":1}}]}`:         `component "A": props`,
		`{"components":[{"name":"A","props":{"$ref":"b.json"}}]}`:  "b.json",
		`{"components":[{"name":"A"}],"options":{"maxDepth":100}}`: "maxDepth is 100",
		`{"components":[{"name":"A"}],"options":{"maxNodes":-1}}`:  "maxNodes is -1",
	} {
		if _, err := ParseCatalog([]byte(stored)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", stored, err, want)
		}
	}
}
