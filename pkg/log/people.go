package log

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// The kinds of record that are an account's own, and are erased with it.
const (
	GrantKind   = "grant"
	GuessesKind = "guesses"
)

// StepUpKey names the record of a personal agent's open request for more scopes.
func StepUpKey(agent string, caller *pb.Principal) Key {
	return Key{Kind: "stepup", Owner: caller, ID: agent}
}

// ErasureKey names the [pb.Erasure] of a person.
func ErasureKey(person *pb.Principal) Key { return Key{Kind: "erasure", Owner: run.Person(person)} }

// heldFor lists, by their birth, the threads that hold a person's data.
func heldFor(person *pb.Principal) List { return listOf("held", run.Person(person)) }

// holders returns the lists of the people whose data a thread holds.
func holders(owner *pb.Principal, head *pb.Head) []List {
	switch {
	case head.GetBirth() == "":
		return nil
	case head.User == nil:
		return []List{heldFor(owner)}
	}
	return []List{heldFor(owner), heldFor(head.User)}
}

// Held is [Log.List] for the threads that hold a person's data: their own from
// any client, those in which they have delegated, and transient ones and those
// that are being deleted too.
func (l *Log) Held(ctx context.Context, q Query, person *pb.Principal) (threads []Thread, next string, err error) {
	entries, next, err := l.List(ctx, q, heldFor(person))
	if err != nil {
		return nil, "", err
	}
	threads = make([]Thread, len(entries))
	err = each(entries, func(i int, e *pb.Entry) error {
		t, err := l.Thread(ctx, &pb.Header{Owner: e.Principal, Thread: e.Thread})
		if t.Head.GetBirth() == e.Id {
			threads[i] = t
		}
		return err
	})
	return slices.DeleteFunc(threads, func(t Thread) bool { return t.At == 0 }), next, err
}

// Grants returns the stored grants of a person's account, to any agent.
func (l *Log) Grants(ctx context.Context, person *pb.Principal) (grants []*pb.Grant, err error) {
	seen := map[string]bool{}
	err = l.Records(ctx, GrantKind, run.Person(person), func(data []byte) error {
		g := &pb.Grant{}
		err := proto.Unmarshal(data, g)
		if !seen[g.Id] {
			grants, seen[g.Id] = append(grants, g), true
		}
		return err
	})
	return grants, err
}

// EraseGrants removes a person's grants and what goes with them, and returns how many there were.
func (l *Log) EraseGrants(ctx context.Context, person *pb.Principal) (int, error) {
	grants, err := l.Grants(ctx, person)
	if err == nil {
		err = each(grants, func(_ int, g *pb.Grant) error { return l.purgeRecord(ctx, StepUpKey(g.Agent, g.Caller)) })
	}
	if err == nil {
		err = each([]string{GrantKind, GuessesKind}, func(_ int, kind string) error {
			return l.purge(ctx, l.recordPlace(kind, run.Person(person), "*"))
		})
	}
	if err != nil {
		return 0, fmt.Errorf("erase grants: %w", err)
	}
	return len(grants), nil
}
