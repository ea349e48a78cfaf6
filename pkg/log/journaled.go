package log

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const journalStream = "JOURNAL"

func (l *Log) journalConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        l.streamName(journalStream),
		Description: "Runnel: the newest deltas of runs",
		Subjects:    []string{l.Subject("journal", "*")},
		Discard:     jetstream.DiscardNew,
		AllowDirect: true,
	}
}

func (l *Log) journalPlace(id string) place {
	return place{stream: l.streamName(journalStream), subject: l.Subject("journal", id)}
}

// journaled returns the frames that follow the run's last batch in the journal that it
// names, up to a position. If the run has had another batch meanwhile, they may stop short.
func (l *Log) journaled(ctx context.Context, id string, last *pb.Batch, until Position) ([]*pb.Frame, error) {
	runs, err := l.readJournal(ctx, l.journalPlace(last.Journal), until)
	if err != nil {
		return nil, err
	}
	var batch pb.Batch
	if err := proto.Unmarshal(runs[id], &batch); err != nil {
		return nil, fmt.Errorf("journal %s: %w", last.Journal, err)
	}
	next := lastSeq(last.Frames) + 1
	var frames []*pb.Frame
	for _, f := range batch.Frames {
		if f.Seq == next {
			frames, next = append(frames, f), next+1
		}
	}
	return frames, nil
}

// readJournal returns a batch of all that each run has in the journal, up to a position,
// or errGone if that is not there. Callers that come together, as after a crash, share one read.
func (l *Log) readJournal(ctx context.Context, p place, until Position) (map[string][]byte, error) {
	return share(ctx, l, p, until, func(ctx context.Context) (map[string][]byte, error) {
		runs := map[string][]byte{}
		err := l.scan(ctx, p, 0, until, func(e entry) error {
			var group pb.Group
			err := proto.Unmarshal(e.data, &group)
			for i := range min(len(group.Runs), len(group.Batches)) {
				runs[group.Runs[i]] = append(runs[group.Runs[i]], group.Batches[i]...)
			}
			return err
		})
		return runs, err
	})
}

// seal sees to it that the journal's process can add nothing to it, and returns where
// it ends. One that seems gone is sealed too, since only a write proves that a read
// was not a deposed leader's.
func (l *Log) seal(ctx context.Context, journal string) (Position, error) {
	for p := l.journalPlace(journal); ; {
		var last pb.Group
		at, err := l.lastInto(ctx, p, &last)
		if err == nil && !last.Sealed {
			at, err = l.write(ctx, p, at, &pb.Group{Sealed: true})
		}
		if !errors.Is(err, ErrConflict) {
			return at, err
		}
	}
}

// SweepJournals removes the journals that have been silent for a time, once all their
// frames are on the runs' own subjects. Any number of runners may call it at once.
func (l *Log) SweepJournals(ctx context.Context, silence time.Duration) error {
	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := l.js.Stream(asking, l.streamName(journalStream))
	if err != nil || stream.CachedInfo().State.Msgs == 0 {
		return err
	}
	info, err := stream.Info(asking, jetstream.WithSubjectFilter(l.Subject("journal", "*")))
	if err != nil {
		return err
	}
	for subject := range info.State.Subjects {
		err = errors.Join(err, l.sweepJournal(ctx, strings.TrimPrefix(subject, l.Subject("journal", "")), info.TimeStamp.Add(-silence)))
	}
	return err
}

func (l *Log) sweepJournal(ctx context.Context, journal string, before time.Time) error {
	p := l.journalPlace(journal)
	end, err := l.last(ctx, p)
	if err != nil || end.at == 0 || end.time.After(before) {
		return err
	}
	runs, err := l.readJournal(ctx, p, end.at)
	if errors.Is(err, errGone) {
		return nil // Another sweep came first.
	} else if err != nil {
		return err
	}
	for id, data := range runs {
		if done, err := l.outlived(ctx, id, data); !done {
			return err // The run's next driver has yet to come.
		}
	}
	return l.purgeBefore(ctx, p, end.at+1)
}

// outlived reports whether the run's subject has all of a journaled batch, or has been
// erased. Both stay true, so a stale read can only put a sweep off.
func (l *Log) outlived(ctx context.Context, id string, journaled []byte) (bool, error) {
	var held pb.Batch
	tail, last, err := l.lastBatch(ctx, id)
	if err = errors.Join(err, proto.Unmarshal(journaled, &held)); err != nil || tail.at == 0 {
		return false, err
	}
	return len(last.Frames) == 0 || lastSeq(last.Frames) >= lastSeq(held.Frames), nil
}
