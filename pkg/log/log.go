// Package log keeps Runnel's state in NATS JetStream: the frames of runs, the
// records of threads, big values, and the queue of commands.
//
// Every write names the position that its writer last saw, and fails with
// [ErrConflict] if the subject has moved on. Every "not there" is confirmed by
// the stream's leader.
//
// A program of your own needs [Connect] and [Open], to run a subscriber or to send
// commands, and [Log.Load] to read a run. The writes are for Runnel's services.
package log

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"regexp"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"
)

// Options say which log to open. The zero value reads the default namespace.
type Options struct {
	// Namespace starts every subject and stream name, so that deployments can
	// share a NATS. It defaults to "runnel".
	Namespace string
	// Provision creates the streams that are missing, as runners do. Without
	// it, Open waits for them.
	Provision bool
	// Partitions is the number of streams that share the frames, from 1 to 64.
	// It is fixed at first start. Zero takes what exists, or 1.
	Partitions int
	// Replicas is the number of copies of each stream. A store that has fewer is
	// grown, and one that has more is refused. Zero takes what exists, or 3 in a
	// cluster and 1 otherwise.
	Replicas int
	// Logger, if set, hears why Open waits and what it changes.
	Logger *slog.Logger
}

// A Log is an open store. It is safe for concurrent use.
type Log struct {
	nc         *nats.Conn
	js         jetstream.JetStream
	namespace  string
	partitions int
	blobs      jetstream.ObjectStore
	hub        *hub
	journals   *journals
	replays    singleflight.Group
	readers    chan struct{} // Bounds the batched reads in flight.
	unindexed  chan struct{}
	rounds     rounds
	windows    windows
}

var namespacePattern = regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}$`)

// CheckNamespace refuses a name that cannot start subjects and stream names.
func CheckNamespace(name string) error {
	if !namespacePattern.MatchString(name) {
		return fmt.Errorf("namespace %q must be 1 to 32 lower-case letters, digits and hyphens, starting with a letter", name)
	}
	return nil
}

// Connect connects to NATS as a log needs it: it reconnects for ever, and
// meanwhile refuses to publish, so that nothing is sent long after its sender
// was told that it failed.
func Connect(url string, opts ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(url, append([]nats.Option{
		nats.SyncQueueLen(2 * pageMessages), // Each page that is read allocates one such queue: 512 KiB by default.
		nats.MaxReconnects(-1),
		nats.ReconnectWait(retryPause),
		nats.ReconnectBufSize(-1),
		nats.PingInterval(requestTimeout),
	}, opts...)...)
}

// Open opens the log on nc, waiting until JetStream answers or ctx is done. It
// refuses a store of a newer format, and when it provisions, one that would lose data.
func Open(ctx context.Context, nc *nats.Conn, opts Options) (*Log, error) {
	opts.Namespace = cmp.Or(opts.Namespace, "runnel")
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if err := CheckNamespace(opts.Namespace); err != nil {
		return nil, err
	}
	if opts.Partitions < 0 || opts.Partitions > shards {
		return nil, fmt.Errorf("partitions must be between 1 and %d, not %d", shards, opts.Partitions)
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	l := &Log{nc: nc, js: js, namespace: opts.Namespace, readers: make(chan struct{}, maxReaders), unindexed: make(chan struct{}, 1)}
	l.rounds.turn, l.windows = make(chan struct{}, 1), newWindows()
	if err := l.attach(ctx, opts); err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	l.hub, l.journals = newHub(l), newJournals(l)
	return l, nil
}

// Close stops the log's own goroutines. The connection stays open.
func (l *Log) Close() {
	l.hub.close()
	l.journals.close()
}

// Conn returns the connection that the log was opened on.
func (l *Log) Conn() *nats.Conn { return l.nc }
