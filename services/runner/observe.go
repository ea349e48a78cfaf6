package runner

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/runnel-dev/runnel/internal/telemetry/tracecontext"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// observe starts the driver's span. A new run that names no span takes this one,
// so that it has one trace even if its edge does not trace.
func (d *driver) observe(ctx context.Context) context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	state := d.loop.State
	ctx, d.observer = d.opts.Telemetry.Drive(ctx, state, d.cmd, d.modelLabel)
	if d.out.At() == 0 && state.Spec.Trace == nil {
		state.Spec.Trace = tracecontext.Of(ctx)
	}
	return ctx
}

func (p Profile) label() string { return cmp.Or(p.ModelName, p.Alias) }

func (d *driver) modelLabel(step *pb.StepStarted) string {
	if step.GetModel() != "" || d.agent == nil {
		return step.GetModel()
	}
	_, profile := d.agent.model(step.GetPlan())
	return profile.label()
}

// stored reports one append to the metrics and the log.
func (d *driver) stored(ctx context.Context, frames []*pb.Frame, took time.Duration) {
	d.mu.Lock()
	state := d.loop.State
	d.observer.Stored(state, frames, took)
	id, agent, began, woken := state.ID, state.Spec.Agent, state.StartedAt, state.HasParked && counts(state)
	d.mu.Unlock()

	if i := slices.IndexFunc(frames, func(f *pb.Frame) bool { return f.GetClaimed() != nil }); i >= 0 {
		if frames[i].GetClaimed().Takeover {
			d.opts.Logger.InfoContext(ctx, "took a run over", "run", id, "agent", agent)
		}
		if woken {
			d.work.Go(func() { _ = d.log.Recount(ctx, id) }) // After a failure it is done when the run rests.
		}
	}
	if last := frames[len(frames)-1]; last.GetEnded() != nil && d.opts.Logger.Enabled(ctx, slog.LevelInfo) {
		end := last.GetEnded()
		attrs := []any{"run", id, "agent", agent, "outcome", strings.ToLower(end.Outcome.String()), "seconds", float64(last.Time.AsTime().Sub(began).Milliseconds()) / 1000}
		if end.Code != "" {
			attrs = append(attrs, "code", end.Code)
		}
		d.opts.Logger.InfoContext(ctx, "run ended", attrs...)
	}
}

// counts reports whether a run counts among the parked. A sub-agent's does not, since
// the topmost run waits on the same person.
func counts(state *run.State) bool { return state.Spec.Depth == 0 }
