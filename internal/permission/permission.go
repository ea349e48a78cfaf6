// Package permission says which NATS subjects each service needs, in the form
// that a server's config takes.
package permission

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// A Set is what one NATS user may do.
type Set struct {
	Publish   Rule `json:"publish"`
	Subscribe Rule `json:"subscribe"`
}

// A Rule lists subjects. Deny wins, and what is not allowed is refused.
type Rule struct {
	Allow []string `json:"allow"`
	Deny  []string `json:"deny,omitempty"`
}

// Inbox returns the prefix of the subjects on which a user gets its replies. No
// other user may listen there.
func Inbox(user string) string { return "_INBOX." + user }

// Services returns the set of each service, by its name.
func Services(namespace string) map[string]Set {
	n := names(namespace)
	return map[string]Set{
		"runner":    n.runner("runner"),
		"agui-edge": n.aguiEdge("agui-edge"),
		"a2a-edge":  n.a2aEdge("a2a-edge"),
		"genui":     n.viewer("genui"),
	}
}

// Serve returns the set of a process that is all four services.
func Serve(namespace string) Set {
	n := names(namespace)
	s := join(n.runner("serve"), n.aguiEdge("serve"), n.a2aEdge("serve"))
	s.Publish.Deny = nil // It keeps edges from a runner's work.
	return s
}

// Subscriber returns the set of a program that runs the subscriber of that name.
// It sends no commands. Its notes have its poison erased with the thread.
func Subscriber(namespace, name string) Set {
	n := names(namespace)
	return join(n.reader(SubscriberUser(name)), n.subscriber(name), publish(n.subjects("record.poison."+name+".>", "note.>")...),
		// In another language it is a durable consumer of that name.
		publish("$JS.API.INFO"), publish(acks("*", name)...), Set{Publish: Rule{Deny: acks(n.stream("WORK"), "*")}},
	)
}

// SubscriberUser names the user of that program.
func SubscriberUser(name string) string { return "subscriber-" + name }

// names spells the subjects and streams of one namespace.
type names string

func (n names) subjects(tails ...string) []string {
	all := make([]string, len(tails))
	for i, tail := range tails {
		all[i] = string(n) + "." + tail
	}
	return all
}

func (n names) stream(kind string) string { return strings.ToUpper(string(n)) + "_" + kind }

// reader reads any stream: a wildcard cannot stand for a partition's number alone.
func (n names) reader(user string) Set {
	return join(
		publish("$JS.API.STREAM.INFO.*", "$JS.API.STREAM.MSG.GET.*", "$JS.API.DIRECT.GET.>"),
		subscribe(Inbox(user)+".>"),
	)
}

func (n names) viewer(user string) Set {
	return join(n.reader(user), publish(n.subjects("roster.*")...), subscribe(n.subjects("live.>")...))
}

func (n names) commander() Set {
	return join(n.uploader(), publish(n.subjects("work.runs", "work.control")...))
}

func (n names) uploader() Set { return publish("$O." + n.stream("BLOBS") + ".>") }

func (n names) aguiEdge(user string) Set {
	return join(n.viewer(user), n.commander(),
		publish(n.subjects("record.ticket.>", "budget.report", "ping.*", "replay.*", "wake.*")...),
		subscribe(n.subjects("changed.*")...),
	)
}

func (n names) a2aEdge(user string) Set {
	return join(n.viewer(user), n.commander(), n.subscriber("runnel-a2a-push"), publish(acks(n.stream("RECORDS"), "webhooks")...),
		publish(n.subjects("record.webhooks.>", "record.context.>", "record.grant.>", "record.grantrequest.>",
			"record.usercode.>", "record.stepup.>", "record.guesses.>", "record.assertion.>")...),
		subscribe(n.subjects("changed.*")...),
	)
}

func (n names) runner(user string) Set {
	return join(n.viewer(user), n.commander(), consumer(), publish(acks(n.stream("WORK"), "*")...),
		publish(n.subjects("run.>", "journal.*", "live.>", "thread.>", "summary.>", "statement.>", "note.>", "catalog.>", "index.>", "record.>", "work.timer.*",
			"changed.*", "runner.*", "budget.freed.>", "ledger.state", "wake.*")...),
		publish("_INBOX.>", "$JS.API.INFO", "$JS.API.STREAM.CREATE.*", "$JS.API.STREAM.UPDATE.*",
			"$JS.API.STREAM.PURGE."+n.stream("RECORDS"), "$JS.API.STREAM.PURGE."+n.stream("JOURNAL"), "$JS.API.STREAM.PURGE.OBJ_"+n.stream("BLOBS")),
		subscribe(n.subjects("roster.*", "runner.*", "budget.>", "ledger.state", "ping.*", "replay.*", "wake.*")...),
	)
}

// subscriber keeps one subscription, and answers the operators' API about it.
func (n names) subscriber(name string) Set {
	work := n.stream("WORK")
	return join(consumer(),
		publish(n.subjects("record.progress."+name+".>", "wake."+name)...),
		publish(Inbox("agui-edge")+".>", Inbox("serve")+".>"),
		subscribe(n.subjects("ping."+name, "replay."+name, "wake."+name)...),
		Set{Publish: Rule{Deny: []string{"$JS.API.CONSUMER.*." + work + ".>", "$JS.API.CONSUMER.MSG.NEXT." + work + ".*"}}},
	)
}

func consumer() Set {
	return publish("$JS.API.CONSUMER.CREATE.*.>", "$JS.API.CONSUMER.INFO.*.*", "$JS.API.CONSUMER.DELETE.*.*", "$JS.API.CONSUMER.MSG.NEXT.*.*")
}

// acks returns both forms of the subject: the newer names a domain and an account first.
func acks(stream, consumer string) []string {
	tail := stream + "." + consumer + ".>"
	return []string{"$JS.ACK." + tail, "$JS.ACK.*.*." + tail}
}

func publish(subjects ...string) Set   { return Set{Publish: Rule{Allow: subjects}} }
func subscribe(subjects ...string) Set { return Set{Subscribe: Rule{Allow: subjects}} }

func join(sets ...Set) (all Set) {
	for _, s := range sets {
		all = Set{all.Publish.with(s.Publish), all.Subscribe.with(s.Subscribe)}
	}
	return all
}

func (r Rule) with(more Rule) Rule { return Rule{union(r.Allow, more.Allow), union(r.Deny, more.Deny)} }

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// JSON writes sets by user. It leaves ">" as it is, since NATS's config knows no \u escapes.
func JSON(sets map[string]Set) []byte {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	_ = enc.Encode(sets) // Lists of strings always encode.
	return out.Bytes()
}
