package runnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runnel-dev/runnel/internal/auth"
	"github.com/runnel-dev/runnel/internal/budget"
	"github.com/runnel-dev/runnel/internal/bus"
	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/internal/front"
	"github.com/runnel-dev/runnel/internal/telemetry"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/signing"
	"github.com/runnel-dev/runnel/pkg/subscriber"
	a2aedge "github.com/runnel-dev/runnel/services/a2a-edge"
	aguiedge "github.com/runnel-dev/runnel/services/agui-edge"
	"github.com/runnel-dev/runnel/services/genui"
	"github.com/runnel-dev/runnel/services/runner"
)

// defaultGrace leaves time to close within Kubernetes' own default of 30 s.
const defaultGrace = 25 * time.Second

// lastFrames is how long streams get to deliver what a drained runner wrote last.
const lastFrames = time.Second

// A node is a process whose config has been read.
type node struct {
	Process
	config  *config.Config
	agents  []*runner.Agent
	budgets budget.Policy
	keys    *signing.Keys // Nil unless the process signs tokens.
	logger  *slog.Logger
	auth    *auth.Authenticator
	front   *front.Server
	bus     *bus.Server // Nil unless NATS is embedded.
	ready   atomic.Bool // Set once the process serves.

	subscribers []*subscriber.Subscriber
	telemetry   *telemetry.Telemetry // Nil unless metrics or traces are asked for.
}

// run listens before all else, so that health checks are answered while NATS is away.
func (n *node) run(parent context.Context) (err error) {
	if n.auth, err = auth.New(n.config); err != nil {
		return err
	}
	n.telemetry, err = telemetry.Start(parent, telemetry.Options{
		Service: strings.TrimSuffix("runnel-"+string(n.Service), "-"), Listen: n.MetricsListen, Currency: n.config.CurrencyCode(), Logger: n.logger,
	})
	if err != nil {
		return err
	}
	defer n.telemetry.Close()
	n.logger = n.telemetry.Logger(n.logger)
	listener, err := n.listen()
	if err != nil {
		return err
	}
	guard := n.auth.Guard
	if n.Service == Runner {
		guard = func(h http.Handler) http.Handler { return h }
	}
	n.front = front.New(func(h http.Handler) http.Handler { return n.telemetry.HTTP(guard(h)) }, n.logger)
	n.logger.Info("listening", "service", cmp.Or(n.Service, "all"), "address", listener.Addr().String())

	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	var serving sync.WaitGroup
	serving.Go(func() { fail(n.front.Serve(listener)) })
	defer serving.Wait()
	defer n.front.Close()

	err = n.serve(ctx, fail, baseURL(listener))
	switch {
	case parent.Err() != nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

func (n *node) listen() (net.Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", n.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen takes a host and port, such as %s: %w", defaultListen, err)
	}
	// A runner serves nothing but its health and its public keys.
	if err := n.auth.CheckListen(addr); err != nil && n.Service != Runner {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return listener, nil
}

func baseURL(l net.Listener) string {
	addr := l.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		return "http://localhost:" + strconv.Itoa(addr.Port)
	}
	return "http://" + addr.String()
}

// serve starts the services, and drains them once ctx is done. Whatever breaks
// for good meanwhile calls fail, which ends ctx.
func (n *node) serve(ctx context.Context, fail context.CancelCauseFunc, url string) error {
	nc, disconnect, err := n.connect(ctx, fail)
	if err != nil {
		return err
	}
	defer disconnect()
	if !n.serves(Runner) {
		n.logger.Info("opening the log, which the first runner creates")
	}
	store := n.config.NATS
	l, err := log.Open(ctx, nc, log.Options{Namespace: store.Namespace, Provision: n.serves(Runner), Partitions: store.Partitions, Replicas: store.Replicas, Logger: n.logger})
	if err != nil {
		return err
	}
	defer l.Close()
	n.telemetry.Watch(l)
	runs, err := command.NewClient(l)
	if err != nil {
		return err
	}
	defer runs.Close()

	var subscribed sync.WaitGroup
	defer subscribed.Wait()
	subscribing, unsubscribe := context.WithCancel(ctx)
	defer unsubscribe()
	if err := n.subscribe(subscribing, l, &subscribed, fail); err != nil {
		return err
	}

	if n.bus != nil {
		subscribed.Go(func() { n.watchStore(subscribing, runs) })
	}

	grace := cmp.Or(n.config.Runner.Grace, defaultGrace)
	drained := make(chan struct{})
	if n.serves(Runner) {
		r, err := runner.New(ctx, runner.Options{
			Log: l, Agents: n.agents, Budgets: n.budgets, Logger: n.logger, Telemetry: n.telemetry,
			Retention: runner.Retention(n.config.Retention),
			Lease:     n.config.Runner.Lease, Grace: grace, Concurrency: n.config.Runner.Concurrency, Rollout: n.config.Runner.Rollout,
		})
		if err != nil {
			return err
		}
		go func() {
			defer close(drained)
			fail(r.Run(ctx))
		}()
		defer func() { <-drained }()
	}

	e := &edge.Edge{Runs: runs, Authenticate: n.auth.Authenticate, Limiter: n.auth.Limiter, Logger: n.logger, Serving: ctx}
	if n.serves(A2AEdge) {
		subscribed.Go(func() { fail(a2aedge.Push(subscribing, e, n.pushGuard())) })
	}
	routes := http.NewServeMux()
	if err := n.register(front.Logged(routes, n.logger), e); err != nil {
		fail(err)
		return err
	}
	n.front.Open(routes, func() error {
		if !nc.IsConnected() {
			return errors.New("NATS is not connected")
		}
		if n.bus != nil && n.bus.WriteFailure() != nil {
			return errors.New("the data folder cannot be written: see the log, free space if the disk is full, and restart")
		}
		return nil
	})
	n.ready.Store(true)
	n.logger.Info("ready")
	if n.Ready != nil {
		n.Ready(url)
	}
	<-ctx.Done()
	n.drain(grace, drained)
	return nil
}

func (n *node) register(mux edge.Mux, e *edge.Edge) error {
	if n.keys != nil {
		mux.Handle("GET /.well-known/jwks.json", n.keys)
	}
	if n.serves(AGUIEdge) {
		aguiedge.Register(mux, e)
		aguiedge.RegisterConsole(mux, e, n.config.Auth)
	}
	if n.serves(A2AEdge) {
		pact, err := a2aedge.NewPACT(e, n.config)
		if err != nil {
			return err
		}
		a2aedge.Register(mux, e, a2aedge.Options{Push: n.pushGuard(), PACT: pact, PublicURL: n.config.PublicURL, Bearer: n.config.Auth != nil, OpenID: auth.Discoverable(n.config.Auth)})
	}
	if n.serves(GenUI) {
		genui.Register(mux, e)
	}
	return nil
}

// drain lets requests end while the runner drains. The log stays open under them.
func (n *node) drain(grace time.Duration, runnerDrained <-chan struct{}) {
	idle := n.front.Drain()
	n.logger.Info("draining", "grace", grace)
	defer n.front.Close()
	if n.NATS != "" || n.NATSListen != "" {
		runnerDrained = nil // Another runner may finish what this one hands over.
	}
	select {
	case <-idle:
	case <-runnerDrained:
	case <-time.After(grace):
	}
	select {
	case <-idle:
	case <-time.After(lastFrames):
		n.logger.Warn("cutting the streams that are still open; their runs are not lost")
	}
}
