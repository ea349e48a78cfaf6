package ledger

import (
	"time"

	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// The kinds of table. Every key starts with a date, so a span of time is a range of keys.
const (
	usageTable   = "usage"          // A tenant's or a person's, by day, agent and model.
	actorsTable  = "usage-by-actor" // A tenant's, by day, actor, agent and model.
	auditTable   = "audit"          // A tenant's or a person's calls, by time.
	unknownTable = "unknown"        // Those of them that wait for a resolution.
)

const keyTime = "2006-01-02T15:04:05.000"

func tenantTable(kind, tenant string) string { return log.Hash(kind, tenant) }

func personTable(kind string, p *pb.Principal) string { return log.PersonHash(kind, p) }

// changesOf returns what statements do to each table.
func changesOf(statements []log.Filed) map[string][]change {
	changes := map[string][]change{}
	for _, s := range statements {
		add := func(table string, row *pb.LedgerRow, remove bool) {
			changes[table] = append(changes[table], change{s.At, row, remove})
		}
		tenant, person := s.Owner.GetTenant(), run.Person(s.Owner)
		for _, t := range s.Usage {
			key := t.Day + "/" + log.Hash(s.Agent, t.Model)
			row := &pb.LedgerRow{Key: key + log.Hash(person.Issuer, person.Subject), Agent: s.Agent, Actor: person, Usage: t}
			add(tenantTable(usageTable, tenant), &pb.LedgerRow{Key: key, Agent: s.Agent, Usage: t}, false)
			add(tenantTable(actorsTable, tenant), row, false)
			add(personTable(usageTable, person), row, false)
		}
		for _, c := range s.Calls {
			row := auditRow(s.Statement, c)
			list := func(kind string, remove bool) {
				add(tenantTable(kind, tenant), row, remove)
				add(personTable(kind, person), row, remove)
				if s.User != nil {
					add(personTable(kind, s.User), row, remove)
				}
			}
			if list(auditTable, false); c.Outcome == pb.Result_UNKNOWN {
				list(unknownTable, c.Resolution != nil)
			}
		}
	}
	return changes
}

func auditRow(s *pb.Statement, c *pb.AuditedCall) *pb.LedgerRow {
	return &pb.LedgerRow{Key: timeKey(c.Time.AsTime()) + "/" + c.Call, Run: s.Run, Parent: s.Parent, Agent: s.Agent, Actor: s.Owner, User: s.User, Call: c}
}

func timeKey(t time.Time) string { return t.UTC().Format(keyTime) }

// sum returns a new tally, with the day and the model of a.
func sum(a, b *pb.Tally) *pb.Tally {
	return &pb.Tally{
		Day: a.Day, Model: a.Model, ModelCalls: a.ModelCalls + b.ModelCalls,
		InputTokens: a.InputTokens + b.InputTokens, OutputTokens: a.OutputTokens + b.OutputTokens,
		CacheReadTokens: a.CacheReadTokens + b.CacheReadTokens, CacheWriteTokens: a.CacheWriteTokens + b.CacheWriteTokens,
		ReasoningTokens: a.ReasoningTokens + b.ReasoningTokens, CostNanos: a.CostNanos + b.CostNanos,
		Estimated: a.Estimated + b.Estimated, Unpriced: a.Unpriced + b.Unpriced,
	}
}
