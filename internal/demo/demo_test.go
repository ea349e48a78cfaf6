package demo

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/script"
	"github.com/runnel-dev/runnel/pkg/run"
	"github.com/runnel-dev/runnel/pkg/tool"
	"github.com/runnel-dev/runnel/pkg/ui"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

func TestTurns(t *testing.T) {
	chosen := map[string]*pb.Result{askTool: {Status: pb.Result_OK, Output: `{"answers":{"order":["1003"]}}`}}
	for _, test := range []struct {
		wish, calls, words string
		given              map[string]*pb.Result
	}{
		{"Hi", "", "scripted demo", nil},
		{"Where is order 1002?", "lookup_order", "Sencha, 250 g, $18.50) is shipped", nil},
		{"order 7", "lookup_order", "there is no order 7", nil},
		{"Refund order 1001", "refund", "refunded $64.00", nil},
		{"refund 1004", "refund", "Nothing has been refunded: order 1004 has been refunded already", nil},
		{"refund 1001", "refund", "Nothing has been refunded: No.", map[string]*pb.Result{refundTool: {Status: pb.Result_DENIED, Output: "No."}}},
		{"refund 1001", "refund", "cannot tell", map[string]*pb.Result{refundTool: {Status: pb.Result_UNKNOWN}}},
		{"I want a refund", "ask refund", "refunded $42.00", chosen},
		{"Where is my order?", "ask lookup_order", "being packed", chosen},
		{"I want a refund", "ask", "done nothing", map[string]*pb.Result{askTool: {Status: pb.Result_OK, Output: `{"answers":{},"skipped":true}`}}},
		{`{"runnel.uiAction":{"name":"track","context":{"order":"1002"}}}`, "lookup_order", "is shipped", nil},
		{`{"runnel.uiAction":{"name":"refund","context":{"order":"1003"}}}`, "refund", "refunded $42.00", nil},
		{"Show the dashboard", "list_orders ui__render", "orders stand", nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			req := &model.Request{Messages: []*pb.Message{{Role: pb.Message_USER, Parts: run.TextParts(test.wish)}}}
			req.Tools = []model.Tool{{Name: renderTool}}
			if test.wish[0] == '{' {
				req.Messages[0].Parts = []*pb.Part{{Kind: &pb.Part_Data{Data: test.wish}}}
			}
			var calls []string
			for range 4 {
				var w script.Transcript
				if reply, err := Model().Generate(t.Context(), req, &w); err != nil || reply.Usage.Model != "scripted-demo" {
					t.Fatal(reply, err)
				}
				m := w.Message()
				req.Messages = append(req.Messages, m)
				if len(m.Calls) == 0 {
					break
				}
				c := m.Calls[0]
				result := test.given[c.Tool]
				if result == nil {
					result = perform(t, c)
				}
				calls, req.Messages = append(calls, c.Tool), append(req.Messages, &pb.Message{Role: pb.Message_TOOL, Call: c.Id, Result: result})
			}
			if said := run.TextOf(script.Last(req)); strings.Join(calls, " ") != test.calls || !strings.Contains(said, test.words) {
				t.Errorf("%q: called %v and said %q", test.wish, calls, said)
			}
		})
	}
}

func perform(t *testing.T, c *pb.Call) *pb.Result {
	if c.Tool == renderTool {
		if _, err := ui.Builtin().Check([]byte(c.Input)); err != nil {
			t.Errorf("the dashboard does not fit the catalog: %v", err)
		}
		return &pb.Result{Status: pb.Result_OK}
	}
	tools := Tools()
	found, call := tools[slices.IndexFunc(tools, func(t *tool.Tool) bool { return t.Name == c.Tool })], &tool.Call{Input: []byte(c.Input)}
	if found.Check != nil {
		if err := found.Check(t.Context(), call); err != nil {
			return &pb.Result{Status: pb.Result_ERROR, Output: err.Error()}
		}
	}
	output, err := found.Run(t.Context(), call)
	if err != nil {
		return &pb.Result{Status: pb.Result_ERROR, Output: err.Error()}
	}
	return &pb.Result{Status: pb.Result_OK, Output: output}
}

func TestConfigOffersEveryTool(t *testing.T) {
	c, err := config.Parse("demo.yaml", Config, config.Options{Runner: true, Edge: true})
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tool := range Tools() {
		names = append(names, tool.Name)
	}
	if got := c.Agents["shop"].Tools; !slices.Equal(got, names) {
		t.Errorf("the shop has the tools %v, want %v", got, names)
	}
}
