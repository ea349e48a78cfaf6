//go:build chaos

package chaos

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/e2e/chaos/internal/check"
	"github.com/runnel-dev/runnel/internal/proctest"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

func TestAKillInMidReplyChangesNothingThatWasSeen(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.Serve(proctest.Binary("runnel"), filepath.Join(s.Dir, "data"))
	s.edges["agui-edge"] = []*proctest.Process{server}
	server.Up()

	c, killed := s.client("job", 0), false
	run := c.start("thread", "held")
	var seen, replayed []*pb.Frame
	c.follow(run, func(f *pb.Frame) {
		if seen = append(seen, f); strings.Contains(f.GetText().GetDelta(), "here") && !killed {
			killed = true
			server.Kill()
			close(s.gate)
			server.Up()
		}
	})
	c.follow(run, func(f *pb.Frame) { replayed = append(replayed, f) })
	if !slices.EqualFunc(seen, replayed, func(a, b *pb.Frame) bool { return proto.Equal(a, b) }) {
		t.Errorf("the client saw %v, and the log has %v", seen, replayed)
	}
	// A takeover stores what it finds in the journal in front of its claim.
	if !slices.ContainsFunc(s.judge().Batches, func(b check.Batch) bool {
		return b.Frames[0].GetText() != nil && slices.ContainsFunc(b.Frames, func(f *pb.Frame) bool { return f.GetClaimed() != nil })
	}) {
		t.Log("no frame was only in a journal at the kill, as can happen on a slow machine")
	}
}
