package config

import "encoding/json"

// A Component is a kind of UI node that the operator's own clients draw.
type Component struct {
	Description string          `yaml:"description" doc:"Tells the model what it is for."`
	Props       json.RawMessage `yaml:"props" doc:"The JSON Schema of its props."`
	Children    bool            `yaml:"children" doc:"It is a layout, which holds other nodes."`
	Version     int             `yaml:"version" max:"1000000" doc:"What a client must name to get it. The default is 1."`
	Streaming   string          `yaml:"streaming" enum:"complete,partial,items" doc:"How much of it is previewed while it is written. The default is complete."`
	Internal    bool            `yaml:"internal" doc:"Only tools can show it."`
	// Text is a template, with placeholders such as {title}.
	Text string `yaml:"text" doc:"Its plain text, with placeholders such as {title}."`
}

// UI lets an agent show trees.
type UI struct {
	// On is set where the file has true or false in place of the mapping.
	On *bool `yaml:",scalar"`
	// Components are those that the model may use. Nil means all.
	Components []string `yaml:"components" doc:"Those that the model may use. The default is all."`
	Sandbox    bool     `yaml:"sandbox" doc:"Adds the Sandbox, which runs the model's code in the client."`
	MaxDepth   int      `yaml:"max_depth" max:"32" doc:"Bounds a tree's depth. The default is 12."`
	MaxNodes   int      `yaml:"max_nodes" max:"10000" doc:"Bounds a tree's nodes. The default is 200."`
}
