package front_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/internal/front"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A pipeListener accepts one connection, on which time can be simulated.
type pipeListener struct {
	conns chan net.Conn
	close func()
}

func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }
func (l pipeListener) Close() error   { l.close(); return nil }
func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

const bigBytes = 1 << 20

type caller struct {
	*testing.T
	conn net.Conn
	in   *bufio.Reader
}

func call(t *testing.T, test func(caller)) {
	synctest.Test(t, func(t *testing.T) {
		e := &edge.Edge{
			Logger: slog.New(slog.DiscardHandler), Serving: t.Context(),
			Authenticate: func(*http.Request) (*pb.Actor, time.Time, error) { return &pb.Actor{}, time.Time{}, nil },
		}
		mux := http.NewServeMux()
		mux.HandleFunc("GET /big", func(w http.ResponseWriter, _ *http.Request) {
			edge.WriteJSON(w, http.StatusOK, strings.Repeat("a", bigBytes))
		})
		mux.Handle("POST /stream", e.Handle(func(w http.ResponseWriter, r *http.Request, _ *pb.Actor) error {
			if _, err := edge.ReadBody(w, r); err != nil {
				return err
			}
			time.Sleep(5 * time.Minute)
			s := e.Stream(w, r, "run")
			s.Event(1, fmt.Append(nil, r.Context().Err()))
			return s.End(nil)
		}))
		mux.HandleFunc("POST /pause", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(edge.Paced(w), "before")
			_ = edge.Flush(w)
			time.Sleep(5 * time.Minute)
			fmt.Fprint(edge.Paced(w), " after")
		})
		s := front.New(func(h http.Handler) http.Handler { return h }, e.Logger)
		s.Open(mux, nil)
		server, client := net.Pipe()
		conns := make(chan net.Conn, 1)
		conns <- server
		go s.Serve(pipeListener{conns, sync.OnceFunc(func() { close(conns) })}) //nolint:errcheck // It ends with Close.
		defer time.Sleep(time.Second)                                           // The server lingers on a connection that it cuts.
		defer s.Close()
		defer client.Close()
		test(caller{t, client, bufio.NewReader(client)})
	})
}

func (c caller) send(line string, length int, body string) {
	if _, err := fmt.Fprintf(c.conn, "%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", line, length, body); err != nil {
		c.Fatal(err)
	}
}

// answer reads a response, and pauses before each 64 KiB of it.
func (c caller) answer(pause time.Duration) (res *http.Response, body string, err error) {
	if res, err = http.ReadResponse(c.in, nil); err != nil {
		c.Fatal(err)
	}
	defer res.Body.Close()
	var all strings.Builder
	for err == nil {
		time.Sleep(pause)
		_, err = io.CopyN(&all, res.Body, 64<<10)
	}
	return res, all.String(), err
}

func TestOnlyAStalledReaderIsDropped(t *testing.T) {
	for pause, whole := range map[time.Duration]bool{20 * time.Second: true, 31 * time.Second: false} {
		call(t, func(c caller) {
			c.send("GET /big", 0, "")
			if _, body, err := c.answer(pause); (len(body) > bigBytes) != whole {
				c.Errorf("pausing for %v: got %d bytes, then %v", pause, len(body), err)
			}
		})
	}
}

func TestNoDeadlineOutlivesItsPurpose(t *testing.T) {
	call(t, func(c caller) {
		for range 2 {
			c.send("POST /stream", 2, "{}")
			res, body, _ := c.answer(0)
			if h := res.Header; body != "id: 1\ndata: <nil>\n\n" || h.Get("X-Accel-Buffering") != "no" || h.Get("Cache-Control") != "no-cache, no-transform" {
				c.Errorf("got %q with %v", body, h)
			}
			time.Sleep(5 * time.Minute)
		}
	})
}

func TestBodiesAreBounded(t *testing.T) {
	for _, want := range []struct {
		line           string
		length, status int
		after          time.Duration
	}{
		{"POST /stream", 10, http.StatusBadRequest, time.Minute},
		{"POST /unread", 10, 0, time.Minute}, // The connection is dropped.
		{"POST /stream", edge.MaxBody + 1, http.StatusRequestEntityTooLarge, 0},
	} {
		call(t, func(c caller) {
			began := time.Now()
			c.send(want.line, want.length, "{")
			status := 0
			if res, err := http.ReadResponse(c.in, nil); err == nil { //nolint:bodyclose // The pipe is closed instead.
				status = res.StatusCode
			}
			if status != want.status || time.Since(began) != want.after {
				c.Errorf("%+v: got %d after %v", want, status, time.Since(began))
			}
		})
	}
}

// gRPC needs HTTP/2 without TLS, on which no deadline may end a call that only waits.
func TestSilentHTTP2ResponseLasts(t *testing.T) {
	call(t, func(c caller) {
		transport := &http.Transport{
			Protocols:   new(http.Protocols),
			DialContext: func(context.Context, string, string) (net.Conn, error) { return c.conn, nil },
		}
		transport.Protocols.SetUnencryptedHTTP2(true)
		resp, err := (&http.Client{Transport: transport}).Post("http://runnel.test/pause", "", strings.NewReader("x"))
		if err != nil {
			c.Fatal(err)
		}
		defer resp.Body.Close()
		if body, err := io.ReadAll(resp.Body); err != nil || string(body) != "before after" || resp.ProtoMajor != 2 {
			c.Errorf("got %q, %v over %s", body, err, resp.Proto)
		}
	})
}
