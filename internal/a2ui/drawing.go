package a2ui

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-dev/runnel/internal/readable"
)

// piece comes between a node's id and the name of one more component that it takes.
const piece = "~"

// A drawing is the components of one node, without those of its children.
type drawing struct {
	id         string
	props      object // In a preview they may be anything.
	children   []string
	components []object
	data       any
}

// A mapping returns a node's outermost component, and adds the rest to the drawing.
type mapping func(d *drawing) object

func draw(n Node) *drawing {
	d := &drawing{id: word(n["id"])}
	d.props, _ = n["props"].(object)
	for _, child := range objects(n["children"]) {
		d.children = append(d.children, word(child["id"]))
	}
	m := mappings[word(n["type"])]
	switch {
	case n["held"] == true, n["incomplete"] == true && m == nil && d.children == nil:
		m = placeholder
	case m == nil:
		m = listing
	}
	outer := m(d)
	outer["id"] = d.id
	d.components = append(d.components, outer)
	return d
}

// add adds a component and returns its id.
func (d *drawing) add(name string, c object) string {
	id := d.id + piece + name
	c["id"], d.components = id, append(d.components, c)
	return id
}

// text adds a Text and returns its id, or "" for no text.
func (d *drawing) text(name string, value any, variant string) string {
	if word(value) == "" {
		return ""
	}
	return d.add(name, text(value, variant))
}

// titled stacks components under the node's title.
func (d *drawing) titled(ids ...string) object {
	return column(append([]string{d.text("title", d.props["title"], "h4")}, ids...)...)
}

// each draws the objects of a prop. Their pieces' names begin with at.
func (d *drawing) each(prop string, item func(at string, v object) object) (ids []string) {
	for i, v := range objects(d.props[prop]) {
		at := strconv.Itoa(i)
		ids = append(ids, d.add(at, item(at, v)))
	}
	return ids
}

func (d *drawing) card(name string, content object) object {
	return object{"component": "Card", "child": d.add(name+"body", content)}
}

func (d *drawing) button(name string, label any, variant string, action object) object {
	return object{"component": "Button", "child": d.add(name+"label", text(label, "body")), "variant": variant, "action": action}
}

var webAddress = regexp.MustCompile(`^https?://\S+$`)

// link is plain text for an address that is not http or https.
func (d *drawing) link(name string, label, url any) object {
	if !webAddress.MatchString(word(url)) {
		return text(label, "body")
	}
	return d.button(name, label, "borderless", object{"functionCall": object{"call": "openUrl", "args": object{"url": url}, "returnType": "void"}})
}

// bind refers to an entry of the node's data.
func (d *drawing) bind(i int) object { return object{"path": "/" + d.id + "/" + strconv.Itoa(i)} }

// Some renderers read a Text as Markdown and some do not, so a backslash would
// show. A word joiner is invisible in both, and breaks links, images and tags.
var defuse = strings.NewReplacer("](", "]\u2060(", "]:", "]\u2060:", "<", "<\u2060")

func text(value any, variant string) object {
	return object{"component": "Text", "text": defuse.Replace(word(value)), "variant": variant}
}

var backticks = regexp.MustCompile("`+")

// code puts source between fences that it cannot close.
func code(source string) object {
	fence := "```"
	for _, run := range backticks.FindAllString(source, -1) {
		fence = max(fence, run+"`")
	}
	return object{"component": "Text", "text": fence + "\n" + source + "\n" + fence}
}

func column(ids ...string) object { return object{"component": "Column", "children": present(ids)} }
func row(ids ...string) object    { return object{"component": "Row", "children": present(ids)} }

// weighted gives a component an equal share of its row.
func weighted(c object) object {
	c["weight"] = 1
	return c
}

// present leaves out empty strings, and is never nil.
func present(all []string) []string {
	return slices.DeleteFunc(append([]string{}, all...), func(s string) bool { return s == "" })
}

func join(separator string, values ...any) string {
	var words []string
	for _, v := range values {
		words = append(words, word(v))
	}
	return strings.Join(present(words), separator)
}

func word(v any) string {
	if s, ok := v.(string); ok || v == nil {
		return s
	}
	text, _ := readable.JSON(v) // It was decoded from JSON.
	return text
}

func objects(v any) (out []object) {
	items, _ := v.([]any)
	for _, item := range items {
		if o, ok := item.(object); ok {
			out = append(out, o)
		}
	}
	return out
}

func placeholder(*drawing) object { return text("…", "caption") }

// listing draws a component that has no mapping as its props, above its children.
func listing(d *drawing) object {
	var ids []string
	for i, key := range slices.Sorted(maps.Keys(d.props)) {
		ids = append(ids, d.text(strconv.Itoa(i), key+": "+word(d.props[key]), "body"))
	}
	return column(append(ids, d.children...)...)
}
