package client

import (
	"context"
	"iter"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/runnel-dev/runnel/pkg/api"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// Thread says where a thread stands.
func (c *Client) Thread(ctx context.Context, thread string) (*api.Thread, error) {
	return call[api.Thread](ctx, c, get("threads", thread))
}

// History yields a thread's messages, newest first.
func (c *Client) History(ctx context.Context, thread string) iter.Seq2[api.Message, error] {
	return pages(ctx, c, get("threads", thread, "messages"), func(p *api.MessagePage) ([]api.Message, string) {
		slices.Reverse(p.Messages)
		return p.Messages, p.Next
	})
}

// Queue returns the runs that wait for a thread, in order.
func (c *Client) Queue(ctx context.Context, thread string) ([]api.QueuedRun, error) {
	list, err := call[api.Queue](ctx, c, get("threads", thread, "queue"))
	if err != nil {
		return nil, err
	}
	return list.Queue, nil
}

// Proposals returns a thread's open proposals, oldest first.
func (c *Client) Proposals(ctx context.Context, thread string) ([]api.Approval, error) {
	list, err := call[api.ProposalList](ctx, c, get("threads", thread, "proposals"))
	if err != nil {
		return nil, err
	}
	return list.Proposals, nil
}

// Rename gives a thread a title.
func (c *Client) Rename(ctx context.Context, thread, title string) (*api.Thread, error) {
	return call[api.Thread](ctx, c, to(http.MethodPatch, "threads", thread).with(api.RenameRequest{Title: title}, ""))
}

// Fork copies a thread up to a message, once however often it has to ask.
func (c *Client) Fork(ctx context.Context, thread string, req api.ForkRequest) (*api.Fork, error) {
	return call[api.Fork](ctx, c, to(http.MethodPost, "threads", thread, "fork").with(req, req.Key))
}

// Delete deletes a thread and stops its runs. If the answer to one attempt is
// lost, the next may find no such thread.
func (c *Client) Delete(ctx context.Context, thread string) error {
	return c.remove(ctx, "threads", thread)
}

// An Event is an event of a thread's feed, with its frame decoded.
type Event struct {
	api.ThreadEvent
	Frame  *pb.Frame // Set if Type is "frame".
	Cursor string    // Where to go on after this event. The first events may have none.
}

// Events yields a thread's turns as they happen, until the thread is deleted.
// It begins after the cursor or, if that is empty, at the start of the active
// turn. Frames come in order, each once. Events of the other types may come
// again after a rejoin.
func (c *Client) Events(ctx context.Context, thread, after string) iter.Seq2[Event, error] {
	return follow(ctx, c, get("threads", thread, "events"), after, func(cursor string, data []byte) (e Event, last bool, err error) {
		e.Cursor = cursor
		if err = json.Unmarshal(data, &e.ThreadEvent); err == nil && e.Type == "frame" {
			e.Frame, err = decodeFrame(e.ThreadEvent.Frame)
		}
		return e, e.Type == "deleted", err
	})
}
