package log_test

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/log"
)

func provision(t *testing.T, nc *nats.Conn, opts log.Options) error {
	opts.Provision = true
	l, err := log.Open(bustest.Context(t), nc, opts)
	if err == nil {
		l.Close()
	}
	return err
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestAStreamThatWouldLoseDataIsRefused(t *testing.T) {
	t.Parallel()
	ctx, nc := bustest.Context(t), bustest.Log(t, bustest.Server(t)).Conn()
	js, _ := jetstream.New(nc)
	type config = jetstream.StreamConfig
	for _, c := range []struct {
		stream, want string
		change       func(*config)
	}{
		{"RUNNEL_RUNS_0", "has a max_age of 1h", func(c *config) { c.MaxAge = time.Hour }},
		{"RUNNEL_RUNS_0", "needs to republish", func(c *config) { c.RePublish = nil }},
		{"RUNNEL_RUNS_0", "", func(c *config) { c.MaxBytes = 1 << 30 }}, // It refuses new messages.
		{"RUNNEL_THREADS_0", "has a max_msgs_per_subject of 9", func(c *config) { c.MaxMsgsPerSubject = 9 }},
		{"RUNNEL_THREADS_0", "has a max_msg_size", func(c *config) { c.MaxMsgSize = 1024 }},
		{"RUNNEL_THREADS_0", "", func(c *config) { c.Subjects = c.Subjects[:1] }},
		{"RUNNEL_WORK", "has a max_msgs of 5 and discards old", func(c *config) { c.MaxMsgs = 5 }},
		{"RUNNEL_RECORDS", "has memory storage", func(c *config) { c.Storage = jetstream.MemoryStorage }},
		{"RUNNEL_INDEX", "has Interest retention", func(c *config) { c.Retention = jetstream.InterestPolicy }},
		{"OBJ_RUNNEL_BLOBS", "has a max_bytes", func(c *config) { c.MaxBytes, c.Discard = 1<<30, jetstream.DiscardOld }},
	} {
		stream, err := js.Stream(ctx, c.stream)
		if err != nil {
			t.Fatal(err)
		}
		changed := stream.CachedInfo().Config
		subjects := len(changed.Subjects)
		c.change(&changed)
		if err = js.DeleteStream(ctx, c.stream); err == nil {
			_, err = js.CreateStream(ctx, changed)
		}
		if err != nil {
			t.Fatal(err)
		}
		if err := provision(t, nc, log.Options{}); c.want != "" {
			wantRefusal(t, err, "stream "+c.stream+" "+c.want)
		} else if info, _ := stream.Info(ctx); err != nil || len(info.Config.Subjects) != subjects || info.Config.MaxBytes != changed.MaxBytes {
			t.Errorf("%s: got %v and %+v", c.stream, err, info)
		}
		if err = js.DeleteStream(ctx, c.stream); err == nil {
			err = provision(t, nc, log.Options{})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	wantRefusal(t, provision(t, nc, log.Options{Replicas: 3}), "replicas > 1 not supported in non-clustered mode")
}

func TestConcurrentStartsMakeAndGrowOneStore(t *testing.T) {
	t.Parallel()
	var conns []*nats.Conn
	for _, node := range bustest.Cluster(t) {
		nc, err := node.Connect()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(nc.Close)
		conns = append(conns, nc)
	}
	startAll := func(replicas int) {
		var starts sync.WaitGroup
		for i := range 6 {
			starts.Go(func() {
				if err := provision(t, conns[i%3], log.Options{Partitions: 2, Replicas: replicas}); err != nil {
					t.Error(err)
				}
			})
		}
		starts.Wait()
	}
	startAll(1)
	ctx, key := bustest.Context(t), log.Key{Kind: "test"}
	l := bustest.LogOn(t, conns[0])
	if _, err := l.PutRecord(ctx, key, 0, wrapperspb.String("kept"), 0); err != nil {
		t.Fatal(err)
	}
	startAll(3)
	js, _ := jetstream.New(conns[1])
	bustest.Eventually(t, "all nine streams have three replicas", func() bool {
		grown := 0
		for info := range js.ListStreams(ctx).Info() {
			if info.Config.Replicas == 3 {
				grown++
			}
		}
		return grown == 9
	})
	var value wrapperspb.StringValue
	if _, err := l.GetRecord(ctx, key, &value); err != nil || value.Value != "kept" {
		t.Errorf("got %q, %v", value.Value, err)
	}
	wantRefusal(t, provision(t, conns[2], log.Options{Replicas: 1}), "has 3 replicas, and nats.replicas is 1")
}

func TestAnOldServerIsRefused(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		if conn, err := listener.Accept(); err == nil {
			t.Cleanup(func() { _ = conn.Close() })
			_, _ = fmt.Fprint(conn, `INFO {"server_name":"elder","version":"2.11.9","max_payload":1048576}`, "\r\n")
			_, _ = conn.Read(make([]byte, 4096))
			_, _ = fmt.Fprint(conn, "PONG\r\n")
		}
		_ = listener.Close()
	}()
	nc, err := log.Connect(listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	wantRefusal(t, provision(t, nc, log.Options{}), "NATS server elder is version 2.11.9; Runnel needs 2.12 or later")
}

func TestADeletedRecordCanBeMadeAgainOnce(t *testing.T) {
	ctx, l, key := bustest.Context(t), bustest.Log(t, bustest.Server(t)), log.Key{Kind: "test"}
	put := func(after log.Position, text string) (log.Position, error) {
		return l.PutRecord(ctx, key, after, wrapperspb.String(text), 0)
	}
	first, _ := put(0, "first")
	if err := l.DeleteRecord(ctx, key); err != nil {
		t.Fatal(err)
	}
	if err := l.Records(ctx, key.Kind, nil, func(data []byte) error { return fmt.Errorf("found %q", data) }); err != nil {
		t.Error(err)
	}
	_, err := put(first, "stale")
	wantRefusal(t, err, log.ErrConflict.Error())
	if _, err := put(0, "second"); err != nil {
		t.Error(err)
	}
	_, err = put(0, "third")
	wantRefusal(t, err, log.ErrConflict.Error())
}
