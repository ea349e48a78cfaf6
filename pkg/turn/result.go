package turn

import (
	"time"

	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A Result is what has come of a turn.
type Result struct {
	Thread string
	Run    string
	// Text is the reply: what each model call wrote, a blank line between them,
	// without the attempts that were withdrawn.
	Text string
	// Components holds the UI trees, the newest under each id.
	Components []*pb.Component
	// Files holds what tools gave to the caller. One that has no URL is read
	// with the log's OpenBlob, under the header of State.
	Files []run.File
	// Permission lists the scopes that the user would have to grant for the
	// agent to go on. It is nil if the agent needs none.
	Permission []string
	// Actions lists every tool that ran under a delegated scope, reads too,
	// however it and the turn ended.
	Actions []Action
	// Ran lists every tool that ran, under a scope or not.
	Ran []Action
	// Outcomes has an entry for each action that ran or needed an approval, and
	// for each call that was refused for any reason but a missing scope.
	Outcomes []Outcome
	// Asks holds what the caller is to decide or answer, once the turn has
	// nothing else to do. Only a turn under ASK has any.
	Asks []Ask
	// Settled holds the asks that the caller has dealt with, in the order of their calls.
	Settled []Ask
	// Open says that the run or one of its proposals has yet to end.
	Open bool
	// Err says why the turn did not succeed. It is nil otherwise.
	Err *Error
	// UpdatedAt is the time of the newest frame, of the run or of a proposal.
	UpdatedAt time.Time
	// State is the fold of the turn's own run.
	State *run.State
}

// An Ask is a call that waits for the turn's caller.
type Ask struct {
	Run  *run.State // The turn's own run, or a proposal.
	Call *run.Call
}

// A Status says what became of a call.
type Status string

// Pending and Running may yet change. The rest are final.
const (
	Pending   Status = "pending"   // It waits for a decision.
	Running   Status = "running"   // It has no result yet.
	Succeeded Status = "succeeded" // It ran.
	Failed    Status = "failed"    // It was allowed, but could not run or gave an error.
	Rejected  Status = "rejected"  // The policy, a person or the clock said no.
	Cancelled Status = "cancelled" // It was stopped before it had any effect.
	Unknown   Status = "unknown"   // It started, and nobody knows whether it took effect.
)

// An Action is a call that ran. The word is PACT's, and covers reads too.
type Action struct {
	Tool string `json:"tool"`
	// ArgsHash is the SHA-256 of the arguments in canonical JSON (RFC 8785), as
	// unpadded base64url.
	ArgsHash string   `json:"argsHash"`
	Scopes   []string `json:"scopes"` // The delegated scopes that allowed it.
	Status   Status   `json:"status"`
}

// An Outcome is what became of a call that a caller must not guess about.
type Outcome struct {
	Tool    string  `json:"tool"`
	Status  Status  `json:"status"`
	Summary Summary `json:"summary"`
	Role    string  `json:"role,omitempty"` // The role that decides, if any.

	// Proposal names the call's own run, if it has one. The model has then
	// written its reply without seeing Result or Error, which only a proposal has.
	Proposal string `json:"proposal,omitempty"`
	Result   string `json:"result,omitempty"` // What the tool returned.
	Error    string `json:"error,omitempty"`  // What happened instead.
}

// A Summary is a call in the words that an approver would be shown.
type Summary struct {
	Title  string `json:"title"`
	Detail string `json:"detail,omitempty"`
}

// Codes of an [Error]. It may also have any other with which a run can end.
const (
	CodeTimeout      = "timeout"
	CodeCancelled    = "cancelled"
	CodeActionFailed = "action_failed"   // An approved proposal failed.
	CodeUnknown      = "outcome_unknown" // An approved proposal may or may not have taken effect.
)

// An Error says why a turn did not succeed.
type Error struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Cancelled says that the turn was stopped, by its timeout or otherwise.
	Cancelled bool `json:"-"`
}

func (e *Error) Error() string { return e.Detail }

func errTimeout() *Error {
	return &Error{Code: CodeTimeout, Detail: "the turn ran out of time and was cancelled", Cancelled: true}
}

func errUnconfirmedTimeout() *Error {
	return &Error{Code: CodeTimeout, Detail: "the turn ran out of time and will be cancelled; no runner has confirmed that yet", Cancelled: true}
}
