package log_test

import (
	"bytes"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/runnel-dev/runnel/internal/bus"
	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	journalStream, runStream = "RUNNEL_JOURNAL", "RUNNEL_RUNS_0"

	notFound = `{"error": {"code": 404, "err_code": 10037}}`
)

// A detour is a connection whose reads of messages go to subjects that NATS does not serve.
type detour struct {
	net.Conn
	server *bus.Server
}

func (d detour) InProcessConn() (net.Conn, error) {
	conn, err := d.server.InProcessConn()
	return detour{Conn: conn}, err
}

func (d detour) Write(p []byte) (int, error) {
	p = bytes.ReplaceAll(p, []byte("$JS.API.STREAM.MSG.GET."), []byte("detour.leader.of.which."))
	return d.Conn.Write(bytes.ReplaceAll(p, []byte("$JS.API.DIRECT."), []byte("detour.replica.")))
}

// intercepted returns a log that no replica answers. Its questions to a stream's leader
// go to answer first, and on to the leader if that returns nothing.
func intercepted(t *testing.T, server *bus.Server, answer func(stream string) string) *log.Log {
	relay := bustest.Log(t, server).Conn()
	must(relay.Subscribe("detour.leader.of.which.*", func(msg *nats.Msg) {
		stream := strings.TrimPrefix(msg.Subject, "detour.leader.of.which.")
		if stale := answer(stream); stale != "" {
			_ = msg.Respond([]byte(stale))
		} else {
			_ = relay.PublishRequest("$JS.API.STREAM.MSG.GET."+stream, msg.Reply, msg.Data)
		}
	}))
	if err := relay.Flush(); err != nil {
		t.Fatal(err)
	}
	return bustest.LogOn(t, must(log.Connect("", nats.InProcessServer(detour{server: server}))))
}

// lastNow returns what a leader that is deposed now will go on saying of the stream's last message.
func lastNow(l *log.Log, stream string) string {
	return string(must(l.Conn().Request("$JS.API.STREAM.MSG.GET."+stream, []byte(`{"last_by_subj": "runnel.>"}`), bustest.Patience)).Data)
}

// keeps checks that a reader gets all the frames that the driver has stored.
func (d *driver) keeps(reader *log.Log) {
	d.t.Helper()
	if frames, _, err := reader.Frames(d.t.Context(), d.state.ID); err != nil || len(frames) != int(d.state.Seq) {
		d.t.Errorf("a reader has %d of %d frames: %v", len(frames), d.state.Seq, err)
	}
}

func TestADeposedLeaderOfTheJournalCostsATakeoverNoFrame(t *testing.T) {
	t.Parallel()
	server := bustest.Server(t)
	l := bustest.Log(t, server)
	// Each bit says whether one read in turn goes to a leader that never saw the journal.
	var pattern atomic.Uint32
	rival := intercepted(t, server, func(stream string) string {
		if stream == journalStream && pattern.Swap(pattern.Load()>>1)&1 == 1 {
			return notFound
		}
		return ""
	})
	for bits := range uint32(16) {
		old := newDriver(t, l)
		old.journal()
		pattern.Store(bits)
		for err := log.ErrConflict; errors.Is(err, log.ErrConflict); {
			state, at, loading := rival.Load(t.Context(), old.state.ID)
			if loading != nil {
				t.Fatal(loading)
			}
			if _, err = rival.Take(t.Context(), state, at); err == nil && state.Seq != old.state.Seq {
				t.Errorf("reads %04b: the next driver has %d of %d frames", bits, state.Seq, old.state.Seq)
			}
		}
	}
}

func TestADeposedLeaderCostsASweepNoFrame(t *testing.T) {
	t.Parallel()
	server := bustest.Server(t)
	l := bustest.Log(t, server)
	d := newDriver(t, l)
	beforeDeltas := lastNow(l, runStream)
	d.journal()
	for _, deposed := range []struct {
		stream, says string
		after        int
	}{{runStream, beforeDeltas, 0}, {runStream, notFound, 0}, {journalStream, notFound, 1}} {
		reads := 0
		sweeper := intercepted(t, server, func(stream string) string {
			if stream == deposed.stream {
				if reads++; reads > deposed.after {
					return deposed.says
				}
			}
			return ""
		})
		if err := sweeper.SweepJournals(t.Context(), 0); err != nil {
			t.Error(err)
		}
		d.keeps(l)
	}
}

func TestAReaderMissesNothingIfTheJournalIsRemovedUnderIt(t *testing.T) {
	t.Parallel()
	server := bustest.Server(t)
	l := bustest.Log(t, server)
	d := newDriver(t, l)
	d.journal()
	stored := int(d.state.Seq)
	var moved atomic.Bool
	reader := intercepted(t, server, func(stream string) string {
		if stream == journalStream && !moved.Swap(true) {
			d.must(&pb.Frame{Kind: &pb.Frame_CallStarted{CallStarted: &pb.CallStarted{}}})
			if err := l.SweepJournals(t.Context(), 0); err != nil {
				t.Error(err)
			}
		}
		return ""
	})
	if frames, _, err := reader.Frames(t.Context(), d.state.ID); err != nil || len(frames) < stored {
		t.Errorf("got %d of %d frames: %v", len(frames), stored, err)
	}
}

func TestARunnerRemovesOnlyTheGroupsThatNoRunNeeds(t *testing.T) {
	t.Parallel()
	l := bustest.Log(t, bustest.Server(t))
	d := newDriver(t, l)
	d.journal()
	d.journal()
	bustest.Eventually(t, "the journal's empty first group is gone", func() bool {
		first := must(l.Conn().Request("$JS.API.STREAM.MSG.GET."+journalStream, []byte(`{"seq": 1}`), bustest.Patience))
		return bytes.Contains(first.Data, []byte(`"error"`))
	})
	d.keeps(l)
}

func TestADeposedLeaderOfTheRunGivesAReaderNoGap(t *testing.T) {
	t.Parallel()
	server := bustest.Server(t)
	l := bustest.Log(t, server)
	d := newDriver(t, l)
	d.journal()
	stale := lastNow(l, runStream)
	d.must(&pb.Frame{Kind: &pb.Frame_CallStarted{CallStarted: &pb.CallStarted{}}})
	d.journal()
	var deposed atomic.Int32
	reader := intercepted(t, server, func(stream string) string {
		if stream == runStream && deposed.Add(1) <= 2 {
			return stale
		}
		return ""
	})
	if _, _, err := reader.Load(t.Context(), d.state.ID); err != nil {
		t.Error(err)
	}
}
