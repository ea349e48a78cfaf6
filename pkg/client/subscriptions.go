package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"

	"github.com/runnel-dev/runnel/pkg/api"
)

// Subscriptions lists every subscriber and webhook, with its lag. It takes an
// operator's key, as do all the methods on subscriptions and poison.
func (c *Client) Subscriptions(ctx context.Context) ([]api.Subscription, error) {
	list, err := call[api.SubscriptionList](ctx, c, get("subscriptions"))
	if err != nil {
		return nil, err
	}
	return list.Subscriptions, nil
}

// DeleteSubscription forgets the progress and poison of one that no process runs.
func (c *Client) DeleteSubscription(ctx context.Context, name string) error {
	return c.remove(ctx, "subscriptions", name)
}

// Poison yields the frames that a subscription has given up on, oldest first.
func (c *Client) Poison(ctx context.Context, name string) iter.Seq2[api.Poison, error] {
	return pages(ctx, c, get("subscriptions", name, "poison"), func(p *api.PoisonPage) ([]api.Poison, string) { return p.Poison, p.Next })
}

// ReplayPoison has a live replica of the subscription try the frame once more.
func (c *Client) ReplayPoison(ctx context.Context, name string, p api.Poison) (*api.Replay, error) {
	return call[api.Replay](ctx, c, to(http.MethodPost, "subscriptions", name, "poison", p.Run, fmt.Sprint(p.Seq), "replay"))
}

// DiscardPoison forgets a poison frame.
func (c *Client) DiscardPoison(ctx context.Context, name string, p api.Poison) error {
	return c.remove(ctx, "subscriptions", name, "poison", p.Run, fmt.Sprint(p.Seq))
}
