package agui

import (
	"cmp"

	"github.com/runnel-dev/runnel/internal/wire"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// Interrupt ends the AG-UI run with an interrupt for each call that waits on a
// person, or else with success and the calls that the client is to run. One
// must wait.
func (e *Encoder) Interrupt() error {
	o := outcome{Type: "success"}
	for _, c := range e.state.Waiting() {
		if !c.Client {
			o.Interrupts = append(o.Interrupts, interruptFor(e.state, c, e.opts.Reader))
		} else if e.state.MayDecide(e.opts.Reader, c) {
			o.Pending = append(o.Pending, c.ID)
		}
	}
	if len(o.Interrupts) > 0 {
		o.Type, o.Pending = "interrupt", nil
	}
	e.suspendSubagents(o.Interrupts)
	e.finish(o, metadata{})
	return e.err
}

// Abandon ends the AG-UI run with an error, though the run in the log goes on.
func (e *Encoder) Abandon(code, detail string) error {
	e.emit(runError{Type: "RUN_ERROR", Message: detail, Code: code})
	e.done = true
	return e.err
}

// Empty writes an AG-UI run that has nothing to say but its preamble.
func Empty(sink Sink, opts Options) error {
	e := NewEncoder(sink, opts)
	if err := e.Open(nil); err != nil {
		return err
	}
	e.finish(outcome{Type: "success"}, metadata{})
	return e.err
}

// Idle writes an AG-UI run that only restates a thread's messages.
func Idle(sink Sink, opts Options, history []*pb.Message) error {
	e := NewEncoder(sink, opts)
	if err := e.Open(nil); err != nil {
		return err
	}
	e.snapshot(e.storedMessages(history))
	e.finish(outcome{Type: "success"}, metadata{})
	return e.err
}

func (e *Encoder) finishIfEnded() {
	switch end := e.state.End; {
	case end == nil || e.skipping:
	case end.Outcome == pb.Ended_COMPLETED:
		e.finish(outcome{Type: "success"}, metadata{})
	case end.Outcome == pb.Ended_CANCELLED:
		e.finish(outcome{Type: "cancelled"}, metadata{Code: end.Code})
	default:
		e.emit(runError{"RUN_ERROR", cmp.Or(end.Detail, "the run failed"), end.Code, e.totals()})
		e.done = true
	}
}

func (e *Encoder) finish(o outcome, meta metadata) {
	e.emit(runFinished{"RUN_FINISHED", e.opts.ThreadID, e.opts.RunID, o, wire.Output(e.state), e.totals(), meta})
	e.done = true
}

func (e *Encoder) count(u *pb.Usage) {
	if e.state.Seq > e.opts.UsageAfter {
		e.usage = run.AddUsage(e.usage, u)
	}
}

func (e *Encoder) totals() []usage {
	var totals []usage
	for _, u := range e.usage {
		totals = append(totals, usage{
			Model: u.Model, InputTokens: u.InputTokens, OutputTokens: u.OutputTokens, TotalTokens: u.InputTokens + u.OutputTokens,
			ReasoningTokens: u.ReasoningTokens, CachedInputTokens: u.CacheReadTokens, CacheWriteInputTokens: u.CacheWriteTokens,
		})
	}
	return totals
}
