package log

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// Append stores frames after the run's message at the given position, and
// returns the new position. Frames that do not fit in one message take several,
// so after an error some may be stored. A driver uses a [Writer] instead.
func (l *Log) Append(ctx context.Context, h *pb.Header, after Position, frames []*pb.Frame) (Position, error) {
	return l.append(ctx, h, after, frames, "")
}

// append names the journal in its last message.
func (l *Log) append(ctx context.Context, h *pb.Header, after Position, frames []*pb.Frame, journal string) (Position, error) {
	err := l.announce(ctx, h, frames)
	p := l.runPlace(h.Run)
	for err == nil && len(frames) > 0 {
		batch := &pb.Batch{Header: h, Frames: frames[:fit(frames)]}
		if frames = frames[len(batch.Frames):]; len(frames) == 0 {
			batch.Journal = journal
		}
		after, err = l.write(ctx, p, after, batch)
	}
	if err != nil {
		return 0, fmt.Errorf("append to run %s: %w", h.Run, err)
	}
	return after, nil
}

// Tail returns the last frame on the run's subject and the position of its message,
// or nil and 0 if it has none. If that frame is a delta, a journal may hold more.
func (l *Log) Tail(ctx context.Context, id string) (*pb.Frame, Position, error) {
	e, last, err := l.lastBatch(ctx, id)
	if len(last.Frames) == 0 {
		return nil, 0, err
	}
	return last.Frames[len(last.Frames)-1], e.at, nil
}

// LastSeq returns the number of the run's last frame, wherever that is stored, or 0.
func (l *Log) LastSeq(ctx context.Context, id string) (uint32, error) {
	_, last, journaled, err := l.newest(ctx, id)
	return max(lastSeq(last.Frames), lastSeq(journaled)), err
}

// Frames returns all that the run has stored, and the position of its last
// message. A run that does not exist has no frames. Callers share the frames,
// and must change neither them nor the slice.
func (l *Log) Frames(ctx context.Context, id string) ([]*pb.Frame, Position, error) {
	tail, last, journaled, err := l.newest(ctx, id)
	frames := last.Frames
	if err == nil && len(frames) > 0 && frames[0].Seq > 1 {
		frames, err = l.replay(ctx, id, tail.at)
	}
	if err != nil {
		return nil, 0, err
	}
	return append(slices.Clip(frames), journaled...), tail.at, nil
}

// newest returns the run's last message, and the frames that follow it in a journal.
func (l *Log) newest(ctx context.Context, id string) (tail entry, last *pb.Batch, journaled []*pb.Frame, err error) {
	if tail, last, err = l.lastBatch(ctx, id); last.Journal == "" {
		return tail, last, nil, err
	}
	end, err := l.last(ctx, l.journalPlace(last.Journal))
	if err == nil {
		journaled, err = l.journaled(ctx, id, last, end.at)
	}
	if err != nil && !errors.Is(err, errGone) {
		return tail, last, nil, fmt.Errorf("read run %s: %w", id, err)
	}
	// A journal loses frames only once a later message has them. That one is new enough.
	if again, later, err := l.lastBatch(ctx, id); err != nil || again.at > tail.at {
		return again, later, nil, err
	}
	return tail, last, journaled, nil
}

// replay reads the run's subject up to a position. Viewers who reconnect together share it.
func (l *Log) replay(ctx context.Context, id string, until Position) ([]*pb.Frame, error) {
	p := l.runPlace(id)
	return share(ctx, l, p, until, func(ctx context.Context) (all []*pb.Frame, err error) {
		err = l.scan(ctx, p, 0, until, func(e entry) error {
			batch, err := decodeBatch(e)
			all = append(all, batch.Frames...)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("read run %s: %w", id, err)
		}
		return all, nil
	})
}

// Load returns the fold of [Log.Frames].
func (l *Log) Load(ctx context.Context, id string) (*run.State, Position, error) {
	frames, at, err := l.Frames(ctx, id)
	if err != nil {
		return nil, 0, err
	}
	state, err := run.Fold(id, frames)
	return state, at, err
}

// lastBatch returns an empty batch if the run has none, and after an error.
func (l *Log) lastBatch(ctx context.Context, id string) (entry, *pb.Batch, error) {
	if !IsRunID(id) {
		return entry{}, &pb.Batch{}, nil
	}
	e, err := l.last(ctx, l.runPlace(id))
	if err != nil {
		return entry{}, &pb.Batch{}, fmt.Errorf("read run %s: %w", id, err)
	}
	batch, err := decodeBatch(e)
	return e, batch, err
}

func decodeBatch(e entry) (*pb.Batch, error) {
	batch := &pb.Batch{}
	if err := proto.Unmarshal(e.data, batch); err != nil {
		return &pb.Batch{}, fmt.Errorf("message %d is not a batch of frames: %w", e.at, err)
	}
	return batch, nil
}
