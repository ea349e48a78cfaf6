package log

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/internal/wake"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// maxGroupBytes ends a group, well within a message.
const maxGroupBytes = MaxValue / 2

// restAfter returns the pause after a group of n. A lone run waits for nothing, and a
// few share their syncs. A crowd waits until its deltas merge, which saves frames too.
func restAfter(n int) time.Duration {
	others := time.Duration(n - 1)
	return min(others*500*time.Microsecond, 4*time.Millisecond+others*50*time.Microsecond, 50*time.Millisecond)
}

// A journal is a subject on which one process stores the deltas of all its runs, a
// group at a time. Each group follows the last by compare-and-set, so anyone can
// stop the journal by writing to it. After any failure it is never written again,
// and its runs go back to their own subjects.
type journal struct {
	log  *Log
	id   string
	at   Position // Only keep uses it.
	stir chan struct{}

	mu      sync.Mutex
	shut    bool
	waiting []*ticket
	needed  map[*ticket]Position // The first group with frames that each writer still holds.
}

// A ticket is a writer's place in the next group. The journal has it from
// [journal.store] until done.
type ticket struct {
	header *pb.Header
	frames []byte // A batch without a header.
	late   func() *pb.Frame
	added  *pb.Frame // What late gave.
	done   chan bool
}

func (j *journal) name() string {
	if j == nil {
		return ""
	}
	return j.id
}

// store reports whether the ticket's frames are known to be stored.
func (j *journal) store(t *ticket) bool {
	if t.done == nil {
		t.done = make(chan bool, 1)
	}
	j.mu.Lock()
	if j.shut {
		j.mu.Unlock()
		return false
	}
	j.waiting = append(j.waiting, t)
	j.mu.Unlock()
	wake.Signal(j.stir)
	return <-t.done
}

// release says that the writer's frames are all on its run's subject.
func (j *journal) release(t *ticket) {
	if j != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.needed, t)
	}
}

// abandon takes no more frames. What a writer still needs stays for [Log.SweepJournals].
func (j *journal) abandon() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.shut = true
	for _, t := range j.waiting {
		t.done <- false
	}
	j.waiting = nil
	wake.Signal(j.stir)
}

// keep stores groups, and removes those that nobody needs, until the journal
// fails, has been idle for a while, or ctx is done.
func (j *journal) keep(ctx context.Context) {
	var trimming sync.WaitGroup
	defer trimming.Wait()
	tick := time.NewTicker(holdTime)
	defer tick.Stop()
	for checked := Position(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			first := j.firstNeeded()
			if first > j.at && checked == j.at {
				return
			}
			checked, first = j.at, min(first, j.at) // The next group names the last.
			trimming.Go(func() { j.trim(ctx, first) })
		case <-j.stir:
			group, open := j.take()
			if !open || len(group) > 0 && !j.commit(ctx, group) {
				return
			}
			time.Sleep(restAfter(len(group)))
		}
	}
}

func (j *journal) firstNeeded() Position {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Min(slices.AppendSeq([]Position{j.at + 1}, maps.Values(j.needed)))
}

// trim removes the groups before first. After a failure the next trim or a sweep does.
func (j *journal) trim(ctx context.Context, first Position) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_ = j.log.purgeBefore(ctx, j.log.journalPlace(j.id), first)
}

func (j *journal) take() (group []*ticket, open bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	group, j.waiting = j.waiting, nil
	return group, !j.shut
}

// commit stores the tickets' frames, and then shows them to the runs' followers.
func (j *journal) commit(ctx context.Context, tickets []*ticket) bool {
	stored := true
	for len(tickets) > 0 {
		group := groupOf(tickets)
		members := tickets[:len(group.Runs)]
		if stored = stored && j.write(ctx, group); stored {
			j.note(members)
			j.show(members)
		}
		for _, t := range members {
			t.done <- stored
		}
		tickets = tickets[len(members):]
	}
	return stored
}

// groupOf returns a group of the first tickets, as many as fit.
func groupOf(tickets []*ticket) *pb.Group {
	group, size := &pb.Group{}, 0
	for _, t := range tickets {
		t.catchUp()
		group.Runs, group.Batches = append(group.Runs, t.header.Run), append(group.Batches, t.frames)
		if size += len(t.header.Run) + len(t.frames); size > maxGroupBytes {
			break
		}
	}
	return group
}

// catchUp adds what the run has written while it waited.
func (t *ticket) catchUp() {
	if t.added = t.late(); t.added != nil {
		// Two protobuf messages in a row read as one, with the frames of both.
		t.frames, _ = proto.MarshalOptions{}.MarshalAppend(t.frames, &pb.Batch{Frames: []*pb.Frame{t.added}})
	}
}

func (j *journal) write(ctx context.Context, group *pb.Group) bool {
	data, err := proto.Marshal(group)
	if err != nil {
		return false
	}
	at, err := j.log.publish(ctx, j.log.journalPlace(j.id), j.at, data)
	j.at = max(j.at, at)
	return err == nil
}

// note keeps the newest group for as long as its members hold their frames.
func (j *journal) note(members []*ticket) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, t := range members {
		if j.needed[t] == 0 {
			j.needed[t] = j.at
		}
	}
}

func (j *journal) show(members []*ticket) {
	var data []byte
	for _, t := range members {
		data, _ = proto.MarshalOptions{}.MarshalAppend(data[:0], &pb.Batch{Header: t.header})
		data = append(data, t.frames...)
		_ = j.log.nc.Publish(j.log.liveSubject(t.header.Run), data) // Followers allow for a lost one.
	}
}
