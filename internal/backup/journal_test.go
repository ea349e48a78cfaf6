package backup_test

import (
	"bytes"
	"testing"

	"github.com/oklog/ulid/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/runnel-dev/runnel"
	"github.com/runnel-dev/runnel/internal/backup"
	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// dieInMidReply leaves a run whose last frames are only in a journal, and returns all its frames.
func dieInMidReply(t *testing.T, l *log.Log) (id string, frames []*pb.Frame) {
	ctx, ana := bustest.Context(t), &pb.Principal{Tenant: "home", Subject: "ana"}
	h := &pb.Header{Owner: ana, Thread: "t", Run: ulid.Make().String()}
	must(l.Record(ctx, must(l.Thread(ctx, h)), &pb.Head{Active: &pb.Head_Turn{Run: h.Run, Agent: "shop", Key: log.StartKey(h, "k")}}, nil))
	check(t, l.Enqueue(ctx, &pb.Command{Id: h.Run, Run: h.Run, Kind: &pb.Command_Drive{Drive: &pb.Drive{}}}))
	out := l.NewWriter(h)
	defer out.Close()
	store := func(f *pb.Frame) {
		f.Seq, f.Time = uint32(len(frames)+1), timestamppb.Now()
		frames = append(frames, f)
		check(t, out.Append(ctx, []*pb.Frame{f}, func() *pb.Frame { return nil }))
	}
	hello := &pb.Message{Id: "q", Role: pb.Message_USER, Parts: []*pb.Part{{Kind: &pb.Part_Text{Text: "Hello"}}}}
	spec := &pb.Spec{Actor: &pb.Actor{Principal: ana}, Agent: "shop", Thread: h.Thread, Key: "k", Input: []*pb.Message{hello}}
	store(&pb.Frame{Kind: &pb.Frame_Started{Started: &pb.Started{Spec: spec}}})
	store(&pb.Frame{Kind: &pb.Frame_Claimed{Claimed: &pb.Claimed{Epoch: 1, Runner: "dead"}}})
	store(&pb.Frame{Kind: &pb.Frame_StepStarted{StepStarted: &pb.StepStarted{Message: "m"}}})
	bustest.Eventually(t, "a delta is journaled", func() bool {
		store(&pb.Frame{Kind: &pb.Frame_Text{Text: &pb.Text{Delta: ulid.Make().String()}}})
		return out.Due() != nil
	})
	return h.Run, frames
}

func TestFramesThatAreOnlyInAJournalAreRestored(t *testing.T) {
	t.Parallel()
	ctx, server := bustest.Context(t), bustest.Server(t)
	dead := must(log.Open(ctx, connect(t, server), log.Options{Provision: true, Partitions: 2}))
	id, seen := dieInMidReply(t, dead)
	dead.Close()
	var file bytes.Buffer
	must(backup.Save(ctx, dead.Conn(), "runnel", &file, nil))

	for resume, outcome := range map[bool]string{false: "cancelled", true: "completed"} {
		dir := t.TempDir()
		must(restoreIn(t, dir, file.Bytes(), backup.Options{Resume: resume}))
		s := open(t, runnel.Process{Data: dir})
		restored := all(s.as("ana").Frames(ctx, id, 0))
		for i := 1; i < len(seen); i++ { // The first is not shown as it is stored.
			if !proto.Equal(restored[i], seen[i]) {
				t.Fatalf("resume %v: %v came back as %v", resume, seen[i], restored[i])
			}
		}
		if r := s.ended(id); r.Outcome != outcome {
			t.Errorf("resume %v: the run ended as %+v", resume, r)
		}
	}
}
