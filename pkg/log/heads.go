package log

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/oklog/ulid/v2"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// Exists reports whether the thread has begun, and has not been deleted since.
func (t Thread) Exists() bool {
	return !t.Head.Deleting && (t.Head.Activity != "" || t.Head.Leaf != "")
}

// Turns returns the active turn, if there is one, and then the queue.
func (t Thread) Turns() []*pb.Head_Turn { return turnsOf(t.Head) }

func turnsOf(head *pb.Head) []*pb.Head_Turn {
	if head.GetActive() == nil {
		return head.GetQueue()
	}
	return append([]*pb.Head_Turn{head.Active}, head.Queue...)
}

// stamp renews the head's activity if it brings a turn or the first messages.
func stamp(old, head *pb.Head, messages []*pb.Message) {
	head.Generation, head.Expired = old.GetGeneration(), head.Expired && head.Deleting
	if head.Birth = old.GetBirth(); head.Birth == "" {
		head.Birth = ulid.Make().String()
	}
	if len(turnsOf(head)) > len(turnsOf(old)) || old.GetActivity() == "" && len(messages) > 0 {
		head.Activity = ulid.Make().String()
	}
	if head.Title == "" {
		head.Title = run.Title(messages)
	}
}

// Heads visits the thread as of each of its records after a position, up to t itself.
func (l *Log) Heads(ctx context.Context, t Thread, after Position, visit func(Thread) error) error {
	return l.scan(ctx, l.threadPlace(t.Header), after, t.At, func(e entry) error {
		then, err := decodeThread(t.Header, e)
		if err != nil {
			return err
		}
		return visit(then)
	})
}

// ThreadAt returns the thread as of one record. Its position is zero if the
// thread has no record there.
func (l *Log) ThreadAt(ctx context.Context, h *pb.Header, at Position) (Thread, error) {
	p := l.threadPlace(h)
	e, err := l.askLeader(ctx, p, getRequest{Seq: at, Next: p.subject})
	if err != nil || e.at != at {
		return Thread{}, err
	}
	return decodeThread(h, e)
}

func decodeThread(h *pb.Header, e entry) (Thread, error) {
	record := &pb.ThreadRecord{Head: &pb.Head{}}
	err := proto.UnmarshalOptions{Merge: true}.Unmarshal(e.data, record)
	return Thread{Header: h, Head: record.Head, At: e.at}, err
}

// pastTurns returns every turn that the thread has had, and every activity.
func (l *Log) pastTurns(ctx context.Context, t Thread) (turns []*pb.Head_Turn, activities []string, err error) {
	seen := map[string]bool{}
	err = l.Heads(ctx, t, 0, func(then Thread) error {
		for _, turn := range then.Turns() {
			if !seen[turn.Run] {
				turns, seen[turn.Run] = append(turns, turn), true
			}
		}
		if then.Head.Activity != "" {
			activities = append(activities, then.Head.Activity)
		}
		return nil
	})
	return turns, slices.Compact(activities), err
}

func (l *Log) bellSubject(h *pb.Header) string { return l.Subject("changed", ThreadKey(h)) }

// changed tells the index and the thread's watchers that it has a new record.
func (l *Log) changed(h *pb.Header) {
	l.stir()
	_ = l.nc.Publish(l.bellSubject(h), nil) // Watchers allow for a lost call.
}

// Watch calls ring after each new record of the thread, until stop is called.
// Core NATS may lose a call, so a watcher also looks when it has long heard nothing.
func (l *Log) Watch(h *pb.Header, ring func()) (stop func(), err error) {
	sub, err := l.nc.Subscribe(l.bellSubject(h), func(*nats.Msg) { ring() })
	if err != nil {
		return nil, fmt.Errorf("watch a thread: %w", err)
	}
	return func() { _ = sub.Unsubscribe() }, nil
}
