// Package client calls Runnel's native API.
//
// A call that meets a broken connection, a 502, a 503 or a 504 is repeated, under
// an idempotency key where it needs one, and a stream rejoins from its cursor.
// A refusal is an [*api.Problem], whose code [refusal.Is] can test.
package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/runnel-dev/runnel/pkg/api"
)

// Options adjust a client. The zero value suits a local server with no auth.
type Options struct {
	// Token is sent as the bearer credential.
	Token string
	// HTTP sends the requests. It should have no Timeout, which would cut streams.
	HTTP *http.Client
	// Patience is how long a failing call is repeated, or a lost stream sought.
	// It starts anew whenever a stream is rejoined. Zero means 30 seconds.
	Patience time.Duration
	// Silence is how long a connection may bring nothing before it counts as
	// broken. Zero means 40 seconds, in which a stream has two heartbeats.
	Silence time.Duration
}

// A Client is safe for concurrent use.
type Client struct {
	base string
	opts Options
}

// New returns a client of the server at a URL such as http://127.0.0.1:8080.
func New(server string, opts Options) (*Client, error) {
	u, err := url.Parse(server)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.RawQuery+u.Fragment != "" {
		return nil, errors.New("the server's address must have the form http://host:port or https://host/prefix")
	}
	if opts.Token = strings.TrimSpace(opts.Token); strings.ContainsFunc(opts.Token, unicode.IsControl) {
		return nil, errors.New("the token must be one line of text")
	}
	opts.HTTP = cmp.Or(opts.HTTP, http.DefaultClient)
	opts.Patience, opts.Silence = cmp.Or(opts.Patience, 30*time.Second), cmp.Or(opts.Silence, 40*time.Second)
	return &Client{base: strings.TrimRight(server, "/") + "/v1", opts: opts}, nil
}

// Me says who the server takes the caller to be.
func (c *Client) Me(ctx context.Context) (*api.Caller, error) {
	return call[api.Caller](ctx, c, get("me"))
}

// Agents returns the agents that the caller may use, each with the tools that it is offered.
func (c *Client) Agents(ctx context.Context) ([]api.Agent, error) {
	list, err := call[api.AgentList](ctx, c, get("agents"))
	if err != nil {
		return nil, err
	}
	return list.Agents, nil
}

// Agent returns one agent, with the tools that the caller is offered.
func (c *Client) Agent(ctx context.Context, name string) (*api.Agent, error) {
	return call[api.Agent](ctx, c, get("agents", name))
}
