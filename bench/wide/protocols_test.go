//go:build wide

package wide

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/tmaxmax/go-sse"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/runnel-dev/runnel/internal/uitest"
)

var (
	overREST    = a2aclient.WithRESTTransport(web)
	overJSONRPC = a2aclient.WithJSONRPCTransport(web)
	overGRPC    = a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials()))
)

// dial returns the stock A2A client, set up from the agent's card.
func (s *site) dial(transport a2aclient.FactoryOption) *a2aclient.Client {
	card, err := agentcard.DefaultResolver.Resolve(s.t.Context(), s.a2a+"/a2a/shop/.well-known/agent-card.json")
	s.must(err)
	c, err := a2aclient.NewFromCard(s.t.Context(), card, a2aclient.WithDefaultsDisabled(), transport)
	s.must(err)
	s.t.Cleanup(func() { _ = c.Destroy() })
	return c
}

// streamA2A returns a job that sends a message and folds its stream.
func streamA2A(c *a2aclient.Client) job {
	return func(_ *site, ctx context.Context, o order) (receipt, error) {
		r, state := read(o), a2a.TaskStateUnspecified
		write := func(artifact *a2a.Artifact) {
			for _, part := range artifact.Parts {
				r.add(part.Text())
			}
		}
		for event, err := range c.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(o.String()))}) {
			switch e := event.(type) {
			case *a2a.Task:
				r.run, state = string(e.ID), e.Status.State
				for _, artifact := range e.Artifacts {
					write(artifact)
				}
			case *a2a.TaskArtifactUpdateEvent:
				if !e.Append {
					r.text.Reset()
				}
				write(e.Artifact)
			case *a2a.TaskStatusUpdateEvent:
				state = e.Status.State
			default:
				return r.end(errors.Join(err, fmt.Errorf("the stream gave %v", event)))
			}
		}
		return r.end(expect("the task's state", state, a2a.TaskStateCompleted))
	}
}

type aguiMessage struct {
	ID      string `json:"id"`
	Role    string `json:"role"`
	Content string `json:"content"`
}

// streamAGUI runs a turn over AG-UI, on a new thread.
func (s *site) streamAGUI(ctx context.Context, o order) (receipt, error) {
	return s.chat(ctx, o, o.thread(), new([]aguiMessage))
}

// chat sends the whole history with the order, as a front end does, and adds the turn to it.
func (s *site) chat(ctx context.Context, o order, thread string, history *[]aguiMessage) (receipt, error) {
	id := fmt.Sprint("order", o.ID)
	*history = append(*history, aguiMessage{id, "user", o.String()})
	body, _ := json.Marshal(map[string]any{"threadId": thread, "runId": id, "messages": *history}) // Strings have a JSON form.
	r, last := read(o), ""
	err := events(ctx, http.MethodPost, s.agui+"/agui/shop", body, func(e struct{ Type, MessageID, Delta string }) error {
		if last = e.Type; last == "TEXT_MESSAGE_CONTENT" {
			id = e.MessageID
			r.add(e.Delta)
		}
		return nil
	})
	*history = append(*history, aguiMessage{id, "assistant", r.text.String()})
	return r.end(errors.Join(err, expect("the last event", last, "RUN_FINISHED")))
}

// drawTree applies genui's patches as they come. Its first token is the first patch.
func (s *site) drawTree(ctx context.Context, o order) (receipt, error) {
	r := read(o)
	if err := s.start(ctx, r, o.thread()); err != nil {
		return r.end(err)
	}
	type event struct {
		Patch json.RawMessage
		Ended string
	}
	doc, ended := map[string]any{}, ""
	err := events(ctx, http.MethodGet, s.genui+"/genui/runs/"+r.run, nil, func(e event) error {
		if ended = e.Ended; e.Patch == nil {
			return nil
		}
		r.first = cmp.Or(r.first, time.Since(r.began))
		return uitest.Apply(doc, e.Patch)
	})
	r.whole = time.Since(r.began)
	var drawn node
	text, _ := json.Marshal(doc["root"]) // It came from JSON.
	if json.Unmarshal(text, &drawn) != nil || !reflect.DeepEqual(drawn, o.tree()) {
		err = errors.Join(err, fmt.Errorf("%v: the client drew %.200s", o, text))
	}
	return r.receipt, errors.Join(err, expect("the run's end", ended, "completed"))
}

// events decodes each server-sent event of an answer.
func events[E any](ctx context.Context, method, url string, body []byte, take func(E) error) error {
	stream, err := fetch(ctx, method, url, body)
	if err != nil {
		return err
	}
	defer stream.Close()
	for event, err := range sse.Read(stream, &sse.ReadConfig{MaxEventSize: 16 << 20}) {
		var e E
		if err == nil && event.Data != "" {
			if err = json.Unmarshal([]byte(event.Data), &e); err == nil {
				err = take(e)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func fetch(ctx context.Context, method, url string, body []byte) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	res, err := web.Do(req)
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		defer res.Body.Close()
		problem, _ := io.ReadAll(res.Body) // The status is the error.
		return nil, fmt.Errorf("%s %s: %s %s", method, url, res.Status, problem)
	}
	return res.Body, nil
}

func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %v, not %v", what, got, want)
	}
	return nil
}
