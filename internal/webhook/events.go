package webhook

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/wire"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// maxInput bounds the arguments in an event. Longer ones are read from the run.
const maxInput = 8 << 10

// kinds has the kind of frame that each event comes from.
var kinds = map[string]string{
	config.ApprovalNeeded: "approval_requested",
	config.RunEnded:       "ended",
	config.ActionUnknown:  "tool_finished",
}

// An event is a request's body.
type event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      data      `json:"data"`
}

type data struct {
	Run      string `json:"run"`
	Thread   string `json:"thread"`
	Agent    string `json:"agent"` // The one that the owner spoke to.
	SubAgent string `json:"subAgent,omitzero"`
	Proposal bool   `json:"proposal,omitzero"`
	Owner    owner  `json:"owner"`

	Call      string         `json:"call,omitzero"`
	Tool      string         `json:"tool,omitzero"`
	Role      string         `json:"role,omitzero"`
	ExpiresAt time.Time      `json:"expiresAt,omitzero"`
	Private   bool           `json:"private,omitzero"`
	Title     string         `json:"title,omitzero"`
	Verb      string         `json:"verb,omitzero"`
	Detail    string         `json:"detail,omitzero"`
	Input     jsontext.Value `json:"input,omitzero"`

	Outcome string `json:"outcome,omitzero"`
	Code    string `json:"code,omitzero"`
}

type owner struct {
	Tenant  string `json:"tenant,omitzero"`
	Issuer  string `json:"issuer,omitzero"`
	Subject string `json:"subject"`
	Client  string `json:"client,omitzero"`
}

// mayTell reports whether a frame can be an event, whatever its run holds. A call
// that becomes a proposal is asked for again in the proposal's run.
func mayTell(f *pb.Frame) bool {
	asked := f.GetApprovalRequested()
	return asked != nil && asked.Proposal == "" || f.GetEnded() != nil || f.GetToolFinished().GetResult().GetStatus() == pb.Result_UNKNOWN
}

// eventOf returns the event for a frame that may tell, or nil. The state is the
// run's newest, except that for an end any will do.
func eventOf(s *run.State, f *pb.Frame) *event {
	spec, who := s.Spec, s.Header().Owner
	e := &event{Timestamp: f.Time.AsTime(), Data: data{
		Run: s.ID, Thread: spec.Thread, Agent: cmp.Or(spec.Lead, spec.Agent), Proposal: spec.Proposal != nil,
		Owner: owner{who.GetTenant(), who.GetIssuer(), who.GetSubject(), who.GetClient()},
	}}
	if spec.Lead != "" {
		e.Data.SubAgent = spec.Agent
	}
	switch k := f.Kind.(type) {
	case *pb.Frame_ApprovalRequested:
		// A sub-agent's request is copied into the topmost run, which decides it.
		c := s.Call(k.ApprovalRequested.Call)
		if spec.Depth > 0 || s.Cancel != nil || s.End != nil || c == nil || !c.Waiting() {
			return nil
		}
		e.Type = config.ApprovalNeeded
		e.Data.ask(c)
	case *pb.Frame_ToolFinished:
		// A sub-agent's result is copied up too, but the action is its own run's.
		c := s.Call(k.ToolFinished.Call)
		if c == nil || c.Under != nil || !c.Started.GetAction() {
			return nil
		}
		e.Type, e.Data.Call, e.Data.Tool = config.ActionUnknown, c.ID, c.Tool
	case *pb.Frame_Ended:
		if spec.Depth > 0 || spec.Silent {
			return nil
		}
		e.Type, e.Data.Outcome, e.Data.Code = config.RunEnded, wire.Word(k.Ended.Outcome), k.Ended.Code
	}
	return e
}

func (d *data) ask(c *run.Call) {
	a := c.Approval
	d.Call, d.Tool, d.Role, d.ExpiresAt, d.Private = c.ID, c.Tool, a.Role, wire.Time(a.ExpiresAt), c.Private
	if c.Under != nil {
		d.SubAgent = c.Agent
	}
	if c.Private {
		return // The wording may quote the arguments.
	}
	d.Title, d.Verb, d.Detail = a.Confirmation.GetTitle(), a.Confirmation.GetVerb(), a.Confirmation.GetDetail()
	if len(a.Input) <= maxInput {
		d.Input = wire.JSON(a.Input)
	}
}
