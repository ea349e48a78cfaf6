package a2aedge

import (
	"net/http"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/services/a2a-edge/internal/pact"
)

// PACT serves the agents of profile pact.
type PACT = pact.Server

// NewPACT returns what a config's pact section describes, or nil if it has none.
func NewPACT(e *edge.Edge, c *config.Config) (*PACT, error) {
	if c.PACT == nil {
		return nil, nil
	}
	return pact.New(e, c.PACT, c.PublicURL)
}

// byProfile gives a request to tasks unless its agent's profile is pact.
func (s *server) byProfile(tasks http.Handler) http.Handler {
	if s.opts.PACT == nil {
		return tasks
	}
	return s.opts.PACT.Before(tasks, s.baseURL)
}
