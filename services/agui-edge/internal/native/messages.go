package native

import (
	"net/http"

	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/internal/wire"
	"github.com/runnel-dev/runnel/pkg/api"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/agui-edge/internal/thread"
)

func (a server) messages(w http.ResponseWriter, r *http.Request, actor *pb.Actor) error {
	s, err := a.load(r, actor)
	if err != nil {
		return err
	}
	messages, err := thread.Through(r.Context(), a.Runs.Log(), s)
	if err != nil {
		return err
	}
	out := api.Conversation{Thread: s.Spec.Thread}
	for _, m := range messages {
		out.Messages = append(out.Messages, messageOf(m))
	}
	edge.WriteJSON(w, http.StatusOK, out)
	return nil
}

func messageOf(m *pb.Message) api.Message {
	m = run.ConcealMessage(m)
	out := api.Message{ID: m.Id, Role: wire.Word(m.Role), Run: m.Run, Text: run.TextOf(m), Reasoning: m.Reasoning, Call: m.Call, Result: resultOf(m.Result)}
	for _, p := range m.Parts {
		if data := p.GetData(); data != "" {
			out.Data = append(out.Data, wire.JSON(data))
		}
		if f := p.GetFile(); f != nil {
			out.Files = append(out.Files, fileOf(f))
		}
	}
	for _, f := range m.Result.GetFiles() {
		out.Files = append(out.Files, fileOf(f))
	}
	for _, c := range m.Calls {
		out.Calls = append(out.Calls, api.Call{ID: c.Id, Tool: c.Tool, Input: wire.JSON(c.Input)})
	}
	if a := m.Approved; a != nil {
		out.Approved = &api.Approved{By: a.By, Edited: a.Edited}
	}
	for _, c := range m.Components {
		out.Components = append(out.Components, wire.ComponentOf(c))
	}
	return out
}
