package api

import "github.com/go-json-experiment/json/jsontext"

// A Conversation is a thread's messages, oldest first.
type Conversation struct {
	Thread   string    `json:"thread"`
	Messages []Message `json:"messages"`
}

// A Message is one entry of a conversation.
type Message struct {
	ID         string           `json:"id"`
	Role       string           `json:"role" doc:"user, assistant, tool, or event for something from outside the turn."`
	Run        string           `json:"run"`
	Text       string           `json:"text,omitzero"`
	Data       []jsontext.Value `json:"data,omitempty"`
	Files      []File           `json:"files,omitempty"`
	Reasoning  string           `json:"reasoning,omitzero"`
	Calls      []Call           `json:"calls,omitempty"`
	Call       string           `json:"call,omitzero" doc:"The call that a tool message answers."`
	Result     *Result          `json:"result,omitzero"`
	Components []Component      `json:"components,omitempty" doc:"The UI trees that a tool message's call showed."`
	Approved   *Approved        `json:"approved,omitzero" doc:"Set if a tool message's call asked for an approval, and got it."`
}

// Approved is what a thread keeps of a call's approval. Its run has the rest.
type Approved struct {
	By     string `json:"by,omitzero"`
	Edited bool   `json:"edited,omitzero" doc:"The decider changed the arguments."`
}

// A File is an attachment, or what a tool gave. It is downloaded through its
// run, unless it has a URL.
type File struct {
	ID        string `json:"id,omitzero"`
	URL       string `json:"url,omitzero" doc:"Where a tool's file is, if it has no id."`
	Name      string `json:"name,omitzero"`
	MediaType string `json:"mediaType"`
	Size      uint64 `json:"size"`
}
