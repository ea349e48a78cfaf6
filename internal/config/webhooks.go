package config

import (
	"slices"
	"strconv"
	"time"
)

// The events that a webhook can be sent.
const (
	ApprovalNeeded = "approval.needed"
	RunEnded       = "run.ended"
	ActionUnknown  = "action.unknown"
)

// A Webhook is an endpoint that is sent signed events. A filter that is left
// out lets all through.
type Webhook struct {
	URL     string            `yaml:"url,required" doc:"Gets a POST for each event."`
	Headers map[string]string `yaml:"headers" doc:"More headers for each request."`
	// Secrets each sign every request, so that a receiver may know any one.
	Secrets  []string      `yaml:"secrets,required" doc:"Each signs every request. They are 24 to 64 bytes, in base64."`
	Events   []string      `yaml:"events" doc:"Of approval.needed, run.ended and action.unknown. The default is all."`
	Agents   []string      `yaml:"agents" doc:"Only these agents' events."`
	Tenants  []string      `yaml:"tenants" doc:"Only these tenants' events."`
	Timeout  time.Duration `yaml:"timeout" max:"1m" doc:"Bounds one attempt. The default is 15s."`
	Attempts int           `yaml:"attempts" max:"10000" doc:"Tries before an event is set aside. The default is 300."`
}

func (w Webhook) check(p *Problems, at Path) {
	for key, filter := range map[string][]string{"events": w.Events, "agents": w.Agents, "tenants": w.Tenants} {
		if filter != nil && len(filter) == 0 {
			p.Add(at.To(key), "cannot be empty; remove it to send all")
		}
	}
	events := []string{ApprovalNeeded, RunEnded, ActionUnknown}
	for i, event := range w.Events {
		if !slices.Contains(events, event) {
			p.Unknown(at.To("events", strconv.Itoa(i)), "event", event, events)
		}
	}
}
