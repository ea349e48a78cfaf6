package log

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// maxPagesRead bounds the pages that one query reads of one list.
const maxPagesRead = 32

// A List names one list of the index. Lists follow the log by a moment.
type List string

func listOf(kind string, p *pb.Principal) List {
	return List(fields{}.with(kind).owner(p).hash())
}

// ThreadsOf lists an owner's threads that are not transient, by their activity.
func ThreadsOf(owner *pb.Principal) List { return listOf("threads", owner) }

// RunsOf lists an owner's runs.
func RunsOf(owner *pb.Principal) List { return listOf("runs", owner) }

// RunsIn lists a tenant's runs.
func RunsIn(tenant string) List { return List(Hash("tenant", tenant)) }

// Asking lists the unended runs that have asked a role in the principal's
// tenant or, if the role is empty, the principal as their requester.
func Asking(p *pb.Principal, role string) List {
	if role == "" {
		return listOf("asking", p)
	}
	return List(Hash("asking", p.GetTenant(), role))
}

// A Query selects entries, newest first.
type Query struct {
	Before string // Only lower ids. Empty starts at the newest.
	Limit  int
	Keep   func(*pb.Entry) bool // Nil keeps all.
}

func (q Query) passed(id string) bool { return q.Before != "" && id >= q.Before }

func (q Query) keeps(e *pb.Entry) bool { return q.Keep == nil || q.Keep(e) }

// List returns entries of the union of the lists, and the Before of the next
// query, which is empty at the end. There may be more even after a short answer.
func (l *Log) List(ctx context.Context, q Query, lists ...List) (entries []*pb.Entry, next string, err error) {
	found, floors := make([][]*pb.Entry, len(lists)), make([]string, len(lists))
	err = each(lists, func(i int, list List) (err error) {
		found[i], floors[i], err = l.search(ctx, q, list)
		return err
	})
	if err != nil {
		return nil, "", fmt.Errorf("read a list: %w", err)
	}
	next = slices.Max(append(floors, ""))
	entries = slices.DeleteFunc(slices.Concat(found...), func(e *pb.Entry) bool { return e.Id < next })
	slices.SortFunc(entries, newestFirst)
	entries = slices.CompactFunc(entries, func(a, b *pb.Entry) bool { return a.Id == b.Id })
	if len(entries) > q.Limit {
		return entries[:q.Limit], entries[q.Limit-1].Id, nil
	}
	return entries, next, nil
}

func newestFirst(a, b *pb.Entry) int { return cmp.Compare(b.Id, a.Id) }

// search reads until it has more than the limit, and returns how far down it got.
func (l *Log) search(ctx context.Context, q Query, list List) (entries []*pb.Entry, floor string, err error) {
	p, err := l.openList(ctx, list)
	page := p.top
	if err == nil && q.Before != "" {
		page, err = p.find(ctx, q.Before)
	}
	for n := 1; err == nil; n++ {
		for _, e := range page.Entries {
			if !q.passed(e.Id) && q.keeps(e) {
				entries = append(entries, e)
			}
		}
		if len(entries) > q.Limit || page.Number == 0 || n == maxPagesRead {
			return entries, page.Floor, nil
		}
		page, err = p.page(ctx, page.Number-1)
	}
	return nil, "", err
}

// ListRuns is [Log.List] for the runs of one thread. It reads them from the
// thread itself, which spares the index a write for each thread.
func (l *Log) ListRuns(ctx context.Context, q Query, t Thread) (entries []*pb.Entry, next string, err error) {
	turns, _, err := l.pastTurns(ctx, t)
	if err != nil {
		return nil, "", err
	}
	has, err := l.Belongings(ctx, t.Header)
	if err != nil {
		return nil, "", err
	}
	entries, keys := has.Runs, map[string]string{}
	for _, turn := range turns {
		entries, keys[turn.Run] = append(entries, turnEntry(t.Header, turn)), turn.Key
	}
	entries = slices.DeleteFunc(entries, func(e *pb.Entry) bool { return q.passed(e.Id) })
	if slices.SortFunc(entries, newestFirst); len(entries) > q.Limit {
		entries, next = entries[:q.Limit], entries[q.Limit-1].Id
	}
	err = each(entries, func(_ int, e *pb.Entry) error {
		s := &pb.Summary{}
		_, err := l.lastInto(ctx, l.summaryPlace(cmp.Or(keys[e.Id], StartKey(t.Header, e.Id))), s)
		if s.Header.GetRun() == e.Id {
			conclude(e, s)
		}
		return err
	})
	return slices.DeleteFunc(entries, func(e *pb.Entry) bool { return !q.keeps(e) }), next, err
}
