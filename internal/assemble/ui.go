package assemble

import (
	"maps"
	"slices"
	"strconv"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/pkg/ui"
)

// components returns the operator's components, which take the place of built-in
// ones with the same name. One that has a problem maps to nil.
func components(c *config.Config, p *config.Problems, own []ui.Component) map[string]*ui.Component {
	all := map[string]*ui.Component{}
	add := func(component ui.Component) {
		at := config.Path{"components", component.Name}
		if _, twice := all[component.Name]; twice {
			p.Add(at, "the program has a component of this name too")
		} else if _, err := ui.NewCatalog(component); err != nil {
			p.Add(at, "%s", cause(err, "component", component.Name))
			all[component.Name] = nil
		} else {
			all[component.Name] = &component
		}
	}
	for _, component := range own {
		add(component)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Components)) {
		given := c.Components[name]
		component := ui.Component{
			Name: name, Description: given.Description, Props: given.Props, Children: given.Children,
			Version: given.Version, Streaming: ui.Streaming(given.Streaming), Internal: given.Internal,
		}
		if given.Text != "" {
			component.Text = ui.Template(given.Text)
		}
		add(component)
	}
	return all
}

// catalog returns an agent's catalog, or nil for none. What the model is not
// offered stays in it, for tools to show.
func (b *builder) catalog(at config.Path, c *config.UI) *ui.Catalog {
	if c == nil || c.On != nil && !*c.On {
		return nil
	}
	known := map[string]*ui.Component{}
	for _, component := range ui.Builtin().Components() {
		known[component.Name] = &component
	}
	sandbox := ui.Sandbox()
	if c.Sandbox {
		known[sandbox.Name] = &sandbox
	}
	maps.Copy(known, b.components)

	for i, name := range c.Components {
		at := at.To("components", strconv.Itoa(i))
		switch component, ok := known[name]; {
		case !ok && name == sandbox.Name:
			b.p.Add(at, "the Sandbox runs the model's code in the client; set sandbox: true to allow that")
		case !ok:
			b.p.Unknown(at, "component", name, slices.Collect(maps.Keys(known)))
		case component != nil && component.Internal:
			b.p.Add(at, "is internal, so only tools can show it")
		}
	}
	var chosen []ui.Component
	for name, component := range known {
		if component == nil {
			continue
		}
		own := *component
		if c.Components != nil && !slices.Contains(c.Components, name) && component != &sandbox {
			own.Internal = true
		}
		chosen = append(chosen, own)
	}
	catalog, err := ui.NewCatalog(chosen...)
	if err == nil {
		catalog, err = catalog.With(ui.Options{MaxDepth: c.MaxDepth, MaxNodes: c.MaxNodes})
	}
	if err != nil {
		b.p.Add(at, "%v", err)
	}
	return catalog
}
