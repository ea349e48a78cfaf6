package ui

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/runnel-dev/runnel/internal/placeholder"
	"github.com/runnel-dev/runnel/internal/readable"
)

// The plain-text forms of components. Each may assume valid props.

type object = map[string]any

// Template returns a [Component.Text] that fills placeholders such as {title}
// or {customer.name} from the props. A prop that is missing leaves a blank.
func Template(template string) func(props map[string]any) string {
	return func(props object) string {
		return placeholder.Fill(template, plain(props), func(value string) string { return value })
	}
}

func listProps(props object) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(props)) {
		lines = append(lines, key+": "+plain(props[key]))
	}
	return join("\n", lines...)
}

// textOf words a component as some of its props, in order.
func textOf(separator string, keys ...string) func(object) string {
	return func(props object) string {
		parts := make([]string, len(keys))
		for i, key := range keys {
			parts[i] = plain(props[key])
		}
		return join(separator, parts...)
	}
}

// linesOf words a component as its title, and a line for each item of a list.
func linesOf(key string, line func(object) string) func(object) string {
	return func(props object) string {
		lines := []string{plain(props["title"])}
		for _, item := range objects(props[key]) {
			lines = append(lines, line(item))
		}
		return join("\n", lines...)
	}
}

func kpiLine(item object) string {
	return noted(textOf(": ", "label", "value")(item), textOf(", ", "delta", "hint")(item))
}

func checkLine(item object) string {
	box := "[ ] "
	if item["done"] == true {
		box = "[x] "
	}
	return noted(box+plain(item["label"]), plain(item["note"]))
}

func eventLine(event object) string {
	return noted("- "+textOf(": ", "date", "title")(event), plain(event["description"]))
}

func sourceLine(item object) string {
	name := noted("- "+plain(item["title"]), plain(item["source"]))
	return join("\n  ", name, plain(item["snippet"]), plain(item["url"]))
}

func fieldLine(field object) string {
	var options []string
	for _, option := range elements(field["options"]) {
		options = append(options, plain(option))
	}
	return join(": ", noted("- "+plain(field["label"]), join(", ", options...)), plain(field["value"]))
}

func diffText(props object) string {
	return join("\n", plain(props["title"]), "Before:", plain(props["before"]), "After:", plain(props["after"]))
}

// noted puts a note, if there is one, in parentheses after a text.
func noted(text, note string) string {
	if note == "" {
		return text
	}
	return join(" ", text, "("+note+")")
}

func tableText(props object) string {
	return join("\n", plain(props["title"]), grid(objects(props["columns"]), objects(props["rows"])))
}

func chartText(props object) string {
	title := noted(plain(props["title"]), plain(props["unit"]))
	columns := append([]object{{"key": props["xKey"]}}, objects(props["series"])...)
	return join("\n", title, grid(columns, objects(props["data"])))
}

// grid writes a header and then one line for each row.
func grid(columns, rows []object) string {
	header := object{}
	for _, column := range columns {
		header[plain(column["key"])] = cmp.Or(plain(column["label"]), plain(column["key"]))
	}
	var lines []string
	for _, row := range append([]object{header}, rows...) {
		cells := make([]string, len(columns))
		for i, column := range columns {
			cells[i] = strings.Join(strings.Fields(plain(row[plain(column["key"])])), " ")
		}
		lines = append(lines, strings.Join(cells, " | "))
	}
	return strings.Join(lines, "\n")
}

func elements(v any) []any {
	items, _ := v.([]any)
	return items
}

func objects(v any) []object {
	items := elements(v)
	out := make([]object, len(items))
	for i, item := range items {
		out[i], _ = item.(object)
	}
	return out
}

func plain(v any) string {
	if text, ok := v.(string); ok || v == nil {
		return text
	}
	text, _ := readable.JSON(v) // It was decoded from JSON.
	return text
}

// join leaves out empty parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}
