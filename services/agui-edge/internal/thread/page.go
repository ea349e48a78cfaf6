package thread

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// ErrCursor says that a query's Before is not one that [Page] gave for the thread.
var ErrCursor = errors.New("the cursor names no message of the thread")

// A cursor names the oldest message of a page. If it has a position, the message
// is stored there or before, and its branch is stored under the ids that readers know.
type cursor struct {
	at    log.Position
	point *pb.Point
}

func (c cursor) String() string { return fmt.Sprintf("%d %s %s", c.at, c.point.Run, c.point.Message) }

func parseCursor(text string) (cursor, error) {
	if text == "" {
		return cursor{}, nil
	}
	fields := strings.SplitN(text, " ", 3)
	at, err := strconv.ParseUint(fields[0], 10, 63)
	if err != nil || len(fields) < 3 {
		return cursor{}, ErrCursor
	}
	return cursor{log.Position(at), &pb.Point{Run: fields[1], Message: fields[2]}}, nil
}

// Page returns the newest messages of the thread's conversation that the query
// allows, oldest first, and the Before of the page before them, if there is one.
// They include what the active run, which may be nil, has finished writing.
//
// A page is read from its end. Only to learn whether a client has used an id
// twice, or where the active run branches off, is the whole thread read.
func Page(ctx context.Context, l *log.Log, t log.Thread, active *run.State, q log.Query) ([]*pb.Message, string, error) {
	c, err := parseCursor(q.Before)
	if err != nil {
		return nil, "", err
	}
	var s stretch
	switch {
	case c.at != 0:
		if t, err = l.ThreadAt(ctx, t.Header, c.at); err == nil {
			s, err = readBack(ctx, l, t, nil, c.point, q.Limit+2)
		}
	case c.point != nil || t.Head.UncheckedIds || active != nil && (active.Spec.After != nil || run.NamesInput(active.Spec)):
		s, err = readWhole(ctx, l, t, active)
	default:
		s, err = readBack(ctx, l, t, active, nil, q.Limit+1)
	}
	if err != nil {
		return nil, "", err
	}
	return s.before(c.point, q.Limit)
}

// A stretch is a part of a conversation, oldest first.
type stretch struct {
	messages []*pb.Message
	at       []log.Position // For cursors. It ends before the first message that can have none.
}

func (s stretch) before(p *pb.Point, limit int) (page []*pb.Message, next string, err error) {
	end := len(s.messages)
	if p != nil {
		if end = slices.IndexFunc(s.messages, func(m *pb.Message) bool { return m.Id == p.Message }); end < 0 {
			return nil, "", ErrCursor
		}
	}
	start := max(end-limit, 0)
	if start > 0 {
		c := cursor{point: run.PointOf(s.messages[start])}
		if start < len(s.at) {
			c.at = s.at[start]
		}
		next = c.String()
	}
	return s.messages[start:end], next, nil
}

// readBack reads n stored messages that end at a point, and adds the active run's.
func readBack(ctx context.Context, l *log.Log, t log.Thread, active *run.State, last *pb.Point, n int) (s stretch, err error) {
	err = l.Branch(ctx, t, last, func(m *pb.Message, at log.Position) bool {
		if active == nil || m.Run != active.ID { // A big run is stored in parts.
			s.messages, s.at = append(s.messages, m), append(s.at, at)
		}
		return len(s.messages) < n
	})
	slices.Reverse(s.messages)
	slices.Reverse(s.at)
	if active != nil {
		s.messages = append(s.messages, active.Follow(s.messages)...)
	}
	return s, err
}

func readWhole(ctx context.Context, l *log.Log, t log.Thread, active *run.State) (s stretch, err error) {
	tree, err := l.Tree(ctx, t)
	last := tree.Leaf()
	if active != nil {
		last = tree.Base(active)
	}
	s.messages = tree.Conversation(last)
	for i, stored := range tree.Path(last) {
		if stored.Id != s.messages[i].Id {
			break
		}
		s.at = append(s.at, t.At)
	}
	if active != nil {
		s.messages = append(s.messages, active.Follow(s.messages)...)
	}
	return s, err
}
