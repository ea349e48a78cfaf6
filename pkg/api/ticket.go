package api

import "time"

// A Ticket opens one run's streams for a client that cannot send headers.
type Ticket struct {
	Ticket    string    `json:"ticket" doc:"A secret, to send as the query parameter of the same name."`
	ExpiresAt time.Time `json:"expiresAt" doc:"A stream that it opened ends then. Rejoin with a new ticket."`
}
