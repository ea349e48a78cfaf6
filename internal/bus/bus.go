// Package bus runs a NATS server inside the process, set up as the log needs it.
package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/runnel-dev/runnel/pkg/log"
)

// Options describe an embedded server.
type Options struct {
	Dir string // Holds the store, and is made if it is missing.
	// Listen is a host and port for other processes. Empty opens no socket.
	Listen string
	Logger *slog.Logger
	// Tune changes the server's options last, as a test of a cluster must.
	Tune func(*server.Options)
}

// A Server is a running NATS server that fsyncs every write before it
// acknowledges it.
type Server struct {
	*server.Server
	lock *flock.Flock
}

// Start starts a server. It refuses a folder that another process is using.
func Start(opts Options) (*Server, error) {
	config := &server.Options{JetStream: true, StoreDir: opts.Dir, SyncAlways: true, NoSigs: true, DontListen: opts.Listen == ""}
	if opts.Listen != "" {
		addr, err := net.ResolveTCPAddr("tcp", opts.Listen)
		if err != nil {
			return nil, fmt.Errorf("NATS address: %w", err)
		}
		config.Host, config.Port = addr.IP.String(), addr.Port
		if addr.Port == 0 {
			config.Port = server.RANDOM_PORT
		}
	}
	if opts.Tune != nil {
		opts.Tune(config)
	}
	lock, err := lockFolder(opts.Dir)
	if err != nil {
		return nil, err
	}
	if exists(filepath.Join(opts.Dir, stagingDir)) && !exists(filepath.Join(opts.Dir, storeDir)) {
		return nil, errors.Join(fmt.Errorf("data folder %s holds a restore that has not finished: restore again", opts.Dir), lock.Unlock())
	}
	ns, err := server.NewServer(config)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("embedded NATS: %w", err), lock.Unlock())
	}
	s := &Server{ns, lock}
	logs := &logger{Logger: opts.Logger}
	ns.SetLogger(logs, false, false)
	ns.Start()
	for !ns.ReadyForConnections(50 * time.Millisecond) {
		if err := logs.failure(); err != nil {
			s.Close()
			return nil, fmt.Errorf("embedded NATS: %w", err)
		}
	}
	return s, nil
}

// Connect returns a connection to the server that uses no socket.
func (s *Server) Connect(opts ...nats.Option) (*nats.Conn, error) {
	return log.Connect("", append(opts, nats.InProcessServer(s.Server))...)
}

// URL returns the address that other processes connect to, if the server listens.
func (s *Server) URL() string {
	addr, ok := s.Addr().(*net.TCPAddr)
	if !ok {
		return ""
	}
	return "nats://" + net.JoinHostPort(addr.IP.String(), strconv.Itoa(addr.Port))
}

// WriteFailure returns why a write has failed, such as "no space left on device", or
// nil. That stream takes no more writes until the server is started again.
func (s *Server) WriteFailure() error {
	// Any other complaint, such as a stray file in the folder, stops no write.
	for _, e := range s.Healthz(&server.HealthzOptions{Details: true}).Errors {
		if _, cause, failed := strings.Cut(e.Error, "write error: "); failed {
			return errors.New(strings.TrimSpace(cause[strings.LastIndexByte(cause, ':')+1:])) // Without the file's path.
		}
	}
	return nil
}

// Close stops the server and frees its folder.
func (s *Server) Close() {
	s.Shutdown()
	s.WaitForShutdown()
	_ = s.lock.Unlock() // The lock also goes with the process.
}

// A logger passes on the server's warnings and errors, and keeps a fatal one.
type logger struct {
	*slog.Logger
	mu    sync.Mutex
	fatal error
}

func (l *logger) Noticef(string, ...any) {}
func (l *logger) Debugf(string, ...any)  {}
func (l *logger) Tracef(string, ...any)  {}

func (l *logger) Warnf(format string, v ...any) {
	l.Warn("nats", "message", fmt.Sprintf(format, v...))
}

func (l *logger) Errorf(format string, v ...any) {
	l.Error("nats", "message", fmt.Sprintf(format, v...))
}

func (l *logger) Fatalf(format string, v ...any) {
	l.Errorf(format, v...)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fatal = fmt.Errorf(format, v...)
}

func (l *logger) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fatal
}
