//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-dev/runnel/e2e/chaos/internal/check"
	"github.com/runnel-dev/runnel/internal/proctest"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// wakeReplacedRunner pauses a runner in the middle of a reply, lets another
// finish the run, and wakes the first, which still takes the run for its own.
// A runner exits only once it has tried to write, so no timing is involved.
func wakeReplacedRunner(t *testing.T, program string) []check.Violation {
	s := newSite(t)
	s.StartNATS(1)
	first, second := s.Service(program, "runner", 0), s.Service(program, "runner", 1)
	first.Up()
	s.startEdges(1, "agui-edge")

	c, paused := s.client("job", 0), false
	c.follow(c.start("thread", "held charge"), func(f *pb.Frame) {
		switch {
		case strings.Contains(f.GetText().GetDelta(), "here") && !paused: // By now its deltas are journaled.
			paused = true
			first.Freeze()
			second.Up()
		case f.GetClaimed().GetTakeover():
			close(s.gate)
		}
	})
	first.Thaw()
	first.Drain()
	s.AwaitIdle()
	return s.evidence().Check()
}

func TestAReplacedRunnerAddsNothing(t *testing.T) {
	t.Parallel()
	for _, v := range wakeReplacedRunner(t, proctest.Binary("runnel")) {
		t.Error(v)
	}
}

func TestTheCheckerCatchesARunnerWithoutFencing(t *testing.T) {
	t.Parallel()
	found := wakeReplacedRunner(t, unfenced(t.Context(), t))
	for _, v := range found {
		t.Log("caught:", v)
	}
	if !slices.ContainsFunc(found, func(v check.Violation) bool { return v.Rule == check.Numbered }) {
		t.Error("the checker did not see the replaced runner's frames")
	}
}

// unfenced builds a runnel whose appends follow whatever the run's last message
// is, rather than the last one that the driver knows of.
func unfenced(ctx context.Context, t *testing.T) string {
	const anchor = "\tp := l.runPlace(h.Run)\n"
	const mutation = "for err := ErrConflict; err != nil && ctx.Err() == nil; { _, after, err = l.Tail(ctx, h.Run) }\n"
	original, err := filepath.Abs("../../pkg/log/runs.go")
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(original)
	if err != nil || strings.Count(string(source), anchor) != 1 {
		t.Fatalf("%s must hold %q once: %v", original, anchor, err)
	}
	dir := t.TempDir()
	mutant := proctest.Write(t, dir, "runs.go", strings.Replace(string(source), anchor, anchor+mutation, 1))
	overlay := proctest.Write(t, dir, "overlay.json", fmt.Sprintf(`{"Replace": {%q: %q}}`, original, mutant))
	path := filepath.Join(dir, "runnel")
	if out, err := exec.CommandContext(ctx, "go", "build", "-overlay", overlay, "-o", path, "../../cmd/runnel").CombinedOutput(); err != nil {
		t.Fatalf("build the mutant: %v\n%s", err, out)
	}
	return path
}
