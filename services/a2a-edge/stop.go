package a2aedge

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/pkg/refusal"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// maxCancel bounds the body that is read of a request past its caller's rate.
const maxCancel = 4 << 10

// caller says who sent a request. One past its rate may still cancel a task.
func (s *server) caller(r *http.Request) (*pb.Actor, time.Time, error) {
	actor, expires, err := s.edge.Authenticate(r)
	if refusal.Is(err, refusal.RateLimited) && cancels(r) {
		return s.edge.Authenticate(edge.Stopping(r))
	}
	return actor, expires, err
}

// cancels reports whether a request on any binding is CancelTask. Its body can be read again.
func cancels(r *http.Request) bool {
	if path, method := r.PathValue("path"), r.PathValue("method"); path != "" || method != "" {
		return r.Method == http.MethodPost && (strings.HasSuffix(path, ":cancel") || method == "CancelTask")
	}
	if r.ContentLength < 0 || r.ContentLength > maxCancel {
		return false
	}
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	method := gjson.GetBytes(body, "method").Str
	return err == nil && (method == "CancelTask" || method == "tasks/cancel")
}
