package log

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A Stored is one message of a run. That of an erased run has no frames.
type Stored struct {
	*pb.Batch
	At   Position // In the run's partition.
	Size int      // In bytes.
}

// storedOf reads what is no batch as one of no frames, so that it stops no reader.
func storedOf(e entry) Stored {
	s := Stored{Batch: &pb.Batch{}, At: e.at, Size: len(e.data)}
	if err := proto.Unmarshal(e.data, s.Batch); err != nil {
		s.Reset()
	}
	return s
}

// Partitions returns the number of streams that share the frames. Each run is in one.
func (l *Log) Partitions() int { return l.partitions }

// PartitionEnd returns the position of a partition's newest message.
func (l *Log) PartitionEnd(ctx context.Context, partition int) (Position, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := l.js.Stream(ctx, l.partitionName(runStream, partition))
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return Position(stream.CachedInfo().State.LastSeq), nil
}

// ReadPartition visits a partition's messages that follow after, in order and as
// they are stored, until ctx is done or it fails. It acknowledges nothing, so it
// writes nothing.
func (l *Log) ReadPartition(ctx context.Context, partition int, after Position, visit func(Stored) error) error {
	return l.consume(ctx, l.partitionName(runStream, partition), after, func(_ string, e entry) error {
		return visit(storedOf(e))
	})
}

// RunPage returns some of a run's messages that follow after, or none if there are none.
func (l *Log) RunPage(ctx context.Context, id string, after Position) ([]Stored, error) {
	p := l.runPlace(id)
	entries := l.pageFromReplica(ctx, p, after)
	if len(entries) == 0 {
		e, err := l.askLeader(ctx, p, getRequest{Seq: after + 1, Next: p.subject})
		if err != nil || e.at == 0 {
			return nil, err
		}
		entries = []entry{e}
	}
	page := make([]Stored, len(entries))
	for i, e := range entries {
		page[i] = storedOf(e)
	}
	return page, nil
}
