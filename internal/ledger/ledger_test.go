package ledger

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/runnel-dev/runnel/internal/bus"
	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/subscriber"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// statement makes the nth run, of one model call and one tool call.
func statement(n, actors int, at time.Time) *pb.Statement {
	id := ulid.Make().String()
	return &pb.Statement{
		Run: id, Agent: fmt.Sprint("agent", n%3), Owner: &pb.Principal{Subject: fmt.Sprint("actor", n%actors)},
		Usage: []*pb.Tally{{Day: at.Format(time.DateOnly), Model: "m", ModelCalls: 1, InputTokens: uint64(n), CostNanos: 7}},
		Calls: []*pb.AuditedCall{{Call: id + "_1", Tool: "refund", Time: timestamppb.New(at), Outcome: pb.Result_OK}},
	}
}

func rowsOf(t testing.TB, l *log.Log, q Query) (rows []*pb.LedgerRow) {
	t.Helper()
	for row, err := range q.All(t.Context(), l) {
		must(t, err)
		rows = append(rows, row)
	}
	return rows
}

// checkBooks holds every table to the runs that statement made of 0 to n-1.
func checkBooks(t *testing.T, l *log.Log, n, actors int) {
	t.Helper()
	var personal []*pb.LedgerRow
	for i := range actors {
		personal = append(personal, rowsOf(t, l, Query{View: Usage, Person: &pb.Principal{Subject: fmt.Sprint("actor", i)}})...)
	}
	want := &pb.Tally{ModelCalls: uint64(n), InputTokens: uint64(n * (n - 1) / 2), CostNanos: int64(7 * n)}
	for name, rows := range map[string][]*pb.LedgerRow{"tenant": rowsOf(t, l, Query{View: Usage}), "actors": rowsOf(t, l, Query{View: UsageByActor}), "people": personal} {
		got := &pb.Tally{}
		for _, row := range rows {
			got = sum(got, row.Usage)
		}
		if !proto.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
	calls := rowsOf(t, l, Query{View: Audit})
	if len(calls) != n {
		t.Errorf("got %d audit rows, want %d", len(calls), n)
	}
	for i := 1; i < len(calls); i++ {
		if calls[i].Key >= calls[i-1].Key {
			t.Fatalf("row %d is out of order", i)
		}
	}
}

// Two partitions write at once, in no order of time. Each batch is first cut off
// somewhere, and then comes again together with some of the one before.
func TestBatchesCountOnceHoweverTheyAreCutOrRepeated(t *testing.T) {
	t.Parallel()
	const runs, actors, step = 1200, 7, 100
	l := bustest.Log(t, bustest.Server(t))
	var writers sync.WaitGroup
	for partition := range 2 {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(partition)))
			var all []log.Filed
			for n := partition; n < runs; n += 2 {
				all = append(all, log.Filed{Statement: statement(n, actors, epoch.Add(time.Duration(random.IntN(20*24))*time.Hour)), At: log.Position(n + 1)})
			}
			for i := 0; i < len(all); i += step {
				cut, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(10_000))*time.Microsecond)
				_ = edition(0).take(cut, subscriber.Batch{Partition: partition, Statements: all[i : i+step/2], Log: l})
				cancel()
				if err := edition(0).take(t.Context(), subscriber.Batch{Partition: partition, Statements: all[max(i-step/3, 0) : i+step], Log: l}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	checkBooks(t, l, runs, actors)

	q := Query{View: Audit, From: epoch.AddDate(0, 0, 5), Until: epoch.AddDate(0, 0, 9)}
	want := slices.DeleteFunc(rowsOf(t, l, Query{View: Audit}), func(r *pb.LedgerRow) bool {
		return r.Call.Time.AsTime().Before(q.From) || !r.Call.Time.AsTime().Before(q.Until)
	})
	var got []*pb.LedgerRow
	for more := true; more; more = q.Before != "" {
		rows, next, err := q.Page(t.Context(), l, 13)
		must(t, err)
		got, q.Before = append(got, rows...), next
	}
	if len(want) == 0 || !slices.EqualFunc(got, want, func(a, b *pb.LedgerRow) bool { return a.Key == b.Key }) {
		t.Errorf("the pages of four days have %d rows, want %d", len(got), len(want))
	}
}

func summarize(t *testing.T, l *log.Log, key string, s *pb.Statement) {
	must(t, l.Summarize(t.Context(), log.Hash(key), &pb.Summary{Header: &pb.Header{Owner: s.Owner, Run: s.Run}, Statement: s}))
}

// replica runs the first edition's subscriber on a connection of its own, with a short lease.
func replica(t *testing.T, server *bus.Server, then func(*log.Log)) {
	l, s := bustest.Log(t, server), edition(0).subscriber(slog.New(slog.DiscardHandler))
	s.Lease = time.Second
	s.HandleStatements = func(ctx context.Context, b subscriber.Batch) error {
		defer then(l)
		return edition(0).take(ctx, b)
	}
	var running sync.WaitGroup
	running.Go(func() { _ = s.Run(t.Context(), l) })
	t.Cleanup(running.Wait)
}

