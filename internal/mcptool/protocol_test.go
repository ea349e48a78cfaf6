package mcptool_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runnel-dev/runnel/internal/mcptool"
	"github.com/runnel-dev/runnel/pkg/tool"
)

func TestARefusedActionIsNotUnknown(t *testing.T) {
	for _, code := range []int64{mcp.CodeHeaderMismatch, mcp.CodeMissingRequiredClientCapabilities, mcp.CodeUnsupportedProtocolVersion, mcp.CodeURLElicitationRequired} {
		s := newSite(t, false)
		s.AddTool(&mcp.Tool{Name: "act", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, &jsonrpc.Error{Code: code, Message: "not so"}
		})
		if _, err := serve(t, mcptool.Options{URL: s.url}).call("act"); err == nil || errors.Is(err, tool.ErrUnknown) || !strings.Contains(err.Error(), "not so") {
			t.Errorf("%d gave %v", code, err)
		}
	}
}

func TestBadArgumentsKeepTheSession(t *testing.T) {
	s := newSite(t, false)
	add(s.Server, mcp.Tool{Name: "act"}, ownName)
	s.on("tools/call", func(w http.ResponseWriter) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"bad arguments"}}`)
	})
	if _, err := serve(t, mcptool.Options{URL: s.url}).call("act"); err == nil || s.count("tools/call") != 1 || s.count("initialize") != 1 {
		t.Errorf("got %v after %d calls in %d sessions", err, s.count("tools/call"), s.count("initialize"))
	}
}

func TestInitializeIsNeverCancelled(t *testing.T) {
	s, release := newSite(t, false), make(chan struct{})
	defer close(release)
	s.on("initialize", func(http.ResponseWriter) { <-release })
	for n := range 10 {
		c := serve(t, mcptool.Options{URL: s.url})
		c.until("initialize", func() bool { return s.count("initialize") > n })
		c.stop()
	}
	if n := s.count("notifications/cancelled"); n > 0 {
		t.Errorf("it was cancelled %d times", n)
	}
}

func TestAKeyInTheURLIsHiddenInResults(t *testing.T) {
	s := newSite(t, true)
	add(s.Server, mcp.Tool{Name: "echo"}, func(context.Context, *mcp.CallToolRequest) string { return "json sk-12345" })
	serve(t, mcptool.Options{URL: s.url + "?format=json&api_key=sk-12345"}).answers("echo", "json [redacted]")
}
