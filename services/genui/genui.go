// Package genui is the edge that streams a run's UI trees: previews while the
// model writes them, then the validated trees. It derives all of it from the
// log, so any replica can serve any run from any cursor.
//
// It is no supported API. A program serves it through runnel.Run.
package genui

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/internal/wire"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/refusal"
	"github.com/runnel-dev/runnel/pkg/ui"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// Register serves GET /genui/runs/{run} on mux.
func Register(mux edge.Mux, e *edge.Edge) {
	s := &service{edge: e, catalogs: edge.NewCatalogs(e.Runs.Log())}
	mux.Handle("GET /genui/runs/{run}", e.HandleStream(s.serveRun))
}

type service struct {
	edge     *edge.Edge
	catalogs *edge.Catalogs
}

func (s *service) serveRun(w http.ResponseWriter, r *http.Request, actor *pb.Actor) error {
	var form form
	switch name := r.URL.Query().Get("form"); name {
	case "", "patches":
		form = patches{}
	case "trees":
		form = new(trees)
	default:
		return refusal.New(refusal.Invalid, "form must be patches or trees, not %.32q", name)
	}
	view, after, err := s.edge.OpenAfter(r, actor)
	if err != nil {
		return err
	}
	defer view.Close()
	catalog, err := s.catalogs.Get(r.Context(), view.State.Catalog)
	if err != nil {
		return err
	}

	r, release := edge.Expiring(r)
	defer release()
	stream := s.edge.Stream(w, r, view.Run)
	v := &viewer{fold: ui.NewFold(catalog), form: form, after: after, out: &sender{stream: stream}}
	v.apply(view.Past)
	view.Past, view.State = nil, nil
	return stream.End(v.follow(stream, view.Follower))
}

// A viewer is one client's place in a run.
type viewer struct {
	fold  *ui.Fold
	form  form
	after uint32 // The client has what the frames up to here gave.
	last  *pb.Frame
	out   *sender
}

func (v *viewer) apply(frames []*pb.Frame) {
	for _, frame := range frames {
		if updates := v.fold.Apply(frame); frame.Seq > v.after {
			v.form.add(v.out, frame.Seq, updates)
		}
		v.last = frame
	}
}

func (v *viewer) follow(stream *edge.Stream, follower *log.Follower) error {
	for v.out.err == nil {
		frames, err := stream.Next(follower, v.form.flush(v.out, time.Now()))
		if errors.Is(err, io.EOF) {
			v.out.send(v.last.GetSeq(), event{Ended: wire.Word(v.last.GetEnded().GetOutcome())})
			break
		}
		if err != nil {
			return err
		}
		v.apply(frames)
	}
	return v.out.err
}
