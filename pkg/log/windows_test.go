package log_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

func TestAWindowIsReadOnceAndStaysThatOfItsHead(t *testing.T) {
	t.Parallel()
	server, header := bustest.Server(t), &pb.Header{Owner: lister, Thread: "t"}
	writer, reader := bustest.Log(t, server), bustest.Log(t, server)
	var heads []log.Thread
	var ids []string
	add := func(n int) {
		for range n {
			th := must(writer.Thread(t.Context(), header))
			head, m := proto.CloneOf(th.Head), &pb.Message{Id: fmt.Sprint(len(ids)), Parent: th.Head.Leaf}
			head.Leaf = m.Id
			heads, ids = append(heads, must(writer.Record(t.Context(), th, head, []*pb.Message{m}))), append(ids, m.Id)
		}
	}
	// check reads a window that spans these messages, and returns how much NATS sent for it.
	check := func(what string, first, last int) uint64 {
		t.Helper()
		th, before := heads[last], reader.Conn().Stats().InMsgs
		if th.Head.Window = 0; first > 0 {
			th.Head.Window = uint64(heads[first].At)
		}
		got := must(reader.Window(t.Context(), th)).Messages
		if !slices.EqualFunc(got, ids[first:last+1], func(m *pb.Message, id string) bool { return m.Id == id }) {
			t.Fatalf("%s has %v, not messages %d to %d", what, got, first, last)
		}
		got[0].Id = "changed by its reader"
		return reader.Conn().Stats().InMsgs - before
	}

	add(60)
	if sent := check("the first window", 0, 59); sent > 70 {
		t.Errorf("60 records took %d messages", sent)
	}
	add(2)
	if sent := check("the next window", 0, 61); sent > 10 {
		t.Errorf("2 new records took %d messages", sent)
	}
	check("an older head's window", 0, 40)
	check("a window that has moved on", 30, 61)
	check("a window that has moved back", 0, 61)

	if err := writer.Erase(t.Context(), heads[61]); err != nil {
		t.Fatal(err)
	}
	add(1)
	if tree := must(reader.Tree(t.Context(), heads[62])); len(tree.Messages) != 1 {
		t.Errorf("a thread with a deleted one's id has %v", tree.Messages)
	}
}
