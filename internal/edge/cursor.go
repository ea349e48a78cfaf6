package edge

import (
	"net/http"
	"strconv"

	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// OpenAfter opens the run in the request's path for the actor, and returns the
// request's cursor, which is not past the view's end.
func (e *Edge) OpenAfter(r *http.Request, actor *pb.Actor) (*command.View, uint32, error) {
	after, err := cursor(r)
	if err != nil {
		return nil, 0, err
	}
	view, err := e.Runs.Open(r.Context(), actor, r.PathValue("run"))
	if err != nil {
		return nil, 0, err
	}
	if after > uint64(view.State.Seq) {
		view.Close()
		return nil, 0, refusal.New(refusal.BadCursor, "cursor %d is past the end: the run has %d frames", after, view.State.Seq)
	}
	return view, uint32(after), nil
}

// cursor reads ?after=, or else Last-Event-ID.
func cursor(r *http.Request) (uint64, error) {
	name, value := "Last-Event-ID", r.Header.Get("Last-Event-ID")
	if query := r.URL.Query(); query.Has("after") {
		name, value = "after", query.Get("after")
	} else if value == "" {
		return 0, nil
	}
	after, err := strconv.ParseUint(value, 10, 64)
	if err != nil {
		return 0, refusal.New(refusal.BadCursor, "%s must be a frame number, not %.32q", name, value)
	}
	return after, nil
}
