// Package aguiedge serves runs to front ends: as AG-UI 1.0 under /agui/, and as
// the native API under /v1/. It keeps nothing between requests, so any replica
// can serve any run.
//
// It is no supported API. A program serves it through runnel.Run.
package aguiedge

import (
	"time"

	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/services/agui-edge/internal/native"
)

// defaultQuiet is how long a run may be silent, while it waits on a person and
// has other work as well, before its AG-UI run ends with the interrupts.
const defaultQuiet = 750 * time.Millisecond

// via is the channel of all that comes through AG-UI.
const via = "ag-ui"

// Register adds the service's routes to mux.
func Register(mux edge.Mux, e *edge.Edge) {
	(&server{Edge: e, quiet: defaultQuiet}).register(mux)
}

type server struct {
	*edge.Edge
	quiet    time.Duration
	catalogs *edge.Catalogs
}

func (s *server) register(mux edge.Mux) {
	s.catalogs = edge.NewCatalogs(s.Runs.Log())
	mux.Handle("POST /agui/{agent}", s.Handle(s.run))
	mux.Handle("GET /agui/{agent}", s.Handle(s.capabilities))
	mux.Handle("GET /agui/{agent}/runs/{run}", s.HandleStream(s.rejoin))
	mux.Handle("POST /agui/{agent}/connect", s.Handle(s.connect))
	s.registerCopilotKit(mux)
	native.Register(mux, s.Edge)
}
