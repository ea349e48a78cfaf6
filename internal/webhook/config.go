package webhook

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/outbound"
	"github.com/runnel-dev/runnel/pkg/subscriber"
)

const (
	namePrefix = "runnel-webhook-"

	defaultTimeout  = 15 * time.Second
	defaultAttempts = 300 // About a day, at five minutes apart.
	concurrency     = 16  // Requests to one endpoint, for each partition.

	// The specification's bounds on a secret, in bytes.
	minSecret, maxSecret = 24, 64
	maxSecrets           = 4
)

var namePattern = regexp.MustCompile(`^[a-z0-9-]{1,48}$`)

// Subscribers returns one subscriber for each of the config's webhooks. They are
// fit to run only if p ends up with no problem. Nothing is contacted.
func Subscribers(c *config.Config, p *config.Problems) (all []*subscriber.Subscriber) {
	for _, name := range slices.Sorted(maps.Keys(c.Webhooks)) {
		w, at := c.Webhooks[name], config.Path{"webhooks", name}
		if !namePattern.MatchString(name) {
			p.Add(at, "a webhook's name must be 1 to 48 lower-case letters, digits and hyphens")
		}
		for i, agent := range w.Agents {
			if _, ok := c.Agents[agent]; !ok {
				p.Unknown(at.To("agents", strconv.Itoa(i)), "agent", agent, slices.Collect(maps.Keys(c.Agents)))
			}
		}
		target, err := outbound.Parse(w.URL, w.Headers)
		if err != nil {
			p.Add(at, "%v", err)
		}
		e := &endpoint{Webhook: w, target: target, signers: signers(p, at.To("secrets"), w.Secrets), client: outbound.Client(outbound.Transport())}
		s := &subscriber.Subscriber{
			Name: namePrefix + name, Handle: e.handle, Concurrency: concurrency,
			Timeout: cmp.Or(w.Timeout, defaultTimeout), Attempts: cmp.Or(w.Attempts, defaultAttempts),
		}
		for event, kind := range kinds {
			if passes(w.Events, event) {
				s.Kinds = append(s.Kinds, kind)
			}
		}
		all = append(all, s)
	}
	return all
}

func signers(p *config.Problems, at config.Path, secrets []string) (all []*standard.Webhook) {
	if len(secrets) > maxSecrets {
		p.Add(at, "can hold %d secrets at most", maxSecrets)
	}
	for i, secret := range secrets {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		if err != nil || len(key) < minSecret || len(key) > maxSecret {
			p.Add(at.To(strconv.Itoa(i)), `must be %d to %d random bytes in base64; make one with: echo "whsec_$(openssl rand -base64 32)"`, minSecret, maxSecret)
			continue
		}
		signer, _ := standard.NewWebhookRaw(key) // It refuses only an empty key.
		all = append(all, signer)
	}
	return all
}
