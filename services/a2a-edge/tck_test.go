//go:build tck

package a2aedge_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-dev/runnel/internal/edgetest"
	"github.com/runnel-dev/runnel/internal/front"
	"github.com/runnel-dev/runnel/internal/outbound"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/script"
	"github.com/runnel-dev/runnel/pkg/tool"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	a2aedge "github.com/runnel-dev/runnel/services/a2a-edge"
	"github.com/runnel-dev/runnel/services/runner"
)

const (
	conformanceDoc = "../../docs/a2a-conformance.md"
	// A message whose id begins with wantsData goes to the agent that has an output schema.
	wantsData, structured = "tck-artifact-data", "structured"
)

// TestTCK runs the A2A TCK in the folder $A2A_TCK against a fixture agent. Each
// of the kit's tests must pass, or be explained in the conformance page.
func TestTCK(t *testing.T) {
	kit := os.Getenv("A2A_TCK")
	receiver, err := os.ReadFile(filepath.Join(kit, "tck/webhook/server.py"))
	if err != nil || bytes.Contains(receiver, []byte("0.0.0.0")) {
		t.Fatalf("A2A_TCK must name a copy of the kit whose webhook receiver binds loopback: see %s (%v)", conformanceDoc, err)
	}
	known, err := os.ReadFile(conformanceDoc)
	if err != nil {
		t.Fatal(err)
	}
	pytest := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("PYTHON"), "python3"),
		"-m", "pytest", "tests/compatibility", "-q", "-rfEs", "--tb=short", "--sut-host", serveFixture(t)+"/a2a/fixture")
	pytest.Dir = kit
	out, err := pytest.CombinedOutput()
	if t.Logf("%s", out); !bytes.Contains(out, []byte(" passed")) {
		t.Fatalf("the kit did not run: %v", err)
	}
	for _, failure := range regexp.MustCompile(`(?m)^(?:FAILED|ERROR) \S+::(\w+)(?:\[([A-Z_]+-[A-Z]+-\d+))?`).FindAllStringSubmatch(string(out), -1) {
		if name := cmp.Or(failure[2], failure[1]); !bytes.Contains(known, []byte("`"+name+"`")) {
			t.Errorf("%s fails, and %s does not say why", name, conformanceDoc)
		}
	}
}

func serveFixture(t *testing.T) (url string) {
	type address struct {
		URL string `json:"url,omitempty"`
	}
	export := tool.Read("export", "Give a file.", func(ctx context.Context, in address) (string, error) {
		f := tool.File{Name: "output.txt", MediaType: "text/plain", URL: in.URL}
		if in.URL == "" {
			f.Content = []byte("Generated file content")
		}
		return "exported", tool.Give(ctx, f)
	})
	e := edgetest.Start(t,
		&runner.Agent{Name: "fixture", Default: true, Model: script.Model(scenario), Tools: []*tool.Tool{export}, A2A: &pb.A2A{Deciders: []string{"tester"}}},
		&runner.Agent{Name: structured, Model: script.Model(scenario), Output: []byte(`{"type":"object"}`), A2A: &pb.A2A{}})
	e.Authenticate = func(*http.Request) (*pb.Actor, time.Time, error) {
		return edgetest.Actor("tck,tester"), time.Time{}, nil
	}
	mux := http.NewServeMux()
	a2aedge.Register(mux, e, a2aedge.Options{Push: loopbackOnly})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := front.New(freshMessageIDs, e.Logger)
	server.Open(mux, func() error { return nil })
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(listener) })
	running.Go(func() { _ = a2aedge.Push(t.Context(), e, loopbackOnly) })
	t.Cleanup(func() {
		server.Close()
		running.Wait()
	})
	return "http://" + listener.Addr().String()
}

// loopbackOnly asks no resolver and dials nothing else, because the kit also
// registers webhooks at example.com.
var loopbackOnly = outbound.Guard{
	Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
	Resolve: func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host != "localhost" {
			return nil, outbound.ErrNotPublic
		}
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	},
	Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if !strings.HasPrefix(address, "127.0.0.1:") {
			return nil, outbound.ErrNotPublic
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	},
}

// scenario does what the kit asks for by the start of a message's id.
func scenario(_ context.Context, req *model.Request) script.Reply {
	last := script.Last(req)
	asked := func(prefix string) bool { return strings.HasPrefix(last.Id, prefix) }
	switch {
	case asked("tck-input-required"), strings.Contains(last.Result.GetOutput(), "TCK history message"):
		return script.Reply{script.Call("ask", `{"questions":[{"id":"next","prompt":"What next?"}]}`)}
	case last.Result.GetOutput() == "exported":
		return script.Reply{}
	case asked("tck-artifact-file-url"):
		return script.Reply{script.Call("export", `{"url":"https://example.com/output.txt"}`)}
	case asked("tck-artifact-file"), asked("tck-stream-artifact-file"):
		return script.Reply{script.Call("export", `{}`)}
	case asked(wantsData):
		return script.Reply{script.Text(`{"key":"value","count":42}`)}
	case asked("tck-artifact-text"):
		return script.Reply{script.Text("Generated text content")}
	case asked("tck-stream-artifact-chunked"):
		return script.Reply{script.Pace(50 * time.Millisecond), script.Text("chunk-1 ", "chunk-2")}
	case asked("test-resubscribe-message-id"):
		return script.Reply{script.Sleep(4 * time.Second), script.Text("Done")}
	default:
		return script.Reply{script.Text("Hello from TCK")}
	}
}

// freshMessageIDs numbers the kit's messages. It gives unrelated messages one
// id, and each would otherwise be taken for a retry of the first.
func freshMessageIDs(next http.Handler) http.Handler {
	var count atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		suffix := fmt.Sprint("-", count.Add(1))
		var call a2apb.SendMessageRequest
		if strings.Contains(r.URL.Path, "A2AService/Send") && len(body) > 5 && proto.Unmarshal(body[5:], &call) == nil && call.Message.GetMessageId() != "" {
			if call.Message.MessageId += suffix; strings.HasPrefix(call.Message.MessageId, wantsData) {
				call.Tenant = structured
			}
			message, _ := proto.Marshal(&call)
			body = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
		}
		for _, id := range gjson.GetManyBytes(body, "message.messageId", "params.message.messageId") {
			if strings.HasPrefix(id.Str, wantsData) {
				r.URL.Path, r.URL.RawPath = strings.Replace(r.URL.Path, "fixture", structured, 1), ""
			}
			if id.Str != "" && r.ProtoMajor == 1 {
				body = bytes.Replace(body, []byte(id.Raw), fmt.Appendf(nil, "%q", id.Str+suffix), 1)
			}
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}
