//go:build wide

package wide

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runnel-dev/runnel/internal/mockmodel"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/script"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const config = `
models:
  mock: {provider: openai, model: mock, base_url: "%[1]s/v1"}
tools:
  lookup: {http: {url: "%[1]s/tool"}, kind: read}
  refund: {http: {url: "%[1]s/tool"}}
agents:
  shop: {model: mock, tools: [lookup, refund], ui: {max_nodes: 1000}, a2a: {}}
`

const (
	modelPace  = 20 * time.Millisecond // Between a model's tokens.
	tokenBytes = 5
)

// An order is a user's message. It tells the model what to do, and so the user what to expect.
type order struct {
	ID      int64
	Tokens  int           `json:",omitzero"`
	Pace    time.Duration `json:",omitzero"`
	Tool    string        `json:",omitzero"` // Is called before the reply.
	Nodes   int           `json:",omitzero"` // Of a tree that is shown before the reply.
	Earlier int           `json:",omitzero"` // The replies that the prompt must hold before this message.
}

var orders atomic.Int64

// numbered returns the order with an id of its own.
func (o order) numbered() order {
	o.ID = orders.Add(1)
	return o
}

func (o order) thread() string { return fmt.Sprint("thread", o.ID) }

func (o order) String() string {
	text, _ := json.Marshal(o) // Every order has a JSON form.
	return string(text)
}

// words are the reply's tokens. They differ from order to order.
func (o order) words() []string {
	words := make([]string, o.Tokens)
	for i := range words {
		words[i] = fmt.Sprintf("%04d ", (o.ID*7919+int64(i))%10000)
	}
	return words
}

func (o order) check(reply string) error {
	if want := strings.Join(o.words(), ""); reply != want {
		return fmt.Errorf("%v: got %d bytes, %.60q, want %d, %.60q", o, len(reply), reply, len(want), want)
	}
	return nil
}

// A node is what a tree has both as the model writes it and as a client holds it.
type node struct {
	Type  string `json:"type"`
	Props struct {
		Text string `json:"text,omitzero"`
	} `json:"props"`
	Children []node `json:"children,omitzero"`
}

func (o order) tree() node {
	root := node{Type: "Stack", Children: make([]node, o.Nodes)}
	for i := range root.Children {
		root.Children[i].Type = "Text"
		root.Children[i].Props.Text = fmt.Sprintf("Parcel %d of order %d has left the warehouse, and is on its way.", i, o.ID)
	}
	return root
}

// A world is the model and the tools.
type world struct {
	mu    sync.Mutex
	calls map[int64]int // By order, until they are asked for.
}

// serve returns a config that uses the world.
func (w *world) serve(t *testing.T) string {
	w.calls = map[int64]int{}
	mux := http.NewServeMux()
	mux.Handle("/v1/", &mockmodel.Handler{Model: script.Model(reply)})
	mux.HandleFunc("POST /tool", w.serveTool)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return fmt.Sprintf(config, server.URL)
}

func reply(_ context.Context, req *model.Request) script.Reply {
	var at, replies, earlier int
	for i, m := range req.Messages {
		switch m.Role {
		case pb.Message_USER:
			at, earlier = i, replies
		case pb.Message_ASSISTANT:
			replies++
		}
	}
	var o order
	text := run.TextOf(req.Messages[at]) // Over A2A, the page context comes first.
	err := json.Unmarshal([]byte(text[strings.LastIndexByte(text, '{'):]), &o)
	err = errors.Join(err, expect("the number of earlier replies", earlier, o.Earlier))
	switch first := at == len(req.Messages)-1; {
	case err != nil:
		return script.Reply{script.Fail(&model.Error{Code: model.Rejected, Detail: err.Error()})}
	case first && o.Tool != "":
		return script.Reply{script.Call(o.Tool, fmt.Sprintf(`{"ID":%d}`, o.ID))}
	case first && o.Nodes > 0:
		tree, _ := json.Marshal(o.tree()) // So has every tree.
		return script.Reply{script.Pace(o.Pace), script.Call("ui__render", script.Chunks(string(tree), tokenBytes)...)}
	}
	return script.Reply{script.Pace(o.Pace), script.Text(o.words()...)}
}

func (w *world) serveTool(res http.ResponseWriter, r *http.Request) {
	var o order
	if err := json.NewDecoder(r.Body).Decode(&o); err != nil {
		http.Error(res, err.Error(), http.StatusBadRequest)
		return
	}
	w.mu.Lock()
	w.calls[o.ID]++
	w.mu.Unlock()
	_, _ = io.WriteString(res, "done") // The run says if this is lost.
}

// checkCalls fails unless the order's tool, if it has one, has run once.
func (w *world) checkCalls(o order) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	calls := w.calls[o.ID]
	delete(w.calls, o.ID)
	if o.Tool != "" && calls != 1 {
		return fmt.Errorf("%v: the tool ran %d times", o, calls)
	}
	return nil
}
