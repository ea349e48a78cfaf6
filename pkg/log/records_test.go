package log_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

func TestUpdateRecord(t *testing.T) {
	t.Parallel()
	l, ctx := bustest.Log(t, bustest.Server(t)), bustest.Context(t)
	key, failure := log.Key{Kind: "word"}, errors.New("no")
	add := func(text string, then func() error) error {
		var v wrapperspb.StringValue
		return l.UpdateRecord(ctx, key, &v, func() (time.Duration, error) {
			v.Value += text
			return 0, then()
		})
	}
	rival := sync.OnceValue(func() error { return add("a", func() error { return nil }) })
	if err := errors.Join(add("b", rival), add("c", func() error { return log.ErrUnchanged })); err != nil {
		t.Fatal(err)
	}
	if err := add("d", func() error { return failure }); !errors.Is(err, failure) {
		t.Errorf("a change that failed gave %v", err)
	}
	var v wrapperspb.StringValue
	if _, err := l.GetRecord(ctx, key, &v); err != nil || v.Value != "ab" {
		t.Errorf("read %q, %v", v.Value, err)
	}
}

func TestRecords(t *testing.T) {
	t.Parallel()
	l, ctx := bustest.Log(t, bustest.Server(t)), bustest.Context(t)
	key := func(owner, id string) log.Key {
		return log.Key{Kind: "word", Owner: &pb.Principal{Subject: owner}, ID: id}
	}
	put := func(k log.Key, after log.Position, text string, life time.Duration) log.Position {
		t.Helper()
		at, err := l.PutRecord(ctx, k, after, wrapperspb.String(text), life)
		if err != nil {
			t.Fatal(err)
		}
		return at
	}
	words := func(owner string) (all []string) {
		t.Helper()
		err := l.Records(ctx, "word", &pb.Principal{Subject: owner}, func(data []byte) error {
			var v wrapperspb.StringValue
			err := proto.Unmarshal(data, &v)
			all = append(all, v.Value)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return all
	}

	first := put(key("ana", "a"), 0, "old", 0)
	put(key("ana", "b.>"), 0, "other", 0)
	put(key("bo", "a"), 0, "brief", time.Second)
	second := put(key("ana", "a"), first, "new", 0)
	if _, err := l.PutRecord(ctx, key("ana", "a"), first, wrapperspb.String("late"), 0); !errors.Is(err, log.ErrConflict) {
		t.Errorf("a stale write got %v", err)
	}
	var v wrapperspb.StringValue
	if at, err := l.GetRecord(ctx, key("ana", "a"), &v); err != nil || at != second || v.Value != "new" {
		t.Errorf("read %q at %d, %v", v.Value, at, err)
	}
	if got := words("ana"); !slices.Equal(got, []string{"other", "new"}) {
		t.Errorf("ana has %q", got)
	}
	if err := l.DeleteRecord(ctx, key("ana", "a")); err != nil {
		t.Fatal(err)
	}
	if at, err := l.GetRecord(ctx, key("ana", "a"), &v); err != nil || at != 0 || v.Value != "" {
		t.Errorf("after deletion, read %q at %d, %v", v.Value, at, err)
	}
	bustest.Eventually(t, "the end of a record's life", func() bool { return len(words("bo")) == 0 })
}
