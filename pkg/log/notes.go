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

func (l *Log) notePlace(h *pb.Header) place { return l.place(threadStream, "note", ThreadKey(h)) }

// note stores a note, at least once.
func (l *Log) note(ctx context.Context, n *pb.Note) error {
	p := l.notePlace(n.Header)
	n.Header = &pb.Header{Owner: n.Header.Owner, Run: n.Header.Run}
	for {
		last, err := l.last(ctx, p)
		if err == nil {
			_, err = l.write(ctx, p, last.at, n)
		}
		if !errors.Is(err, ErrConflict) {
			l.stir()
			return err
		}
	}
}

// announce notes frames that are about to be stored, if they start a run that
// is no turn or ask a person. Most do neither.
func (l *Log) announce(ctx context.Context, h *pb.Header, frames []*pb.Frame) error {
	var entry *pb.Entry
	var proposal bool
	var asks []string
	for _, f := range frames {
		switch k := f.Kind.(type) {
		case *pb.Frame_Started:
			if spec := k.Started.GetSpec(); !run.IsTurn(spec) {
				entry, proposal = entryOf(h, h.Run, spec.Agent), spec.Proposal != nil
				entry.Parent = spec.Parent
			}
		case *pb.Frame_ApprovalRequested:
			asks = append(asks, k.ApprovalRequested.GetRole())
		case *pb.Frame_QuestionsAsked:
			asks = append(asks, "")
		}
	}
	if entry == nil && asks == nil {
		return nil
	}
	return l.note(ctx, &pb.Note{Header: h, Run: entry, Proposal: proposal, Asks: distinct(asks)})
}

// Retire takes an ended run out of the lists of those whom it asked.
func (l *Log) Retire(ctx context.Context, s *run.State) error {
	var asks []string
	for c := range s.Calls() {
		if c.Approval != nil || c.Questions != nil {
			asks = append(asks, c.Approval.GetRole())
		}
	}
	if asks == nil {
		return nil
	}
	return l.note(ctx, &pb.Note{Header: s.Header(), Asks: distinct(asks), Ended: true})
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

func entryOf(h *pb.Header, id, agent string) *pb.Entry {
	return &pb.Entry{Id: id, Thread: h.Thread, Owner: h.Owner.GetSubject(), Agent: agent}
}

func turnEntry(h *pb.Header, turn *pb.Head_Turn) *pb.Entry {
	e := entryOf(h, turn.Run, turn.Agent)
	e.Unattended = turn.Unattended
	return e
}

func conclude(e *pb.Entry, s *pb.Summary) {
	e.Outcome, e.Code, e.EndedAt, e.Inconclusive = s.Outcome, s.Code, s.EndedAt, s.Inconclusive
}

// Belongings are what a thread has besides its turns. Each was noted before it
// was stored, and may not exist.
type Belongings struct {
	Runs      []*pb.Entry // Sub-agents' runs and proposals.
	Proposals []string    // Those not known to have ended, oldest first.
	Blobs     []string    // The ids of its big values.

	proposed []string // All proposals.
	records  []string // Subjects.
}

// Belongings reads the notes of the thread that h names.
func (l *Log) Belongings(ctx context.Context, h *pb.Header) (Belongings, error) {
	var b Belongings
	seen := map[string]bool{}
	last, err := l.last(ctx, l.notePlace(h))
	if err != nil {
		return b, err
	}
	err = l.scan(ctx, l.notePlace(h), 0, last.at, func(e entry) error {
		var n pb.Note
		err := proto.Unmarshal(e.data, &n)
		switch {
		case n.Record != "":
			b.records = append(b.records, n.Record)
		case n.Blob != "":
			b.Blobs = append(b.Blobs, n.Blob)
		case n.Ended:
			b.Proposals = slices.DeleteFunc(b.Proposals, func(id string) bool { return id == n.Header.GetRun() })
		case n.Run != nil && !seen[n.Run.Id]:
			if b.Runs, seen[n.Run.Id] = append(b.Runs, n.Run), true; n.Proposal {
				b.Proposals, b.proposed = append(b.Proposals, n.Run.Id), append(b.proposed, n.Run.Id)
			}
		}
		return err
	})
	if err != nil {
		return b, fmt.Errorf("read a thread's notes: %w", err)
	}
	b.Blobs = distinct(b.Blobs)
	return b, nil
}
