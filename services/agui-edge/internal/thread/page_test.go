package thread_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/oklog/ulid/v2"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/agui-edge/internal/thread"
)

// A chat is a thread that a test writes as a runner would.
type chat struct {
	*testing.T
	log    *log.Log
	thread log.Thread
	tree   run.Tree
}

func openChat(t *testing.T) *chat {
	t.Parallel()
	return &chat{T: t, log: bustest.Log(t, bustest.Server(t)), thread: log.Thread{Header: &pb.Header{Thread: "t"}, Head: &pb.Head{}}}
}

// turn stores a question with that id, and its answer. A nil message is the start.
func (c *chat) turn(after *pb.Message, id string) {
	r, text := ulid.Make().String(), run.TextParts(strings.Repeat("word ", 100))
	messages := []*pb.Message{
		{Id: id, Run: r, Role: pb.Message_USER, Parent: after.GetId(), ParentRun: after.GetRun(), Parts: text},
		{Id: r + "_1", Run: r, Role: pb.Message_ASSISTANT, Parent: id, Parts: text},
	}
	head := proto.CloneOf(c.thread.Head)
	head.Leaf = messages[1].Id
	head.UncheckedIds = head.UncheckedIds || slices.ContainsFunc(c.tree.Path(after), func(m *pb.Message) bool { return m.Id == id })
	c.tree.Add(messages...)
	var err error
	if c.thread, err = c.log.Record(c.Context(), c.thread, head, messages); err != nil {
		c.Fatal(err)
	}
}

func (c *chat) page(active *run.State, q log.Query) ([]*pb.Message, string) {
	page, next, err := thread.Page(c.Context(), c.log, c.thread, active, q)
	if err != nil || len(page) > q.Limit || next != "" && len(page) < q.Limit {
		c.Fatalf("%+v gives %d messages and %q: %v", q, len(page), next, err)
	}
	return page, next
}

// check reads all pages from the query on.
func (c *chat) check(active *run.State, q log.Query, want []*pb.Message) {
	c.Helper()
	var got, page []*pb.Message
	for more := true; more; more = q.Before != "" {
		page, q.Before = c.page(active, q)
		got = slices.Concat(page, got)
	}
	if !slices.EqualFunc(got, want, func(a, b *pb.Message) bool { return a.Id == b.Id && a.Run == b.Run }) {
		c.Fatalf("pages of %d give %d messages that are not the conversation's %d", q.Limit, len(got), len(want))
	}
}

func TestPagesAddUpToTheConversation(t *testing.T) {
	c, random := openChat(t), rand.New(rand.NewPCG(1, 2))
	somewhere := func() *pb.Message {
		if m := c.tree.Leaf(); m == nil || random.IntN(12) > 0 {
			return m
		}
		return c.tree.Messages[random.IntN(len(c.tree.Messages))|1]
	}
	for i := range 72 {
		after := somewhere()
		id := fmt.Sprint("u ", len(c.tree.Path(after))) // An edit keeps its id.
		if i > 55 && i%5 == 0 {
			id = "u 0"
		}
		c.turn(after, id)
		q := log.Query{Limit: 1 + random.IntN(20)}
		c.check(nil, q, c.tree.Conversation(c.tree.Leaf()))

		active := &run.State{ID: ulid.Make().String(), Spec: &pb.Spec{Input: []*pb.Message{{}, {Id: []string{"", "", "u 0"}[i%3]}, {}}}}
		if base := somewhere(); base != c.tree.Leaf() {
			active.Spec.After = run.PointOf(base)
		}
		before := c.tree.Conversation(c.tree.Base(active))
		c.check(active, q, append(before, active.Follow(before)...))
	}
}

func TestACursorKeepsToItsBranchAndItsThread(t *testing.T) {
	c := openChat(t)
	for i := range 5 {
		c.turn(c.tree.Leaf(), fmt.Sprint(i))
	}
	old := c.tree.Path(c.tree.Leaf())
	_, next := c.page(nil, log.Query{Limit: 3})
	c.turn(nil, "0")
	c.check(nil, log.Query{Limit: 3, Before: next}, old[:7])

	if err := c.log.Erase(t.Context(), c.thread); err != nil {
		t.Fatal(err)
	}
	for _, bad := range []string{next, "x", "1 r", "-1 r m", "0 r m", "999999 r m"} {
		if _, _, err := thread.Page(t.Context(), c.log, c.thread, nil, log.Query{Limit: 3, Before: bad}); !errors.Is(err, thread.ErrCursor) {
			t.Errorf("the cursor %q gives %v", bad, err)
		}
	}
}

func TestAPageReadsLittleMoreThanItReturns(t *testing.T) {
	c := openChat(t)
	for i := range 200 {
		c.turn(c.tree.Leaf(), fmt.Sprint(i))
	}
	// Ids that no runner has checked cost one reading of the thread, not one for each page.
	for _, unchecked := range []bool{false, true} {
		c.thread.Head.UncheckedIds = unchecked
		for q, first := (log.Query{Limit: 50}), true; first || q.Before != ""; first = false {
			before := c.log.Conn().Stats().InMsgs
			_, q.Before = c.page(nil, q)
			if read := c.log.Conn().Stats().InMsgs - before; read > 100 && (!first || !unchecked) {
				t.Fatalf("a page of 25 records took %d messages from NATS", read)
			}
		}
	}
}
