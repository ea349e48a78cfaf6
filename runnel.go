// Package runnel is the runnel program as a library. A main function that calls
// [Main] gets all of its commands and flags, with Go tools and models of its
// own; [Run] serves inside a program that has other work.
//
// docs/go-api.md lists what a program may rely on in the packages below this one.
package runnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/runnel-dev/runnel/internal/assemble"
	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/demo"
	"github.com/runnel-dev/runnel/internal/webhook"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/subscriber"
	"github.com/runnel-dev/runnel/pkg/tool"
	"github.com/runnel-dev/runnel/pkg/ui"
)

// Options are what a program adds to its config. Agents in the config use these
// tools and models by name.
type Options struct {
	Tools  []*tool.Tool
	Models map[string]model.Model
	// Components join those of the config, for agents that have a UI.
	Components []ui.Component
	// Subscribers run in each process that has a runner, and share their work.
	Subscribers []*subscriber.Subscriber
	// Logger replaces [slog.Default] in Run, and the log flags in Main.
	Logger *slog.Logger
}

// A Service is what one process serves.
type Service string

// The services meet only on the bus, even within one process.
const (
	All      Service = "" // The four below, on one port.
	Runner   Service = "runner"
	AGUIEdge Service = "agui-edge"
	A2AEdge  Service = "a2a-edge"
	GenUI    Service = "genui"
)

const (
	defaultListen = "127.0.0.1:8080"
	defaultData   = ".runnel"
)

// A Process is what the command line says. The zero value serves the demo.
type Process struct {
	Service Service
	// Config is the path of the YAML file. Only All can do without one.
	Config string
	// Listen is a host and port. It defaults to 127.0.0.1:8080.
	Listen string
	// MetricsListen is a host and port that serves /metrics. Empty means none.
	MetricsListen string
	// NATS is a server's URL, or several joined by commas. Without it, All
	// runs a server of its own.
	NATS string
	// NATSAccess is for a server that asks for credentials or TLS.
	NATSAccess NATSAccess
	// Data is the embedded server's folder. It defaults to .runnel.
	Data string
	// NATSListen opens that server to other processes, at a loopback address.
	NATSListen string
	// Ready is called with the base URL, once, when the process first serves.
	Ready func(url string)
}

// NATSAccess is how a process and a NATS server prove who they are. The files
// are read again at each reconnect, so they can be rotated in place.
type NATSAccess struct {
	User, Password string
	// Creds is the path of a credentials file, in place of a user.
	Creds string
	// CA is the path of the authorities to trust, in PEM. It requires TLS.
	CA string
	// Cert and Key are the paths of a client certificate and its key, in PEM.
	Cert, Key string
}

func (p Process) serves(s Service) bool { return p.Service == All || p.Service == s }

// Run serves until ctx is done, then drains within the config's grace period and
// returns nil. It waits as long as it takes for NATS, and as an edge for the
// first runner. It leaves no goroutine or socket behind.
func Run(ctx context.Context, opts Options, p Process) error {
	if err := cmp.Or(opts.check(), checkSubscribers(opts.Subscribers), p.check()); err != nil {
		return err
	}
	p.Listen, p.Data = cmp.Or(p.Listen, defaultListen), cmp.Or(p.Data, defaultData)
	n := &node{Process: p, subscribers: opts.Subscribers, logger: cmp.Or(opts.Logger, slog.Default())}
	if err := n.load(opts); err != nil {
		return err
	}
	return n.run(ctx)
}

// load reads the config and makes what it describes. It contacts nothing.
func (n *node) load(opts Options) (err error) {
	read := config.Options{Runner: n.serves(Runner), Edge: n.Service != Runner, A2A: n.serves(A2AEdge), Check: func(c *config.Config, problems *config.Problems) {
		n.budgets = assemble.Budgets(c, problems)
		n.keys = assemble.Keys(c, problems)
		n.subscribers = slices.Concat(n.subscribers, webhook.Subscribers(c, problems))
		n.agents = assemble.Agents(c, problems, opts.Models, opts.Tools, opts.Components...)
	}}
	if n.Config == "" {
		n.config, err = config.Parse("demo.yaml", demo.Config, read)
	} else {
		n.config, err = config.Load(n.Config, read)
	}
	return err
}

func (o Options) check() error {
	names := map[string]bool{}
	for i, t := range o.Tools {
		if t == nil {
			return fmt.Errorf("the program's tool at index %d is nil", i)
		}
		if names[t.Name] {
			return fmt.Errorf("the program has two tools named %q", t.Name)
		}
		names[t.Name] = true
	}
	for name, m := range o.Models {
		if m == nil {
			return fmt.Errorf("the program's model %q is nil", name)
		}
	}
	return nil
}

func (p Process) check() error {
	switch {
	case !slices.Contains([]Service{All, Runner, AGUIEdge, A2AEdge, GenUI}, p.Service):
		return fmt.Errorf("there is no service %q", p.Service)
	case p.Service != All && (p.Config == "" || p.NATS == ""):
		return fmt.Errorf("%s needs a config and the URL of a NATS server", p.Service)
	case p.NATS == "" && p.NATSAccess != NATSAccess{}:
		return errors.New("NATS credentials and certificates need --nats: the embedded NATS takes none")
	case p.NATS != "" && (p.NATSListen != "" || p.Data != ""):
		return errors.New("--data and --nats-listen are for the embedded NATS, which --nats replaces")
	}
	return nil
}
