package api

import "github.com/go-json-experiment/json/jsontext"

// An AgentList has the agents that the caller may use, by name.
type AgentList struct {
	Agents []Agent `json:"agents"`
}

// An Agent is an agent as one caller finds it.
type Agent struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	Default     bool   `json:"default" doc:"It answers those who name no agent."`
	Tools       []Tool `json:"tools" doc:"Those that the caller's roles admit."`

	Prompts []string `json:"prompts,omitempty" doc:"First messages that a chat may suggest."`
}

// A Tool is something that an agent can call.
type Tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Kind        string         `json:"kind" enum:"read,action"`
	Input       jsontext.Value `json:"input,omitzero" doc:"The JSON Schema of its arguments."`
}

// A Caller is who a credential stands for.
type Caller struct {
	Subject string   `json:"subject"`
	Tenant  string   `json:"tenant,omitzero"`
	Issuer  string   `json:"issuer,omitzero"`
	Client  string   `json:"client,omitzero" doc:"The OAuth client that acts for the subject, unless it is one of the operator's own."`
	Roles   []string `json:"roles"`
	Scopes  []string `json:"scopes"`
}
