package log

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/runnel-dev/runnel/internal/wake"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	indexStream = "INDEX"
	// maxChanges ends a round early, so that what it adds to a page fits in a message.
	maxChanges = 2048
)

func (l *Log) indexConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        l.streamName(indexStream),
		Description: "Runnel: lists, derived from the threads",
		Subjects:    []string{l.Subject("index", ">")},
		Discard:     jetstream.DiscardNew,
		AllowRollup: true,
	}
}

// Unindexed signals once this Log has stored something that [Log.Index] would read.
func (l *Log) Unindexed() <-chan struct{} { return l.unindexed }

func (l *Log) stir() { wake.Signal(l.unindexed) }

// Index brings the lists up to what the threads' streams held when it was
// called. Any number of runners may call it at once, and die at any point in it.
func (l *Log) Index(ctx context.Context) error {
	err := each(make([]struct{}, l.partitions), func(partition int, _ struct{}) error { return l.indexPartition(ctx, partition) })
	if err != nil {
		return fmt.Errorf("update the index: %w", err)
	}
	return nil
}

func (l *Log) indexPartition(ctx context.Context, partition int) error {
	source := place{stream: l.partitionName(threadStream, partition), subject: ">"}
	mark := l.indexPlace("progress", strconv.Itoa(partition))
	end, err := l.last(ctx, source)
	for err == nil || errors.Is(err, ErrConflict) {
		var done wrapperspb.UInt64Value
		var at Position
		if at, err = l.lastInto(ctx, mark, &done); err != nil || Position(done.Value) >= end.at {
			return err
		}
		var reached Position
		if reached, err = l.indexAfter(ctx, source, uint32(partition), Position(done.Value)); err == nil {
			_, err = l.write(ctx, mark, at, wrapperspb.UInt64(uint64(reached)))
		}
	}
	return err
}

// indexAfter indexes some of the messages that follow a position, with one
// write for each page that they touch, and returns the position of the last.
func (l *Log) indexAfter(ctx context.Context, source place, partition uint32, after Position) (Position, error) {
	entries, err := l.page(ctx, source, after)
	if err != nil {
		return 0, err
	}
	d := digest{changes: map[List][]change{}}
	for _, e := range entries {
		noun, _, _ := strings.Cut(strings.TrimPrefix(e.subject, l.Subject()), ".")
		if err := d.read(noun, e); err != nil {
			return 0, fmt.Errorf("message %d of %s: %w", e.at, source.stream, err)
		}
		if d.count >= maxChanges {
			break
		}
	}
	return d.at, each(slices.Collect(maps.Keys(d.changes)), func(_ int, list List) error {
		return l.update(ctx, list, partition, d.changes[list])
	})
}

// A digest turns a partition's messages into changes to lists.
type digest struct {
	at      Position
	count   int
	changes map[List][]change
}

func (d *digest) read(noun string, e entry) (err error) {
	switch d.at = e.at; noun {
	case "thread":
		var r pb.ThreadRecord
		if err = proto.Unmarshal(e.data, &r); r.Header != nil {
			d.record(&r)
		}
		for _, list := range r.FormerLists {
			d.add(List(list), &pb.Entry{Id: r.FormerBirth}, true)
		}
	case "summary":
		var s pb.Summary
		if err = proto.Unmarshal(e.data, &s); s.Header != nil {
			entry := entryOf(s.Header, s.Header.Run, s.Agent)
			conclude(entry, &s)
			d.run(s.Header.Owner, entry, false)
		}
	case "note":
		var n pb.Note
		if err = proto.Unmarshal(e.data, &n); n.Header != nil {
			d.note(&n)
		}
	}
	return err
}

func (d *digest) record(r *pb.ThreadRecord) {
	owner := r.Header.Owner
	for _, turn := range turnsOf(r.Head) {
		d.run(owner, turnEntry(r.Header, turn), false)
	}
	if r.Enrols {
		for _, list := range holders(owner, r.Head) {
			d.add(list, &pb.Entry{Id: r.Head.Birth, Thread: r.Header.Thread, Principal: owner}, false)
		}
	}
	if r.FormerActivity != "" {
		d.add(ThreadsOf(owner), &pb.Entry{Id: r.FormerActivity}, true)
	}
	if id := r.Head.GetActivity(); id != "" && !r.Head.Transient && !r.Head.Deleting {
		d.add(ThreadsOf(owner), &pb.Entry{Id: id, Thread: r.Header.Thread}, false)
	}
}

func (d *digest) note(n *pb.Note) {
	owner := n.Header.Owner
	if n.Run != nil {
		d.run(owner, n.Run, false)
	}
	for _, role := range n.Asks {
		d.add(Asking(owner, role), &pb.Entry{Id: n.Header.Run}, n.Ended)
	}
	for _, id := range n.Gone {
		d.run(owner, &pb.Entry{Id: id}, true)
		d.add(ThreadsOf(owner), &pb.Entry{Id: id}, true)
	}
}

func (d *digest) run(owner *pb.Principal, e *pb.Entry, remove bool) {
	d.add(RunsOf(owner), e, remove)
	d.add(RunsIn(owner.GetTenant()), e, remove)
}

func (d *digest) add(list List, e *pb.Entry, remove bool) {
	d.count++
	d.changes[list] = append(d.changes[list], change{d.at, e, remove})
}
