package log

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// NATS reads only forwards. So each head has a mark, the position of a record a
// little before it, and a thread is read backwards from mark to mark.

// markEvery is how many records lie between two marks.
const markEvery = 32

// nextMark returns the mark of the thread's next record, and how many records will follow it.
func (t Thread) nextMark() (mark uint64, since uint32) {
	if t.Head.GetSinceMark() >= markEvery {
		return uint64(t.At), 1
	}
	return t.Head.GetMark(), t.Head.GetSinceMark() + 1
}

// Branch visits the message at a point, and then those that lead to it, newest
// first and as stored, until visit returns false. A nil point is the leaf. It
// reads little more than the records from t back to the last that it visits.
func (l *Log) Branch(ctx context.Context, t Thread, from *pb.Point, visit func(m *pb.Message, at Position) bool) error {
	for t.At != 0 {
		records, err := l.sinceMark(ctx, t)
		if err != nil {
			return fmt.Errorf("read a thread's branch: %w", err)
		}
		for _, e := range slices.Backward(records) {
			var record pb.ThreadRecord
			if err := proto.Unmarshal(e.data, &record); err != nil {
				return fmt.Errorf("read a thread's branch: %w", err)
			}
			for _, m := range slices.Backward(record.Messages) {
				if from != nil && (m.Id != from.Message || from.Run != "" && m.Run != from.Run) {
					continue
				}
				if !visit(m, e.at) || m.Parent == "" {
					return nil
				}
				from = &pb.Point{Message: m.Parent, Run: m.ParentRun}
			}
		}
		if t.Head.Mark == 0 {
			break
		}
		if t, err = l.ThreadAt(ctx, t.Header, Position(t.Head.Mark)); err != nil {
			return fmt.Errorf("read a thread's branch: %w", err)
		}
	}
	return nil
}

func (l *Log) sinceMark(ctx context.Context, t Thread) ([]entry, error) {
	p := l.threadPlace(t.Header)
	p.batch = int(t.Head.SinceMark)
	return l.collect(ctx, nil, p, Position(t.Head.Mark), t.At)
}
