package agui

import (
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/runnel-dev/runnel/internal/wire"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// readEarlier keeps the id and text of each user and assistant message. Their
// media is not decoded, and their shape is no reason to refuse a request.
func (in *Input) readEarlier(messages []inputMessage) error {
	for i, m := range messages {
		role := pb.Message_USER
		switch m.Role {
		case "user":
		case "assistant":
			role = pb.Message_ASSISTANT
		default:
			in.BeyondText = in.BeyondText || m.Role == "tool" || m.Role == "reasoning"
			continue
		}
		if err := wire.CheckID(wire.Item("/messages", i)+"/id", m.ID); err != nil {
			return err
		}
		text, only := textOf(m)
		in.Earlier = append(in.Earlier, &pb.Message{Id: m.ID, Role: role, Parts: run.TextParts(text)})
		in.BeyondText = in.BeyondText || !only
	}
	return nil
}

// textOf returns a message's text, and whether that is all of it.
func textOf(m inputMessage) (text string, only bool) {
	only = len(m.ToolCalls) == 0
	if m.Content.Kind() != '[' {
		err := json.Unmarshal(m.Content, &text, marshalling)
		return text, only && (err == nil || wire.Absent(m.Content))
	}
	var parts []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	only = json.Unmarshal(m.Content, &parts, marshalling) == nil && only
	var texts []string
	for _, p := range parts {
		if p.Type == "text" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n"), only && len(texts) == len(parts)
}

// A storedPart is a piece of a user's message in a snapshot.
type storedPart struct {
	Type     string       `json:"type"`
	Text     string       `json:"text,omitzero"`
	Source   fileSource   `json:"source,omitzero"`
	Metadata fileMetadata `json:"metadata,omitzero"`
}

// A fileSource refers to a file of the thread by its id.
type fileSource struct {
	Type     string `json:"type"`
	Value    string `json:"value"`
	MimeType string `json:"mimeType"`
}

type fileMetadata struct {
	Filename string `json:"filename,omitzero"`
}

// userMessage restates a user's message: as text, or as parts if it has files.
func userMessage(m *pb.Message) message {
	text := run.TextOf(m)
	var parts []storedPart
	for f := range run.Files([]*pb.Message{m}) {
		kind := "document"
		if strings.HasPrefix(f.MediaType, "image/") {
			kind = "image"
		}
		parts = append(parts, storedPart{Type: kind, Source: fileSource{"file", f.Id, f.MediaType}, Metadata: fileMetadata{f.Name}})
	}
	if parts == nil {
		return message{ID: m.Id, Role: "user", Content: &text}
	}
	if text != "" {
		parts = append([]storedPart{{Type: "text", Text: text}}, parts...)
	}
	return message{ID: m.Id, Role: "user", Content: parts}
}
