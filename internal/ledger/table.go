package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// pageRows is what a split puts in each new page. A page holds up to half as many more.
const pageRows = 64

// A table is a chain of records, each a page of rows, the highest key first. The
// first page has a fixed name and takes what is new. To reach any other without
// walking the chain there is a directory, itself a table, which is only a hint.
//
// Every write is a compare-and-set of one page, and each page says how much of
// the log it reflects. So a change that comes twice or late does nothing, and a
// writer may die at any point.
type table struct {
	log  *log.Log
	kind string // Of the records.
	name string
}

// A page is a stored page and its version.
type page struct {
	*pb.LedgerPage
	name string // Empty for the first.
	at   log.Position
}

// ends reports whether the key lies beyond the page.
func (p page) ends(key string) bool { return p.Next != "" && key <= p.NextKey }

// A change is what the statement at one position does to one row. A directory's have no position.
type change struct {
	at     log.Position
	row    *pb.LedgerRow
	remove bool
}

func (t table) directory() table { return table{t.log, t.kind, t.name + "+"} }

func (t table) key(page string) log.Key { return log.Key{Kind: t.kind, ID: t.name + "/" + page} }

func (t table) read(ctx context.Context, name string) (p page, err error) {
	p = page{LedgerPage: &pb.LedgerPage{}, name: name}
	if p.at, err = t.log.GetRecord(ctx, t.key(name), p.LedgerPage); err == nil && p.at == 0 && name != "" {
		err = errors.New("a page of the ledger is missing: rebuild it")
	}
	return p, err
}

// find returns the page that a key belongs in.
func (t table) find(ctx context.Context, key string) (page, error) {
	p, err := t.read(ctx, "")
	if err != nil || !p.ends(key) {
		return p, err
	}
	hints, err := t.directory().find(ctx, key)
	if err != nil {
		return p, err
	}
	name := p.Next
	for _, hint := range hints.Rows {
		if hint.Key >= key {
			name = hint.Page
		}
	}
	for {
		if p, err = t.read(ctx, name); err != nil || !p.ends(key) {
			return p, err
		}
		name = p.Next
	}
}

// update makes a partition's changes, which are in the log's order.
func (t table) update(ctx context.Context, partition uint32, changes []change) error {
	slices.SortStableFunc(changes, func(a, b change) int { return strings.Compare(b.row.Key, a.row.Key) })
	for len(changes) > 0 {
		p, err := t.find(ctx, changes[0].row.Key)
		if err != nil {
			return err
		}
		n := 1
		for n < len(changes) && !p.ends(changes[n].row.Key) {
			n++
		}
		if apply(p.LedgerPage, partition, changes[:n]) {
			err = t.write(ctx, p)
		}
		if err == nil {
			changes = changes[n:]
		} else if !errors.Is(err, log.ErrConflict) {
			return err
		}
	}
	return nil
}

// apply reports whether any of the changes was new to the page. It adds usage,
// and replaces all else. It never alters a change's row.
func apply(p *pb.LedgerPage, partition uint32, changes []change) (changed bool) {
	if p.Applied == nil {
		p.Applied = map[uint32]uint64{}
	}
	seen := log.Position(p.Applied[partition])
	for _, c := range changes {
		if c.at != 0 && c.at <= seen {
			continue
		}
		changed, p.Applied[partition] = true, max(p.Applied[partition], uint64(c.at))
		i, found := slices.BinarySearchFunc(p.Rows, c.row.Key, func(r *pb.LedgerRow, key string) int { return strings.Compare(key, r.Key) })
		switch {
		case c.remove && found:
			p.Rows = slices.Delete(p.Rows, i, i+1)
		case c.remove:
		case !found:
			p.Rows = slices.Insert(p.Rows, i, c.row)
		case c.row.Usage != nil:
			p.Rows[i] = &pb.LedgerRow{Key: c.row.Key, Agent: c.row.Agent, Actor: c.row.Actor, Usage: sum(p.Rows[i].Usage, c.row.Usage)}
		default:
			p.Rows[i] = c.row
		}
	}
	return changed
}

// write stores a page, after moving the rows that are too many to new pages.
// Nothing leads to those until the page itself is stored.
func (t table) write(ctx context.Context, p page) error {
	var hints []change
	for len(p.Rows) > pageRows+pageRows/2 {
		cut, name := len(p.Rows)-pageRows, rand.Text()
		lower := &pb.LedgerPage{Rows: p.Rows[cut:], Next: p.Next, NextKey: p.NextKey, Applied: maps.Clone(p.Applied)}
		if _, err := t.log.PutRecord(ctx, t.key(name), 0, lower, 0); err != nil {
			return err
		}
		p.Rows, p.Next, p.NextKey = p.Rows[:cut], name, lower.Rows[0].Key
		hints = append(hints, change{row: &pb.LedgerRow{Key: p.NextKey, Page: name}})
	}
	if _, err := t.log.PutRecord(ctx, t.key(p.name), p.at, p.LedgerPage, 0); err != nil {
		return err
	}
	return t.directory().update(ctx, 0, hints)
}

// scan visits the rows with keys from low up to but not including high, the highest
// first, until visit returns false or it has read so many pages. It returns the
// high of the scan that would go on from there, or "" at the end.
func (t table) scan(ctx context.Context, low, high string, pages int, visit func(*pb.LedgerRow) bool) (string, error) {
	p, err := t.find(ctx, high)
	for ; err == nil; p, err = t.read(ctx, p.Next) {
		for _, row := range p.Rows {
			switch {
			case row.Key < low:
				return "", nil
			case row.Key >= high:
			case !visit(row):
				return justAbove(row.Key), nil
			}
		}
		if !p.ends(low) {
			return "", nil
		}
		if pages--; pages == 0 {
			return justAbove(p.NextKey), nil
		}
	}
	return "", err
}

func justAbove(key string) string { return key + "\x00" }
