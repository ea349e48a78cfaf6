package log_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/oklog/ulid/v2"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

var lister = &pb.Principal{Subject: "ana"}

// admit gives a thread a queue of these runs.
func admit(t testing.TB, l *log.Log, thread string, runs ...string) {
	th := must(l.Thread(t.Context(), &pb.Header{Owner: lister, Thread: thread}))
	head := proto.CloneOf(th.Head)
	for _, id := range runs {
		head.Queue = append(head.Queue, &pb.Head_Turn{Run: id})
	}
	must(l.Record(t.Context(), th, head, nil))
}

func listed(t testing.TB, l *log.Log, list log.List) (all []*pb.Entry) {
	for q := (log.Query{Limit: 37}); ; {
		entries, next, err := l.List(t.Context(), q, list)
		if err != nil {
			t.Fatal(err)
		}
		if all, q.Before = append(all, entries...), next; next == "" {
			return all
		}
	}
}

func index(t testing.TB, l *log.Log) {
	if err := l.Index(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestRivalIndexersAndARebuildGiveTheSameLists(t *testing.T) {
	t.Parallel()
	server, random := bustest.Server(t), rand.New(rand.NewPCG(1, 2))
	l, rivals := bustest.Log(t, server), []*log.Log{bustest.Log(t, server), bustest.Log(t, server), bustest.Log(t, server)}
	entropy := rand.NewChaCha8([32]byte{})
	var indexing sync.WaitGroup
	var threads []string // Newest first.
	runs := map[string][]string{}
	for i := range 700 {
		thread := strconv.Itoa(random.IntN(500))
		threads = slices.DeleteFunc(threads, func(other string) bool { return other == thread })
		if i%10 == 0 {
			if err := l.Erase(t.Context(), must(l.Thread(t.Context(), &pb.Header{Owner: lister, Thread: thread}))); err != nil {
				t.Fatal(err)
			}
			delete(runs, thread)
			for _, rival := range rivals {
				indexing.Go(func() { index(t, rival) })
			}
			continue
		}
		id := ulid.MustNew(uint64(1000+i-random.IntN(300)), entropy).String() // Many come late.
		admit(t, l, thread, id)
		threads, runs[thread] = slices.Insert(threads, 0, thread), append(runs[thread], id)
	}
	indexing.Wait()
	var ids []string
	for _, own := range runs {
		ids = append(ids, own...)
	}
	slices.Sort(ids)
	slices.Reverse(ids)

	for _, when := range []string{"with rivals", "after a rebuild"} {
		index(t, l)
		if !slices.EqualFunc(listed(t, l, log.RunsOf(lister)), ids, func(e *pb.Entry, id string) bool { return e.Id == id }) {
			t.Errorf("the runs are wrong %s", when)
		}
		if !slices.EqualFunc(listed(t, l, log.ThreadsOf(lister)), threads, func(e *pb.Entry, id string) bool { return e.Thread == id }) {
			t.Errorf("the threads are wrong %s", when)
		}
		if err := must(jetstream.New(l.Conn())).DeleteStream(t.Context(), "RUNNEL_INDEX"); err != nil {
			t.Fatal(err)
		}
		l = bustest.Log(t, server)
	}
}

func TestEachCallerOfCatchUpFindsItsOwnWriteListed(t *testing.T) {
	t.Parallel()
	l := bustest.Log(t, bustest.Server(t))
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for range 4 {
				id := ulid.Make().String()
				admit(t, l, id, id)
				err := l.CatchUp(t.Context())
				if err != nil || !slices.ContainsFunc(listed(t, l, log.RunsOf(lister)), func(e *pb.Entry) bool { return e.Id == id }) {
					t.Errorf("run %s is not listed: %v", id, err)
				}
			}
		})
	}
	callers.Wait()
}

func BenchmarkList(b *testing.B) {
	for _, size := range []int{1000, 100_000} {
		l := bustest.Log(b, bustest.Server(b))
		ids := make([]string, size)
		for i := range ids {
			ids[i] = ulid.Make().String()
		}
		for runs := range slices.Chunk(ids, 500) {
			admit(b, l, runs[0], runs...)
		}
		index(b, l)
		for _, page := range [][2]string{{"first", ""}, {"middle", ids[size/2]}} {
			b.Run(fmt.Sprint(size, "/", page[0]), func(b *testing.B) {
				for b.Loop() {
					if entries, _, err := l.List(b.Context(), log.Query{Before: page[1], Limit: 50}, log.RunsOf(lister)); len(entries) != 50 {
						b.Fatal(len(entries), err)
					}
				}
			})
		}
	}
}

func TestAQueryReadsABoundedPartOfAListAndSaysWhereToGoOn(t *testing.T) {
	t.Parallel()
	l := bustest.Log(t, bustest.Server(t))
	ids := make([]string, 10_000)
	for i := range ids {
		ids[i] = ulid.Make().String()
	}
	for runs := range slices.Chunk(ids, 500) {
		admit(t, l, runs[0], runs...)
	}
	index(t, l)

	var found []*pb.Entry
	looked := 0
	q := log.Query{Limit: 50, Keep: func(e *pb.Entry) bool { looked++; return e.Id == ids[0] }}
	for more := true; more; more = q.Before != "" {
		before := looked
		entries, next, err := l.List(t.Context(), q, log.RunsOf(lister))
		if err != nil || looked-before > len(ids)/2 {
			t.Fatalf("one query looked at %d entries: %v", looked-before, err)
		}
		found, q.Before = append(found, entries...), next
	}
	if len(found) != 1 || looked != len(ids) {
		t.Errorf("the queries looked at %d of %d entries, and found %v", looked, len(ids), found)
	}
}
