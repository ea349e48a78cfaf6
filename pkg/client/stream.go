package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"
)

// maxEvent is above the largest frame, with every byte of it escaped.
const maxEvent = 16 << 20

// A decoder reads an event's data, and says whether that is the stream's last.
// The cursor is the newest id so far.
type decoder[T any] func(cursor string, data []byte) (item T, last bool, err error)

// follow yields the events of a route that come after the cursor, over as many
// connections as that takes. An error is the last thing that it yields.
func follow[T any](ctx context.Context, c *Client, route request, after string, decode decoder[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		f := follower[T]{c, route, after, decode, yield}
		for pause := pauses(); ; {
			before := f.cursor
			done, err := f.connect(ctx)
			if err != nil {
				var none T
				yield(none, err)
			}
			if done {
				return
			}
			if f.cursor != before {
				pause.Reset()
			}
			select {
			case <-time.After(pause.NextBackOff()):
			case <-ctx.Done(): // The next connection says so.
			}
		}
	}
}

type follower[T any] struct {
	client *Client
	route  request
	cursor string
	decode decoder[T]
	yield  func(T, error) bool
}

// connect yields what one connection brings. Unless it is done, it was cut.
func (f *follower[T]) connect(ctx context.Context) (done bool, err error) {
	res, err := f.client.open(ctx, f.route.where("after", f.cursor))
	if err != nil {
		return true, err
	}
	defer res.Body.Close()
	if res.StatusCode == http.StatusNoContent {
		return true, nil
	}
	if kind := res.Header.Get("Content-Type"); !strings.HasPrefix(kind, "text/event-stream") {
		return true, fmt.Errorf("the answer to GET /v1%s is %.64q, not a stream", f.route.path, kind)
	}
	for event, err := range sse.Read(res.Body, &sse.ReadConfig{MaxEventSize: maxEvent}) {
		if errors.Is(err, bufio.ErrTooLong) {
			return true, fmt.Errorf("an event is over the limit of %d bytes", maxEvent)
		} else if err != nil {
			break
		}
		if event.LastEventID != "" {
			f.cursor = event.LastEventID
		}
		if event.Data == "" {
			continue
		}
		item, last, err := f.decode(f.cursor, []byte(event.Data))
		if err != nil {
			return true, fmt.Errorf("read event %s: %w", f.cursor, err)
		}
		if !f.yield(item, nil) || last {
			return true, nil
		}
	}
	return false, nil
}
