package edge

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// RunHeader names the run that a response is about.
const RunHeader = "X-Run-Id"

// Heartbeat is the longest that a stream stays silent.
const Heartbeat = 15 * time.Second

const (
	writeTimeout = 30 * time.Second
	spillAt      = 32 << 10 // Events are written once this much is buffered.
	keepBuffer   = 4 << 10  // A larger buffer is not kept while waiting.
)

var errDraining = errors.New("the edge is shutting down")

// A Stream writes server-sent events to one client. Events are buffered until
// the stream has to wait, so a burst of them costs one write.
type Stream struct {
	edge    *Edge
	ctx     context.Context
	release func()
	w       http.ResponseWriter
	control *http.ResponseController
	buf     []byte
	unsent  bool
	sentAt  time.Time
	err     error // The client is gone or has stalled.
}

// Stream begins the response as a stream about a run. The handler must finish
// by returning [Stream.End]. A GET can be repeated with a cursor, so it ends as
// soon as the edge shuts down; any other stream has the grace period.
func (e *Edge) Stream(w http.ResponseWriter, r *http.Request, run string) *Stream {
	h := w.Header()
	StreamHeaders(h)
	h.Set(RunHeader, run)
	s := &Stream{edge: e, ctx: r.Context(), release: func() {}, w: w, control: http.NewResponseController(w), unsent: true}
	if r.Method == http.MethodGet {
		ctx, cancel := context.WithCancelCause(s.ctx)
		stop := context.AfterFunc(e.Serving, func() { cancel(errDraining) })
		s.ctx, s.release = ctx, func() { stop(); cancel(nil) }
	}
	return s
}

// StreamHeaders marks a response as server-sent events that no proxy may hold back.
func StreamHeaders(h http.Header) {
	h.Set("Content-Type", "text/event-stream")
	h.Set("Cache-Control", "no-cache, no-transform")
	h.Set("X-Accel-Buffering", "no")
}

// Event adds one event, whose data is one line. An id of 0 is left out.
func (s *Stream) Event(id uint32, data []byte) {
	if id != 0 {
		s.buf = append(strconv.AppendUint(append(s.buf, "id: "...), uint64(id), 10), '\n')
	}
	s.buf = append(append(append(s.buf, "data: "...), data...), "\n\n"...)
	s.unsent = true
	if len(s.buf) >= spillAt {
		s.write()
	}
}

// EventAt adds one event whose id is a cursor of the caller's own making, in one line.
func (s *Stream) EventAt(cursor string, data []byte) {
	s.buf = append(append(append(s.buf, "id: "...), cursor...), '\n')
	s.Event(0, data)
}

// A Source gives a run's frames as they come, as the log's followers do.
type Source interface {
	Next(ctx context.Context, patience time.Duration) ([]*pb.Frame, error)
	Ended() bool
}

// Next sends what is buffered and waits for the source's next frames. Meanwhile
// it keeps the connection alive with comments.
func (s *Stream) Next(f Source, patience time.Duration) ([]*pb.Frame, error) {
	if f.Ended() {
		return nil, io.EOF // End sends the rest together with the response's end.
	}
	for deadline := time.Now().Add(patience); s.flush() == nil; {
		wait := max(Heartbeat-time.Since(s.sentAt), 1)
		timed := patience > 0 && time.Until(deadline) <= wait
		if timed {
			wait = max(time.Until(deadline), 1)
		}
		if frames, err := f.Next(s.ctx, wait); len(frames) > 0 || err != nil || timed {
			return frames, err
		}
		s.buf, s.unsent = append(s.buf, ":\n\n"...), true
	}
	return nil, s.err
}

// End finishes the stream, given what ended it. After a fault of ours it breaks
// the connection, so that no client takes a cut stream for a whole one.
func (s *Stream) End(err error) error {
	defer s.release()
	if err != nil && !errors.Is(err, io.EOF) && s.ctx.Err() == nil && s.flush() == nil {
		s.edge.Logger.ErrorContext(s.ctx, "stream failed", "run", s.w.Header().Get(RunHeader), "error", err)
		panic(http.ErrAbortHandler)
	}
	s.write()
	return nil
}

func (s *Stream) write() {
	if s.err == nil {
		s.sentAt = time.Now()
		_ = s.control.SetWriteDeadline(s.sentAt.Add(writeTimeout)) // A recorder has no deadlines.
		_, s.err = s.w.Write(s.buf)
	}
	s.buf = s.buf[:0]
}

func (s *Stream) flush() error {
	if s.unsent {
		if s.write(); s.err == nil {
			s.err = s.control.Flush()
		}
		if s.unsent = false; cap(s.buf) > keepBuffer {
			s.buf = nil
		}
	}
	return s.err
}