func TestKillingTheLedgerMidStreamChangesNoTotal(t *testing.T) {
	t.Parallel()
	const runs, actors = 200, 5
	server := bustest.Server(t)
	l, killed := bustest.Log(t, server), make(chan struct{})
	// It dies between its effects and the saving of its progress.
	kill := sync.OnceFunc(func() { close(killed) })
	replica(t, server, func(own *log.Log) {
		own.Conn().Close()
		kill()
	})
	for n := range runs {
		if summarize(t, l, fmt.Sprint(n), statement(n, actors, epoch)); n == runs/2 {
			<-killed
		}
	}
	if status, err := StatusOf(t.Context(), l); err != nil || status.Current {
		t.Fatalf("got %+v, %v, want a ledger that is behind", status, err)
	}
	replica(t, server, func(*log.Log) {})
	must(t, Await(bustest.Context(t), l))
	checkBooks(t, l, runs, actors)
}

func TestRebuildMendsTheTablesAndDropsTheOldOnes(t *testing.T) {
	t.Parallel()
	const runs, actors = 150, 3
	server := bustest.Server(t)
	l := bustest.Log(t, server)
	for range 2 {
		own := bustest.Log(t, server)
		var running sync.WaitGroup
		running.Go(func() { _ = Run(t.Context(), own, nil) })
		t.Cleanup(running.Wait)
	}
	// All have one start key, as runs of a thread that is deleted and used again do. A late runner repeats each.
	var all []*pb.Statement
	for n := range runs {
		all = append(all, statement(n, actors, epoch))
		summarize(t, l, fmt.Sprint(n%50), all[n])
		summarize(t, l, fmt.Sprint(n/2%50), all[n/2])
	}
	must(t, Await(bustest.Context(t), l))
	checkBooks(t, l, runs, actors)

	must(t, l.DeleteRecord(t.Context(), edition(0).table(l, tenantTable(usageTable, "")).key("")))
	must(t, Rebuild(t.Context(), l))
	bustest.Eventually(t, "the old edition is gone", func() bool {
		has, err := l.HasRecords(t.Context(), edition(0).kind())
		return err == nil && !has
	})
	checkBooks(t, l, runs, actors)
	if status, err := StatusOf(t.Context(), l); err != nil || status != (Status{Rebuilds: 1, Current: true}) {
		t.Errorf("got %+v, %v", status, err)
	}
}

func TestADelegatingUserSeesTheCallsButIsNotCharged(t *testing.T) {
	l, s := bustest.Log(t, bustest.Server(t)), statement(1, 1, epoch)
	s.User = &pb.Principal{Issuer: "https://shop.test", Subject: "ana"}
	must(t, edition(0).take(t.Context(), subscriber.Batch{Statements: []log.Filed{{Statement: s, At: 1}}, Log: l}))
	calls, usage := rowsOf(t, l, Query{View: Audit, Person: s.User}), rowsOf(t, l, Query{View: Usage, Person: s.User})
	if len(calls) != 1 || !proto.Equal(calls[0].User, s.User) || len(usage) != 0 {
		t.Errorf("got the calls %v and the usage %v", calls, usage)
	}
}

// BenchmarkLists reads a ledger of so many runs, by 20 actors over 30 days.
func BenchmarkLists(b *testing.B) {
	for _, runs := range []int{1000, 100_000} {
		b.Run(fmt.Sprint("runs=", runs), func(b *testing.B) {
			l, began := bustest.Log(b, bustest.Server(b)), time.Now()
			batch := subscriber.Batch{Log: l}
			for n := range runs {
				s := statement(n, 20, epoch.Add(30*24*time.Hour/time.Duration(runs)*time.Duration(n)))
				if n%20 == 0 {
					s.Calls[0].Outcome = pb.Result_UNKNOWN
				}
				if batch.Statements = append(batch.Statements, log.Filed{Statement: s, At: log.Position(n + 1)}); len(batch.Statements) == 1000 {
					must(b, edition(0).take(b.Context(), batch))
					batch.Statements = nil
				}
			}
			b.Logf("took in %.0f statements/s", float64(runs)/time.Since(began).Seconds())
			for _, c := range []struct {
				name string
				Query
			}{
				{"audit", Query{View: Audit}},
				{"audit-of-one", Query{View: Audit, Person: &pb.Principal{Subject: "actor1"}}},
				{"audit-long-ago", Query{View: Audit, Until: epoch.AddDate(0, 0, 10)}},
				{"unknown", Query{View: Unknown}},
				{"usage", Query{View: UsageByActor}},
			} {
				b.Run(c.name, func(b *testing.B) {
					for b.Loop() {
						if rows, _, err := c.Page(b.Context(), l, 50); len(rows) != 50 {
							b.Fatal(len(rows), err)
						}
					}
				})
			}
			b.Run("totals", func(b *testing.B) {
				for b.Loop() {
					if days, err := (Query{}).Totals(b.Context(), l, Grouping{Day: true}); len(days) != 30 {
						b.Fatal(len(days), err)
					}
				}
			})
		})
	}
}
