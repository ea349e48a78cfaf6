package ledger

import (
	"context"

	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// maxNote bounds the bytes of a resolution's note.
const maxNote = 1000

// Resolve records what became of an action whose outcome was unknown, in the
// tenant of whoever resolves it, and returns the call's row. It is recorded once:
// to say the same again is no error, and to say anything else is refused.
//
// The resolution is a statement of the run's, so a rebuild keeps it.
func Resolve(ctx context.Context, l *log.Log, id, call string, r *pb.Resolution) (row *pb.LedgerRow, err error) {
	if len(r.Note) > maxNote {
		return nil, refusal.New(refusal.Invalid, "the note has %d bytes, and the limit is %d", len(r.Note), maxNote)
	}
	err = l.Amend(ctx, id, call, func(s *pb.Statement) (bool, error) {
		if s == nil || s.Owner.GetTenant() != r.By.GetTenant() || s.Calls[0].Outcome != pb.Result_UNKNOWN {
			return false, refusal.New(refusal.NotFound, "no such call is listed with an unknown outcome; one is listed once its run has parked or ended")
		}
		row = auditRow(s, s.Calls[0])
		switch earlier := row.Call.Resolution; {
		case earlier == nil:
			row.Call.Resolution = r
			return true, nil
		case earlier.TookEffect == r.TookEffect && earlier.Note == r.Note && run.Same(earlier.By, r.By):
			return false, nil
		default:
			return false, refusal.New(refusal.Decided, "%s has already recorded this call's result", earlier.By.GetSubject())
		}
	})
	return row, err
}
