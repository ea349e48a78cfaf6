// Package webhook sends the config's webhooks, signed as Standard Webhooks says.
// Each endpoint is a subscriber of its own, so none waits for another.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/outbound"
	"github.com/runnel-dev/runnel/internal/retry"
	"github.com/runnel-dev/runnel/pkg/run"
	"github.com/runnel-dev/runnel/pkg/subscriber"
)

// maxAnswer bounds what is read of an answer, which is only to keep its connection.
const maxAnswer = 64 << 10

type endpoint struct {
	config.Webhook
	target  *outbound.Endpoint
	signers []*standard.Webhook
	client  *http.Client
}

func (e *endpoint) handle(ctx context.Context, d subscriber.Delivery) error {
	if !mayTell(d.Frame) || !passes(e.Tenants, d.Owner.GetTenant()) {
		return nil
	}
	s, err := stateOf(ctx, d)
	if err != nil || s.Spec == nil { // Without a spec, the run has been erased.
		return err
	}
	ev := eventOf(s, d.Frame)
	if ev == nil || !passes(e.Agents, ev.Data.Agent) && !passes(e.Agents, cmp.Or(ev.Data.SubAgent, ev.Data.Agent)) {
		return nil
	}
	body, err := json.Marshal(ev, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return err
	}
	return e.send(ctx, fmt.Sprintf("msg_%s_%d", d.Run, d.Frame.Seq), body)
}

func passes(filter []string, value string) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}

// stateOf folds as much of the run as eventOf needs. Every run ends, so an end
// reads only the first page.
func stateOf(ctx context.Context, d subscriber.Delivery) (*run.State, error) {
	if d.Frame.GetEnded() == nil {
		s, _, err := d.Log.Load(ctx, d.Run)
		return s, err
	}
	page, err := d.Log.RunPage(ctx, d.Run, 0)
	if err != nil || len(page) == 0 {
		return run.New(d.Run), err
	}
	return run.Fold(d.Run, page[0].Frames)
}

// send makes one attempt. Its error holds neither the URL nor the answer's body.
func (e *endpoint) send(ctx context.Context, id string, body []byte) error {
	now := time.Now()
	signatures := make([]string, len(e.signers))
	for i, signer := range e.signers {
		var err error
		if signatures[i], err = signer.Sign(id, now, body); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.target.URL.String(), bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("make the request: %s", e.target.Cause(err))
	}
	req.Header = e.target.Header.Clone()
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(standard.HeaderWebhookID, id)
	req.Header.Set(standard.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standard.HeaderWebhookSignature, strings.Join(signatures, " "))
	res, err := e.client.Do(req)
	if err != nil {
		return fmt.Errorf("the endpoint did not answer: %s", e.target.Cause(err))
	}
	defer res.Body.Close()
	_, _ = io.CopyN(io.Discard, res.Body, maxAnswer) // The status alone counts.
	switch {
	case res.StatusCode/100 == 2:
		return nil
	case res.StatusCode == http.StatusGone:
		return fmt.Errorf("%w: the endpoint answered 410", subscriber.ErrPoison)
	}
	return retry.Later(fmt.Errorf("the endpoint answered %d", res.StatusCode), outbound.RetryAfter(res.Header))
}
