package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/runnel-dev/runnel/internal/bus"
)

// sameSignal is how soon after a signal another one counts as its echo.
const sameSignal = 200 * time.Millisecond

// A Process is what the flags say of a process that serves. The root package
// documents its fields.
type Process struct {
	Service, Config, Listen, MetricsListen, NATS, Data, NATSListen string

	Access bus.Access
	Ready  func(url string)
}

type processFlags struct {
	accessFlags
	Listen        string     `default:"${listen}" help:"Address to serve HTTP on."`
	MetricsListen string     `placeholder:"ADDR" help:"Address to serve Prometheus metrics on, at /metrics."`
	LogLevel      slog.Level `default:"info" help:"Least level to log: debug, info, warn or error."`
	LogFormat     string     `default:"text" enum:"text,json" help:"Form of log lines: text or json."`
}

// run serves until SIGINT or SIGTERM has drained the process. A second one ends it at once.
func (f processFlags) run(program Program, p Process) error {
	settings := &slog.HandlerOptions{Level: f.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, settings)
	if f.LogFormat == "json" {
		handler = slog.NewJSONHandler(os.Stderr, settings)
	}
	logger := cmp.Or(program.Logger, slog.New(handler))
	p.Access = bus.Access(f.accessFlags)
	p.Listen, p.MetricsListen = f.Listen, f.MetricsListen

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, drain := context.WithCancel(context.Background())
	defer drain()
	go func() {
		<-signals
		drain()
		// Wrappers such as timeout(1) deliver one signal twice.
		for first := time.Now(); time.Since(first) < sameSignal; {
			<-signals
		}
		logger.Warn("exiting at once after a second signal")
		os.Exit(exitFailure)
	}()
	return program.Run(ctx, p, logger)
}

type serveCommand struct {
	Config     string `placeholder:"FILE" help:"The YAML config."`
	Data       string `placeholder:"DIR" help:"Folder of the embedded NATS; ${data} by default."`
	NATS       string `placeholder:"URL" help:"Use this NATS in place of the embedded one."`
	NATSListen string `name:"nats-listen" placeholder:"ADDR" help:"Open the embedded NATS at this loopback address."`
	processFlags
}

// The ids change with each use: a repeated one would attach to the first run.
const demoBanner = `
Runnel serves the demo shop, on a scripted model. Open the console:

  %[1]s

Or try:

  curl -N %[1]s/agui/shop -H 'Content-Type: application/json' -d '{"threadId":"demo","runId":"r'$(date +%%s)'","messages":[{"id":"m'$(date +%%s)'","role":"user","content":"Where is order 1002?"}]}'

The chat command talks to it from a terminal, and init writes a config of your own.

`

func (c *serveCommand) Run(program Program) error {
	banner := demoBanner
	if c.Config != "" {
		banner = "Runnel serves its APIs and its console at %s\n"
	} else if _, err := os.Stat(defaultConfig); err == nil {
		banner += "\nThis is the demo. To serve this folder's config, add --config " + defaultConfig + ".\n"
	}
	return c.run(program, Process{
		Config: c.Config, Data: c.Data, NATS: c.NATS, NATSListen: c.NATSListen,
		Ready: func(url string) { fmt.Printf(banner, url) },
	})
}

type serviceCommand struct {
	Config string `required:"" placeholder:"FILE" help:"The YAML config."`
	NATS   string `required:"" placeholder:"URL" help:"The NATS that all services share."`
	processFlags
}

// edgeGC is an edge's GOGC. Its memory is mostly open streams, and at Go's
// default the collector's headroom would add half as much again to each.
const edgeGC = 40

func (c *serviceCommand) Run(command *kong.Context, program Program) error {
	if command.Command() != "runner" && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(edgeGC)
	}
	return c.run(program, Process{Service: command.Command(), Config: c.Config, NATS: c.NATS})
}
