package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A Thread is a thread's head as of one record.
type Thread struct {
	Header *pb.Header
	Head   *pb.Head
	At     Position // Zero for a thread that does not exist yet.
}

// Thread returns the newest head of the thread that h names.
func (l *Log) Thread(ctx context.Context, h *pb.Header) (Thread, error) {
	record := &pb.ThreadRecord{}
	at, err := l.lastInto(ctx, l.threadPlace(h), record)
	if err != nil {
		return Thread{}, fmt.Errorf("read a thread: %w", err)
	}
	if record.Head == nil {
		record.Head = &pb.Head{}
	}
	return Thread{Header: h, Head: record.Head, At: at}, nil
}

// A Window is the end of a thread that prompts are made from.
type Window struct {
	// Messages lead to the thread's leaf, oldest first. The first has a parent
	// if the thread began before the window.
	Messages []*pb.Message
	// Starts gives, for each of their runs, the head's window that begins with it.
	Starts map[string]Position
}

// Window reads the thread's prompt window, and no record before it.
func (l *Log) Window(ctx context.Context, t Thread) (Window, error) {
	tree, starts, err := l.readFrom(ctx, t, Position(t.Head.Window))
	return Window{Messages: tree.Path(tree.Leaf()), Starts: starts}, err
}

// BranchWindow reads the whole thread for a run that follows an earlier point.
// The window is the run's branch, with whatever the thread has of the run itself.
func (l *Log) BranchWindow(ctx context.Context, t Thread, runID string, spec *pb.Spec) (Window, error) {
	tree, starts, err := l.readFrom(ctx, t, 0)
	last := tree.Leaf()
	if last.GetRun() != runID {
		last = tree.Base(&run.State{ID: runID, Spec: spec})
	}
	return Window{Messages: tree.Path(last), Starts: starts}, err
}

// History returns all the messages that lead to the thread's leaf, oldest
// first. Each has the id that [run.State.Follow] gave it before it was stored.
func (l *Log) History(ctx context.Context, t Thread) ([]*pb.Message, error) {
	tree, err := l.Tree(ctx, t)
	return tree.Conversation(tree.Leaf()), err
}

// Tree reads every branch of the thread.
func (l *Log) Tree(ctx context.Context, t Thread) (*run.Tree, error) {
	tree, _, err := l.readFrom(ctx, t, 0)
	return tree, err
}

// Recent reads the part of the thread's tree that begins with its prompt window.
func (l *Log) Recent(ctx context.Context, t Thread) (*run.Tree, error) {
	tree, _, err := l.readFrom(ctx, t, Position(t.Head.Window))
	return tree, err
}

// readFrom also returns where each run's messages begin. After an error the tree is empty.
func (l *Log) readFrom(ctx context.Context, t Thread, first Position) (*run.Tree, map[string]Position, error) {
	tree, starts := &run.Tree{}, map[string]Position{}
	if t.Head.Leaf == "" {
		return tree, nil, nil
	}
	records, err := l.recordsAfter(ctx, t, max(first, 1)-1)
	for _, e := range records {
		var record pb.ThreadRecord
		err = cmp.Or(err, proto.Unmarshal(e.data, &record))
		tree.Add(record.Messages...)
		for _, m := range record.Messages {
			starts[m.Run] = cmp.Or(starts[m.Run], e.at)
		}
	}
	if err != nil {
		return &run.Tree{}, nil, fmt.Errorf("read a thread's history: %w", err)
	}
	return tree, starts, nil
}

// Alive reports whether the thread has been born, and its deletion has not begun.
func (t Thread) Alive() bool { return t.Head.Birth != "" && !t.Head.Deleting }

// Record adds messages to the thread and gives it a new head. Messages that do
// not fit in one record go first, under the old head with only its leaf moved,
// so after an error the leaf tells how far it got.
func (l *Log) Record(ctx context.Context, t Thread, head *pb.Head, messages []*pb.Message) (Thread, error) {
	enrols := t.Head.GetBirth() == "" || t.Head.GetUser() == nil && head.User != nil
	stamp(t.Head, head, messages)
	defer l.changed(t.Header)
	for {
		n := fit(messages)
		record := &pb.ThreadRecord{Header: t.Header, Head: head, Messages: messages[:n], Enrols: enrols}
		if n < len(messages) {
			record.Head = proto.CloneOf(t.Head)
			record.Head.Leaf = messages[n-1].Id
		}
		record.Head.Mark, record.Head.SinceMark = t.nextMark()
		if record.Head.Activity != t.Head.GetActivity() {
			record.FormerActivity = t.Head.GetActivity()
		}
		at, err := l.write(ctx, l.threadPlace(t.Header), t.At, record)
		if err != nil {
			return Thread{}, fmt.Errorf("record in a thread: %w", err)
		}
		t.Head, t.At = record.Head, at
		if messages = messages[n:]; len(messages) == 0 {
			return t, nil
		}
	}
}

// Summarize stores an ended run's summary under its [StartKey], unless it is
// there. It follows that of any deleted run that had the same key.
func (l *Log) Summarize(ctx context.Context, key string, s *pb.Summary) error {
	defer l.stir()
	_, err := l.write(ctx, l.summaryPlace(key), 0, s)
	for errors.Is(err, ErrConflict) {
		err = l.summarizeAgain(ctx, l.summaryPlace(key), s)
	}
	if err != nil {
		return fmt.Errorf("summarize run %s: %w", s.GetHeader().GetRun(), err)
	}
	return nil
}

// summarizeAgain looks at all the summaries under a key, since the run of a late
// caller may have been deleted and followed by others.
func (l *Log) summarizeAgain(ctx context.Context, p place, s *pb.Summary) error {
	var stored pb.Summary
	same := func() bool { return stored.Header.GetRun() == s.Header.GetRun() }
	at, err := l.lastInto(ctx, p, &stored)
	if err != nil || same() {
		return err
	}
	found := false
	err = l.scan(ctx, p, 0, at, func(e entry) error {
		err := proto.Unmarshal(e.data, &stored)
		found = found || same()
		return err
	})
	if err == nil && !found {
		_, err = l.write(ctx, p, at, s)
	}
	return err
}

// Summary returns the summary under a [StartKey], or nil if no such run has
// ended, or it has been deleted.
func (l *Log) Summary(ctx context.Context, key string) (*pb.Summary, error) {
	s, at, erased, err := l.lastSummary(ctx, key)
	if err != nil || at == 0 || erased {
		return nil, err
	}
	return s, nil
}

func (l *Log) lastSummary(ctx context.Context, key string) (s *pb.Summary, at Position, erased bool, err error) {
	s = &pb.Summary{}
	if at, err = l.lastInto(ctx, l.summaryPlace(key), s); err == nil {
		erased, err = l.Erased(ctx, s.Header.GetRun())
	}
	return s, at, erased, err
}

func (l *Log) lastInto(ctx context.Context, p place, m proto.Message) (Position, error) {
	e, err := l.last(ctx, p)
	if err != nil {
		return 0, err
	}
	return e.at, proto.Unmarshal(e.data, m)
}
