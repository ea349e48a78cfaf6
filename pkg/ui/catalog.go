// Package ui lets a model draw: it writes a tree of components as the arguments
// of one tool, [RenderTool], and a client renders that tree.
//
// A [Catalog] lists the components and checks finished trees. A [Preview]
// follows a tree while it is being written. A [Fold] turns a run's frames into
// previews, final trees and withdrawals. Nothing here does I/O or reads a clock.
//
// A program needs only a [Component], and for a test [Builtin] or [NewCatalog].
// Checking, previews and folds are for Runnel's services; see docs/go-api.md.
package ui

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/runnel-dev/runnel/pkg/ui/internal/partial"
)

// RenderTool is the name of the tool that a model calls to show a tree.
const RenderTool = "ui__render"

// Options are the settings of a whole catalog.
type Options struct {
	// Streaming is the mode of components that name none. Empty means [Complete].
	Streaming Streaming `json:"streaming,omitempty"`
	// MaxDepth bounds a tree's depth, where the root is 1. Zero means 12.
	MaxDepth int `json:"maxDepth,omitempty"`
	// MaxNodes bounds the nodes of a tree. Zero means 200.
	MaxNodes int `json:"maxNodes,omitempty"`
}

// A Catalog is the set of components that trees are made of. It is immutable
// and safe for concurrent use.
type Catalog struct {
	options Options
	entries []*entry // by name
	byName  map[string]*entry
}

// NewCatalog returns a catalog of the components, with the default [Options].
func NewCatalog(components ...Component) (*Catalog, error) {
	c := &Catalog{byName: make(map[string]*entry, len(components))}
	for _, component := range components {
		e, err := compile(component)
		if err != nil {
			return nil, fmt.Errorf("component %q: %w", component.Name, err)
		}
		if c.byName[e.Name] != nil {
			return nil, fmt.Errorf("component %q is defined twice", e.Name)
		}
		c.byName[e.Name] = e
		c.entries = append(c.entries, e)
	}
	slices.SortFunc(c.entries, func(a, b *entry) int { return cmp.Compare(a.Name, b.Name) })
	if len(c.entries) == 0 {
		return nil, errors.New("a catalog needs a component")
	}
	return c.With(Options{})
}

// With returns the same components under other options.
func (c *Catalog) With(o Options) (*Catalog, error) {
	const deepest = partial.MaxNesting / 2 // A level is an object in an array.
	if err := o.Streaming.check(); err != nil {
		return nil, err
	}
	if o.MaxDepth < 0 || o.MaxDepth > deepest {
		return nil, fmt.Errorf("maxDepth is %d, want 1 to %d", o.MaxDepth, deepest)
	}
	if o.MaxNodes < 0 {
		return nil, fmt.Errorf("maxNodes is %d, want 1 or more", o.MaxNodes)
	}
	o = Options{cmp.Or(o.Streaming, Complete), cmp.Or(o.MaxDepth, 12), cmp.Or(o.MaxNodes, 200)}
	return &Catalog{options: o, entries: c.entries, byName: c.byName}, nil
}

// Components returns the components in order of name, as a start for a larger
// or a smaller catalog.
func (c *Catalog) Components() []Component {
	components := make([]Component, len(c.entries))
	for i, e := range c.entries {
		components[i] = e.Component
		components[i].Props = slices.Clone(e.Props)
	}
	return components
}

// offered returns the names that a model may use.
func (c *Catalog) offered() []string {
	var names []string
	for _, e := range c.entries {
		if !e.Internal {
			names = append(names, e.Name)
		}
	}
	return names
}

type storedCatalog struct {
	Options    Options     `json:"options"`
	Components []Component `json:"components"`
}

// MarshalJSON gives the same bytes for the same components and options,
// whatever order they were listed in. It leaves out their functions.
func (c *Catalog) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedCatalog{c.options, c.Components()})
}

// ParseCatalog reads what [Catalog.MarshalJSON] wrote.
func ParseCatalog(data []byte) (*Catalog, error) {
	var stored storedCatalog
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("read catalog: %w", err)
	}
	c, err := NewCatalog(stored.Components...)
	if err != nil {
		return nil, err
	}
	return c.With(stored.Options)
}
