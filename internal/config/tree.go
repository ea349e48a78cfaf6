package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// These bound the file with each alias written out.
const (
	maxExpanded = 8 * MaxSize
	maxDepth    = 100
)

// A kind is worded for messages.
type kind string

const (
	null    kind = "nothing"
	text    kind = "text"
	number  kind = "a number"
	boolean kind = "true or false"
	list    kind = "a list"
	mapping kind = "a mapping"
)

// A node is a YAML value, with aliases and merge keys resolved.
type node struct {
	kind     kind
	key      string // In the parent. In a list it is the index.
	line     int    // Of the key, where there is one.
	text     string // A scalar as it was written.
	value    any    // A number or a boolean.
	children []*node
	byKey    map[string]*node
	size     int // About the bytes that it would take without aliases.
	depth    int
}

func (n *node) adopt(key string, child *node) {
	if n.byKey == nil {
		n.byKey = map[string]*node{}
	}
	child.key, n.byKey[key], n.children = key, child, append(n.children, child)
	n.size, n.depth = n.size+len(key)+child.size, max(n.depth, child.depth+1)
}

// find follows the path as far as it leads.
func (n *node) find(path Path) *node {
	for _, key := range path {
		next := n.byKey[key]
		if next == nil {
			break
		}
		n = next
	}
	return n
}

// parseTree returns nil if the file cannot be read as one YAML document.
func parseTree(data []byte, p *Problems) *node {
	if len(data) > MaxSize {
		p.add(1, nil, "the file is over the limit of %d bytes", MaxSize)
		return nil
	}
	b := builder{Problems: p, anchors: map[*yaml.Node]*node{}}
	var root *node
	for documents := yaml.NewDecoder(bytes.NewReader(data)); !b.failed; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF) && root != nil:
			return root
		case errors.Is(err, io.EOF):
			b.fail(1, "the file is empty")
		case err != nil:
			line, cause := syntaxError(err, data)
			b.fail(line, "%s", cause)
		case document.Content[0].ShortTag() == "!!null":
		case root != nil:
			b.fail(document.Line, "a second YAML document starts here, and a config is only one")
		default:
			root = b.build(document.Content[0])
		}
	}
	return nil
}

var bareVariable = regexp.MustCompile(`[\s,\[]\$\{`)

// syntaxError words the parser's error without any text of the file.
func syntaxError(err error, data []byte) (line int, cause string) {
	e, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return 1, "this is not valid YAML"
	case e.Stage == yaml.ReaderStage:
		return 1 + bytes.Count(data[:min(e.Mark.Index, len(data))], []byte("\n")), "this is not UTF-8 text: " + e.Message
	}
	line, cause = max(e.Mark.Line, 1), "this is not valid YAML: "+e.Message
	// The mistake is on the line where the parser stopped, or often the one before.
	lines := strings.Split(string(data), "\n")
	near := strings.Join(lines[min(max(line-2, 0), len(lines)):min(line, len(lines))], "\n")
	switch {
	case strings.Contains(e.Message, "anchor '"):
		cause = "this alias has no anchor before it; put text that starts with * in quotes"
	case strings.Contains(near, "\t"):
		cause += "; indent with spaces, not tabs"
	case strings.Contains(near, "\u00a0"):
		cause += "; there is a no-break space on this line or the one before"
	case bareVariable.MatchString(near):
		cause += `; inside { } or [ ], a variable needs quotes: "${NAME}"`
	case e.ContextMsg != "" && e.ContextMark.Line != line:
		cause += fmt.Sprintf(", %s that starts on line %d", e.ContextMsg, e.ContextMark.Line)
	}
	return line, cause
}

// A builder turns the parser's syntax into nodes.
type builder struct {
	*Problems
	anchors map[*yaml.Node]*node
	failed  bool // The tree is not worth reading.
}

func (b *builder) fail(line int, format string, args ...any) {
	if !b.failed {
		b.add(line, nil, format, args...)
	}
	b.failed = true
}

var kinds = map[string]kind{
	"!!null": null, "!!bool": boolean, "!!int": number, "!!float": number,
	"!!str": text, "!!timestamp": text, "!!merge": text, "!!seq": list, "!!map": mapping,
}

func (b *builder) build(syntax *yaml.Node) *node {
	n := &node{kind: kinds[syntax.ShortTag()], line: syntax.Line, text: syntax.Value, size: len(syntax.Value) + 16}
	switch {
	case b.failed:
	case syntax.Kind == yaml.AliasNode && b.anchors[syntax.Alias] == nil:
		b.fail(n.line, "this alias is inside its own anchor")
	case syntax.Kind == yaml.AliasNode:
		*n = *b.anchors[syntax.Alias]
	case syntax.Kind == yaml.MappingNode:
		b.buildMapping(n, syntax)
	case syntax.Kind == yaml.SequenceNode:
		for i, item := range syntax.Content {
			n.adopt(strconv.Itoa(i), b.build(item))
		}
	case n.kind == number || n.kind == boolean:
		if syntax.Decode(&n.value) != nil {
			b.fail(n.line, "this is not %s", n.kind)
		}
	}
	if n.kind == "" {
		b.fail(n.line, "this YAML tag is not supported; put text that starts with ! in quotes")
	}
	if n.size > maxExpanded {
		b.fail(n.line, "aliases expand to more than the limit of %d bytes", maxExpanded)
	}
	if n.depth > maxDepth {
		b.fail(n.line, "values nest deeper than the limit of %d", maxDepth)
	}
	if syntax.Anchor != "" {
		b.anchors[syntax] = n
	}
	return n
}

// buildMapping gives n its own entries, then those merged in that it lacks.
func (b *builder) buildMapping(n *node, syntax *yaml.Node) {
	var bases []*node
	for pair := range slices.Chunk(syntax.Content, 2) {
		key, value := b.build(pair[0]), b.build(pair[1])
		switch merges, first := pair[0].ShortTag() == "!!merge", n.byKey[key.text]; {
		case merges && value.kind == list:
			bases = append(bases, value.children...)
		case merges:
			bases = append(bases, value)
		case key.kind == list || key.kind == mapping:
			b.fail(key.line, "a key cannot be %s; put text that starts with { or [ in quotes", key.kind)
		case first != nil:
			b.add(key.line, nil, "key %q is already set on line %d", shown(key.text), first.line)
		default:
			value.line = key.line
			n.adopt(key.text, value)
		}
	}
	for _, base := range bases {
		if base.kind != mapping {
			b.fail(base.line, "<< merges mappings, not %s", base.kind)
		}
		for _, entry := range base.children {
			if n.byKey[entry.key] == nil {
				n.adopt(entry.key, entry)
			}
		}
	}
}
