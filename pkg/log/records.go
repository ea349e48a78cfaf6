package log

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const recordStream = "RECORDS"

// A Key names a record: a small value that replicas share and that belongs to
// no run's frames, such as a grant. Only its newest version is kept.
type Key struct {
	Kind  string        // Constant words, joined by dots. They enter the subject as they are.
	Owner *pb.Principal // Whose data it is, or nil if it is nobody's.
	ID    string        // Any text.
}

func (l *Log) recordConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:              l.streamName(recordStream),
		Description:       "Runnel: records",
		Subjects:          []string{l.Subject("record", ">")},
		MaxMsgsPerSubject: 1,
		AllowDirect:       true,
		AllowMsgTTL:       true,
	}
}

func (l *Log) recordPlace(kind string, owner *pb.Principal, token string) place {
	return place{stream: l.streamName(recordStream), subject: l.Subject("record", kind, fields{}.owner(owner).hash(), token)}
}

func (l *Log) keyPlace(k Key) place { return l.recordPlace(k.Kind, k.Owner, Hash(k.ID)) }

// GetRecord reads a record into m, as the leader has it. If there is none, it
// empties m and returns position zero.
func (l *Log) GetRecord(ctx context.Context, k Key, m proto.Message) (Position, error) {
	e, err := l.last(ctx, l.keyPlace(k))
	if err != nil {
		return 0, err
	}
	if isDeleted(e.data) {
		e = entry{}
	}
	return e.at, proto.Unmarshal(e.data, m)
}

// PutRecord stores m if the record is still at after. A record with a life is
// removed some time after it has passed, and one with none is kept.
//
// Two writers of the same bytes may both be told that they won, so a claim
// must hold something random.
func (l *Log) PutRecord(ctx context.Context, k Key, after Position, m proto.Message, life time.Duration) (Position, error) {
	p := l.keyPlace(k)
	p.life = life
	for expected := after; ; {
		at, err := l.write(ctx, p, expected, m)
		if after != 0 || !errors.Is(err, ErrConflict) {
			return at, err
		}
		// What is in the way may only be the mark of a deletion.
		last, err := l.last(ctx, p)
		if err != nil {
			return 0, err
		}
		if last.at != 0 && !isDeleted(last.data) {
			return 0, ErrConflict
		}
		expected = last.at
	}
}

// ErrUnchanged, from the change of [Log.UpdateRecord], says that there is nothing to write.
var ErrUnchanged = errors.New("the record is unchanged")

// UpdateRecord reads a record into m, which is empty if there is none, and stores
// it as change leaves it, with the life that change returns. If another writer
// comes between, it starts again. If change fails, it stores nothing.
func (l *Log) UpdateRecord(ctx context.Context, k Key, m proto.Message, change func() (life time.Duration, err error)) error {
	for {
		at, err := l.GetRecord(ctx, k, m)
		if err != nil {
			return err
		}
		life, err := change()
		if errors.Is(err, ErrUnchanged) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := l.PutRecord(ctx, k, at, m, life); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// Records visits an owner's records of one kind, least recently written first.
// One that is rewritten meanwhile may be visited again.
func (l *Log) Records(ctx context.Context, kind string, owner *pb.Principal, visit func(data []byte) error) error {
	return l.RecordsAfter(ctx, kind, owner, 0, func(_ Position, data []byte) error { return visit(data) })
}

// RecordsAfter is [Log.Records] from a position on.
func (l *Log) RecordsAfter(ctx context.Context, kind string, owner *pb.Principal, after Position, visit func(at Position, data []byte) error) error {
	p := l.recordPlace(kind, owner, "*")
	for {
		e, err := l.askLeader(ctx, p, getRequest{Seq: after + 1, Next: p.subject})
		if err != nil || e.at == 0 {
			return err
		}
		if after = e.at; isDeleted(e.data) {
			continue
		}
		if err := visit(e.at, e.data); err != nil {
			return err
		}
	}
}

// PutRunRecord stores a record, unless there is one, that is erased with the
// thread of the run that h names. If the run is gone already, so is the record.
func (l *Log) PutRunRecord(ctx context.Context, h *pb.Header, k Key, m proto.Message) error {
	p := l.keyPlace(k)
	if err := l.note(ctx, &pb.Note{Header: h, Record: p.subject}); err != nil {
		return err
	}
	if _, err := l.PutRecord(ctx, k, 0, m, 0); err != nil && !errors.Is(err, ErrConflict) {
		return err
	}
	// Erase reads the notes after it has erased the runs, so one of us sees the other.
	if erased, err := l.Erased(ctx, h.Run); err != nil || !erased {
		return err
	}
	return l.DeleteRecord(ctx, k)
}

// deleted is no protobuf message. It replaces a record, and is itself gone after a second.
const deleted = "\x00"

func isDeleted(data []byte) bool { return string(data) == deleted }

// DeleteRecord removes a record, if there is one. It is a write, so it takes only
// the permission for the record's kind, where a purge takes that for all kinds.
func (l *Log) DeleteRecord(ctx context.Context, k Key) error {
	p := l.keyPlace(k)
	p.life = time.Second
	for {
		last, err := l.last(ctx, p)
		if err != nil || last.at == 0 || isDeleted(last.data) {
			return err
		}
		if _, err := l.writeBytes(ctx, p, last.at, []byte(deleted)); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// purgeRecord is [Log.DeleteRecord] for erasure, which leaves no mark.
func (l *Log) purgeRecord(ctx context.Context, k Key) error {
	return l.purge(ctx, l.keyPlace(k))
}

// DeleteKind removes everyone's records of one kind.
func (l *Log) DeleteKind(ctx context.Context, kind string) error {
	return l.purge(ctx, place{stream: l.streamName(recordStream), subject: l.Subject("record", kind, ">")})
}

// purge looks first, since the server takes longer over a purge the more its stream holds.
func (l *Log) purge(ctx context.Context, p place) error {
	if last, err := l.last(ctx, p); err != nil || last.at == 0 {
		return err
	}
	return l.purgeBefore(ctx, p, 0)
}

// purgeBefore removes the subject's messages that precede a position, or all if that is zero.
func (l *Log) purgeBefore(ctx context.Context, p place, first Position) error {
	stream, err := l.js.Stream(ctx, p.stream)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(p.subject), jetstream.WithPurgeSequence(uint64(first)))
}
