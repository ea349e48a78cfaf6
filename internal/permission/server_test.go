package permission_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/oklog/ulid/v2"

	"github.com/runnel-dev/runnel/internal/bus"
	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/must"
	"github.com/runnel-dev/runnel/internal/permission"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A world is a server whose users have the permissions of the namespace "shop".
type world struct {
	*testing.T
	server *bus.Server
	runner *log.Log
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	sets := permission.Services("shop")
	sets["subscriber-copy"] = permission.Subscriber("shop", "copy")
	sets["stranger"] = permission.Services("other")["runner"]
	var permissions map[string]*server.Permissions
	if err := json.Unmarshal(permission.JSON(sets), &permissions); err != nil {
		t.Fatal(err)
	}
	w := &world{T: t, server: must.Get(bus.Start(bus.Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler), Tune: func(o *server.Options) {
		for user, p := range permissions {
			o.Users = append(o.Users, &server.User{Username: user, Password: "secret", Permissions: p})
		}
	}}))}
	t.Cleanup(w.server.Close)
	w.runner = w.open("runner")
	return w
}

func (w *world) connect(user string) *nats.Conn {
	nc := must.Get(w.server.Connect(nats.UserInfo(user, "secret"), nats.CustomInboxPrefix(permission.Inbox(user)), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	w.Cleanup(nc.Close)
	return nc
}

func (w *world) open(user string) *log.Log {
	l := must.Get(log.Open(bustest.Context(w), w.connect(user), log.Options{Namespace: "shop", Provision: user == "runner"}))
	w.Cleanup(l.Close)
	return l
}

// refused fails the test unless the server has refused what was just sent on the subject.
func (w *world) refused(nc *nats.Conn, subject string, sent error) {
	w.Helper()
	if err := errors.Join(sent, nc.Flush(), nc.LastError()); !names(err, `"`+subject+`"`) {
		w.Errorf("%s on %s: got %v, want a refusal", nc.Opts.User, subject, err)
	}
}

func names(err error, subject string) bool {
	return errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), subject)
}

func TestOnlyRunnersWrite(t *testing.T) {
	w := newWorld(t)
	everyone := []string{"$JS.API.STREAM.DELETE.SHOP_RUNS_0", "$JS.API.STREAM.PURGE.SHOP_RUNS_0", "$JS.API.STREAM.PURGE.SHOP_THREADS_0", "$JS.API.STREAM.MSG.DELETE.SHOP_RUNS_0", "other.work.runs"}
	others := append([]string{
		"shop.run.00.x", "shop.live.00.x", "shop.journal.x", "shop.thread.00.x", "shop.summary.00.x", "shop.statement.00.x", "shop.index.x.x", "shop.catalog.00.x", "shop.work.timer.x",
		"shop.record.budget.x.x", "shop.record.ledger.x.x", "shop.record.ledger-0.x.x", "shop.record.progress.runnel-ledger-0.x.x", "_INBOX.runner.x",
		"$JS.API.STREAM.PURGE.SHOP_RECORDS", "$JS.API.STREAM.PURGE.SHOP_JOURNAL", "$JS.API.STREAM.UPDATE.SHOP_RUNS_0", "$JS.API.STREAM.CREATE.COPY",
		"$JS.API.CONSUMER.MSG.NEXT.SHOP_WORK.runs", "$JS.API.CONSUMER.DELETE.SHOP_WORK.runs", "$JS.ACK.SHOP_WORK.runs.1.1.1.1.1",
	}, everyone...)
	for user, subjects := range map[string][]string{
		"runner":          everyone,
		"agui-edge":       append([]string{"shop.note.00.x", "shop.record.grant.x.x"}, others...),
		"a2a-edge":        append([]string{"shop.note.00.x", "shop.record.ticket.x.x"}, others...),
		"genui":           append([]string{"shop.note.00.x", "shop.work.runs", "$O.SHOP_BLOBS.C.x"}, others...),
		"subscriber-copy": append([]string{"shop.work.runs", "shop.work.control", "shop.record.poison.other.x.x"}, others...),
	} {
		nc := w.connect(user)
		for _, subject := range subjects {
			w.refused(nc, subject, nc.Publish(subject, nil))
		}
		for _, subject := range []string{">", "_INBOX.>", "_INBOX.serve.>", "shop.work.>"} {
			_, err := nc.SubscribeSync(subject)
			w.refused(nc, subject, err)
		}
	}
}

func TestARefusalIsNamedAndNotRetried(t *testing.T) {
	w := newWorld(t)
	ctx, h := bustest.Context(t), &pb.Header{Owner: &pb.Principal{Subject: "ana"}, Thread: "t", Run: ulid.Make().String()}
	var all sync.WaitGroup
	defer all.Wait()
	for subject, try := range map[string]func(*log.Log) error{
		"shop.run.": func(l *log.Log) error {
			_, err := l.Append(ctx, h, 0, []*pb.Frame{{Seq: 1}})
			return err
		},
		"shop.thread.": func(l *log.Log) error {
			_, err := l.Record(ctx, must.Get(l.Thread(ctx, h)), &pb.Head{}, nil)
			return err
		},
		"shop.work.control": func(l *log.Log) error { return l.Enqueue(ctx, &pb.Command{Run: h.Run}) },
		"_INBOX.stranger": func(*log.Log) error {
			_, err := log.Open(ctx, w.connect("stranger"), log.Options{Namespace: "shop"})
			return err
		},
	} {
		l := w.open("genui")
		all.Go(func() {
			if err := try(l); !names(err, subject) || ctx.Err() != nil {
				t.Errorf("got %v, want a refusal of %s", err, subject)
			}
		})
	}
}

func TestRunnersReplyOnlyToInboxes(t *testing.T) {
	w := newWorld(t)
	ctx := bustest.Context(t)
	defer must.Get(command.Announce(w.runner, []*pb.Agent{{Name: "support"}}))()
	edge, roster := w.connect("agui-edge"), "shop.roster."+log.Hash("")
	if err := edge.PublishRequest(roster, "shop.run.00.x", nil); err != nil {
		t.Fatal(err)
	}
	must.Get(edge.RequestWithContext(ctx, roster, nil)) // Requests are answered in order.
	for _, reply := range []string{"shop.run.00.x", "$JS.API.STREAM.DELETE.SHOP_RUNS_0", "_INBOX.x 0\r\n\r\nPUB shop.run.00.x", "_INBOX." + strings.Repeat("x", 8192)} {
		command.Answer(w.runner, reply, &pb.Reply{Run: "x"})
	}
	if end, err := w.runner.PartitionEnd(ctx, 0); end != 0 || err != nil || w.runner.Conn().LastError() != nil {
		t.Errorf("the log ends at %d: %v, %v", end, err, w.runner.Conn().LastError())
	}
}

func TestASubscriberMayBeADurableConsumer(t *testing.T) {
	w := newWorld(t)
	ctx, h := bustest.Context(t), &pb.Header{Owner: &pb.Principal{Subject: "ana"}, Run: ulid.Make().String()}
	must.Get(w.runner.Append(ctx, h, 0, []*pb.Frame{{Seq: 1}}))
	js := must.Get(jetstream.New(w.connect("subscriber-copy")))
	consumer := must.Get(js.CreateConsumer(ctx, "SHOP_RUNS_0", jetstream.ConsumerConfig{Durable: "copy"}))
	if err := must.Get(consumer.Next(jetstream.FetchMaxWait(time.Minute))).DoubleAck(ctx); err != nil {
		t.Error(err)
	}
}
