package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	// holdTime and holdBytes bound the frames that a run has only in a journal.
	holdTime  = time.Second
	holdBytes = 16 << 10
	// A run whose own subject is slow to write holds longer, which spares that queue.
	holdShare = 50
	maxHold   = 4 * time.Second
	// MaxLate bounds the delta that [Writer.Append] may ask for.
	MaxLate = 4 << 10
)

// A Writer stores the frames of one run for its driver. One goroutine may use it.
//
// A message that ends in a delta names a journal. For about a second the run's
// deltas are stored there, with those of other runs, and the writer holds them.
// Its next message on the run's subject begins with all that it holds.
type Writer struct {
	log    *Log
	header *pb.Header
	at     Position

	journal *journal  // The one that the message at at names, if it is ours.
	until   time.Time // When that message stops standing for later deltas.
	held    []*pb.Frame
	size    int
	due     *time.Timer
	ticket  ticket
}

// NewWriter returns the writer of a run that has no frames.
func (l *Log) NewWriter(h *pb.Header) *Writer { return &Writer{log: l, header: h} }

// Take returns a writer that follows the state, which [Log.Load] gave with at. From then
// on the last driver can journal nothing, and it is fenced by the writer's first append.
// Take returns [ErrConflict] if that driver has stored more.
func (l *Log) Take(ctx context.Context, s *run.State, at Position) (*Writer, error) {
	w := &Writer{log: l, header: s.Header(), at: at}
	if s.Writing() == nil {
		return w, nil // Its last frame is no delta.
	}
	tail, batch, err := l.lastBatch(ctx, s.ID)
	if err != nil || tail.at != at {
		return nil, cmp.Or(err, ErrConflict)
	}
	if batch.Journal == "" {
		return w, nil
	}
	end, err := l.seal(ctx, batch.Journal)
	if err == nil {
		w.held, err = l.journaled(ctx, s.ID, batch, end)
	}
	switch {
	case errors.Is(err, errGone): // The journal was swept meanwhile, or the read was stale.
		return nil, ErrConflict
	case err != nil:
		return nil, fmt.Errorf("take run %s: %w", s.ID, err)
	case lastSeq(batch.Frames)+uint32(len(w.held)) != s.Seq:
		return nil, ErrConflict
	}
	return w, nil
}

// At returns the position of the run's last message.
func (w *Writer) At() Position { return w.at }

// Due fires when [Writer.Append] should be called, even with no frames.
func (w *Writer) Due() <-chan time.Time {
	if w.due == nil {
		return nil
	}
	return w.due.C
}

// Append stores the frames. If they are deltas that wait for a group, late is called
// once as that leaves, from another goroutine. It may return the run's next frame, a
// delta of at most [MaxLate] bytes, which is then stored with them.
// After an error the writer is spent.
func (w *Writer) Append(ctx context.Context, frames []*pb.Frame, late func() *pb.Frame) error {
	brisk := time.Now().Before(w.until)
	if len(frames) == 0 && (brisk || len(w.held) == 0) {
		return nil
	}
	w.held = append(w.held, frames...)
	if brisk && onlyDeltas(frames) {
		if w.journal == nil {
			w.log.journals.want()
		} else if w.toJournal(frames, late) {
			return nil
		}
	}
	return w.toSubject(ctx)
}

// toJournal reports whether the frames, and any that came late, are stored in the
// journal. If not, they may be there all the same, which does no harm.
func (w *Writer) toJournal(frames []*pb.Frame, late func() *pb.Frame) bool {
	t := &w.ticket
	data, err := proto.Marshal(&pb.Batch{Frames: frames})
	if w.size += len(data); err != nil || w.size > holdBytes {
		return false
	}
	t.header, t.frames, t.late = w.header, data, late
	stored := w.journal.store(t)
	if t.added != nil {
		w.held, w.size, t.added = append(w.held, t.added), w.size+len(t.frames)-len(data), nil
	}
	if stored && w.due == nil {
		w.due = time.NewTimer(time.Until(w.until))
	}
	return stored
}

func (w *Writer) toSubject(ctx context.Context) (err error) {
	var next *journal
	writing, began := isDelta(w.held[len(w.held)-1]), time.Now()
	if writing {
		next = w.log.journals.current()
	}
	if w.at, err = w.log.append(ctx, w.header, w.at, w.held, next.name()); err != nil {
		return err
	}
	w.journal.release(&w.ticket)
	w.journal, w.until, w.held, w.size, w.due = next, time.Time{}, nil, 0, nil
	if writing {
		w.until = time.Now().Add(min(holdTime+holdShare*time.Since(began), maxHold))
	}
	return nil
}

// Close leaves what the writer holds to the run's next driver.
func (w *Writer) Close() {
	if w.due != nil {
		w.journal.abandon()
	}
}

// isDelta reports whether the frame is a piece of a model's output. No effect and
// no reply to a command waits for one, so it can wait for a group.
func isDelta(f *pb.Frame) bool {
	return f.GetText() != nil || f.GetReasoning() != nil || f.GetCallArgs() != nil
}

func onlyDeltas(frames []*pb.Frame) bool {
	return !slices.ContainsFunc(frames, func(f *pb.Frame) bool { return !isDelta(f) })
}

func lastSeq(frames []*pb.Frame) uint32 {
	if len(frames) == 0 {
		return 0
	}
	return frames[len(frames)-1].Seq
}
