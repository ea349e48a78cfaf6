package telemetry

import (
	"context"
	"time"

	"github.com/oklog/ulid/v2"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/runnel-dev/runnel/internal/telemetry/tracecontext"
	"github.com/runnel-dev/runnel/internal/wire"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// What the conventions have no name for.
const (
	runKey      = attribute.Key("runnel.run.id")
	parentKey   = attribute.Key("runnel.run.parent")
	statusKey   = attribute.Key("runnel.run.status")
	epochKey    = attribute.Key("runnel.claim.epoch")
	takeoverKey = attribute.Key("runnel.claim.takeover")
	attemptKey  = attribute.Key("runnel.step.attempt")
	resultKey   = attribute.Key("runnel.call.status")
)

var noSpan = trace.SpanFromContext(context.Background())

// A Drive observes one driver's time with a run. It counts frames once they are
// stored, so that runners that race for a run count nothing twice.
type Drive struct {
	*Telemetry
	span       trace.Span
	run, agent string
	model      string    // Of the newest step.
	taken      time.Time // When an edge took the run. Zero unless its first token is awaited.
	claimed    bool
	modelOf    func(*pb.StepStarted) string
}

// Drive starts a span under the one that the run names, and links it to the one
// that sent the command. The state must not change during the call.
func (t *Telemetry) Drive(ctx context.Context, s *run.State, cmd *pb.Command, modelOf func(*pb.StepStarted) string) (context.Context, *Drive) {
	if t == nil {
		return ctx, nil
	}
	spec := s.Spec
	d := &Drive{Telemetry: t, span: noSpan, run: s.ID, agent: spec.Agent, modelOf: modelOf}
	if step := s.Step(); step != nil {
		d.model = modelOf(step.Started)
	}
	if id, err := ulid.Parse(s.ID); err == nil && spec.Parent == nil && s.Queued == nil && !s.HasParked && !s.Spoke && len(s.Steps) <= 1 {
		d.taken = id.Timestamp()
	}
	if t.tracer == nil {
		return ctx, d
	}
	owner := spec.Actor.GetPrincipal()
	opts := []trace.SpanStartOption{trace.WithAttributes(
		semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName(spec.Agent), runKey.String(s.ID),
		semconv.GenAIConversationID(log.ThreadKey(&pb.Header{Owner: owner, Thread: spec.Thread})),
	)}
	if spec.Parent != nil {
		opts = append(opts, trace.WithAttributes(parentKey.String(spec.Parent.Run)))
	}
	if cmd.Trace != nil {
		opts = append(opts, trace.WithLinks(trace.LinkFromContext(tracecontext.Continue(ctx, cmd.Trace))))
	}
	ctx, d.span = t.tracer.Start(tracecontext.Continue(ctx, spec.Trace), "invoke_agent "+spec.Agent, opts...)
	return ctx, d
}

// Stored takes the frames of one append, how long it took, and a state that includes
// them and does not change during the call. For deltas it allocates nothing.
func (d *Drive) Stored(s *run.State, frames []*pb.Frame, took time.Duration) {
	if d == nil {
		return
	}
	if !d.claimed {
		d.claimed = true
		d.active.Inc()
	}
	d.appendTime.Observe(took.Seconds())
	for _, f := range frames {
		switch k := f.Kind.(type) {
		case *pb.Frame_Text, *pb.Frame_Reasoning, *pb.Frame_CallStarted:
			if !d.taken.IsZero() {
				d.firstToken.WithLabelValues(d.agent).Observe(max(time.Since(d.taken), 0).Seconds())
				d.taken = time.Time{}
			}
		case *pb.Frame_Claimed:
			d.claim(k.Claimed)
		case *pb.Frame_StepStarted:
			d.model = d.modelOf(k.StepStarted)
		case *pb.Frame_StepFinished:
			d.step(wire.Word(k.StepFinished.Stop), k.StepFinished.Usage)
		case *pb.Frame_StepWithdrawn:
			d.step(k.StepWithdrawn.Code, k.StepWithdrawn.Usage)
		case *pb.Frame_ToolFinished:
			d.result(s.Call(k.ToolFinished.Call), k.ToolFinished.Result)
		case *pb.Frame_Queued:
			d.span.SetAttributes(statusKey.String("queued"))
		case *pb.Frame_Released:
			d.span.SetAttributes(statusKey.String("released"))
		case *pb.Frame_Parked:
			d.parks.WithLabelValues(d.agent, wire.Word(k.Parked.On)).Inc()
			d.span.SetAttributes(statusKey.String("parked"))
		case *pb.Frame_Ended:
			d.end(k.Ended)
		}
	}
}

func (d *Drive) claim(c *pb.Claimed) {
	if c.Epoch == 1 {
		d.started.WithLabelValues(d.agent).Inc()
	}
	if c.Takeover {
		d.takeovers.WithLabelValues(d.agent).Inc()
	}
	d.span.SetAttributes(epochKey.Int(int(c.Epoch)), takeoverKey.Bool(c.Takeover))
}

func (d *Drive) step(outcome string, u *pb.Usage) {
	d.attempts.WithLabelValues(d.model, outcome).Inc()
	for kind, n := range map[string]uint32{
		"input": u.GetInputTokens(), "output": u.GetOutputTokens(), "reasoning": u.GetReasoningTokens(),
		"cache_read": u.GetCacheReadTokens(), "cache_write": u.GetCacheWriteTokens(),
	} {
		if n > 0 {
			d.tokens.WithLabelValues(d.agent, d.model, kind).Add(float64(n))
		}
	}
	if u.GetCostNanos() > 0 {
		d.cost.WithLabelValues(d.agent, d.model).Add(float64(u.CostNanos) / 1e9)
	}
}

// result counts a call under its tool's name only if the operator chose that name.
func (d *Drive) result(c *run.Call, r *pb.Result) {
	if c == nil || c.Under != nil {
		return // A sub-agent's own driver counts it.
	}
	tool := c.Tool
	if c.Client {
		tool = "(client)"
	} else if c.Invented {
		tool = "(invented)"
	}
	d.calls.WithLabelValues(tool, wire.Word(r.GetStatus())).Inc()
}

func (d *Drive) end(e *pb.Ended) {
	outcome := wire.Word(e.Outcome)
	d.ended.WithLabelValues(d.agent, outcome, e.Code).Inc()
	d.span.SetAttributes(statusKey.String(outcome))
	if e.Outcome == pb.Ended_FAILED {
		fail(d.span, e.Code)
	}
}

// Leave ends the driver's time. One that lost the race for the run leaves no span.
func (d *Drive) Leave(err error) {
	if d == nil || !d.claimed {
		return
	}
	d.active.Dec()
	if err != nil {
		fail(d.span, "run_lost")
	}
	d.span.End()
}

// fail marks a span by a code. An error's text could quote a user, so it is left out.
func fail(span trace.Span, code string) {
	span.SetAttributes(semconv.ErrorTypeKey.String(code))
	span.SetStatus(codes.Error, "")
}
