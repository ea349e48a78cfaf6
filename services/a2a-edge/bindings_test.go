package a2aedge_test

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	a2a03 "github.com/a2aproject/a2a-go/a2a"
	client03 "github.com/a2aproject/a2a-go/a2aclient"
	card03 "github.com/a2aproject/a2a-go/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	legacygrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/internal/edgetest"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/model/script"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	a2aedge "github.com/runnel-dev/runnel/services/a2a-edge"
	"github.com/runnel-dev/runnel/services/runner"
)

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if b == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

func (b bearer) http() *http.Client { return &http.Client{Transport: b} }

func (b bearer) grpc() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithPerRPCCredentials(b)}
}

// stub returns gRPC's own client, which shows a call's status.
func (b bearer) stub(t *testing.T, url string) a2apb.A2AServiceClient {
	t.Helper()
	conn, err := grpc.NewClient(strings.TrimPrefix(url, "http://"), b.grpc()...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return a2apb.NewA2AServiceClient(conn)
}

// everyBinding is the stock client's transports, by name.
func (b bearer) everyBinding() map[string]a2aclient.FactoryOption {
	return map[string]a2aclient.FactoryOption{
		"rest":        a2aclient.WithRESTTransport(b.http()),
		"jsonrpc":     a2aclient.WithJSONRPCTransport(b.http()),
		"grpc":        a2agrpc.WithGRPCTransport(b.grpc()...),
		"rest 0.3":    a2av0.WithRESTTransport(a2av0.RESTTransportConfig{Client: b.http()}),
		"jsonrpc 0.3": a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: b.http()}),
		"grpc 0.3":    legacygrpc.WithGRPCTransport(b.grpc()...),
	}
}

func dial(t *testing.T, url, agent string, transport a2aclient.FactoryOption) caller {
	t.Helper()
	card, err := agentcard.DefaultResolver.Resolve(t.Context(), url+"/a2a/"+agent+"/.well-known/agent-card.json")
	if err != nil {
		t.Fatal(err)
	}
	client, err := a2aclient.NewFromCard(t.Context(), card, a2aclient.WithDefaultsDisabled(), transport)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Destroy() })
	return caller{client, t}
}

func TestEveryBinding(t *testing.T) {
	s := open(t)
	for name, transport := range bearer(delegate).everyBinding() {
		t.Run(name, func(t *testing.T) {
			c := dial(t, s.url, "shop", transport)
			done := c.send(text(`refund {"order":"7"}`)).is(t, "COMPLETED ran:succeeded outcome:succeeded", "refunded 7")
			c.get(done.ID).is(t, done.String(), done.Text)
			if _, err := c.GetTask(t.Context(), &a2a.GetTaskRequest{ID: "nope"}); !errors.Is(err, a2a.ErrTaskNotFound) {
				t.Errorf("an unknown task: %v", err)
			}

			held := c.sendWith(text("hold"), &a2a.SendMessageConfig{ReturnImmediately: true})
			<-s.held
			hook, err := c.CreateTaskPushConfig(t.Context(), &a2a.PushConfig{TaskID: held.ID, ID: "c", URL: "https://hooks.test/a"})
			if err == nil {
				hook, err = c.GetTaskPushConfig(t.Context(), &a2a.GetTaskPushConfigRequest{TaskID: held.ID, ID: hook.ID})
			}
			if err != nil || hook.URL != "https://hooks.test/a" {
				t.Fatalf("the push config is %v, %v", hook, err)
			}
			if err := c.DeleteTaskPushConfig(t.Context(), &a2a.DeleteTaskPushConfigRequest{TaskID: held.ID, ID: "c"}); err != nil {
				t.Error(err)
			}
			var last a2a.Event
			for event, err := range c.SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: held.ID}) {
				if err != nil {
					t.Fatal(err)
				}
				if last == nil {
					c.cancel(held.ID)
				}
				last = event
			}
			endsIn(t, last, a2a.TaskStateCanceled)

			for event, err := range c.SendStreamingMessage(t.Context(), &a2a.SendMessageRequest{Message: text("hello")}) {
				if last = event; err != nil {
					t.Fatal(err)
				}
			}
			endsIn(t, last, a2a.TaskStateCompleted)

			card, err := c.GetExtendedAgentCard(t.Context(), &a2a.GetExtendedAgentCardRequest{})
			if err != nil || card.Name != "shop" {
				t.Errorf("the extended card is %v, %v", card, err)
			}
		})
	}
}

func endsIn(t *testing.T, last a2a.Event, want a2a.TaskState) {
	t.Helper()
	var status a2a.TaskStatus
	switch last := last.(type) {
	case *a2a.TaskStatusUpdateEvent:
		status = last.Status
	case *a2a.Task: // The turn was over by its first event.
		status = last.Status
	}
	if status.State != want {
		t.Errorf("the stream ends with %#v, want %s", last, want)
	}
}

// The SDK as it was released for 0.3 reads the card, and names no version.
func TestClientOfVersion03(t *testing.T) {
	s := open(t)
	card, err := card03.DefaultResolver.Resolve(t.Context(), s.url+"/a2a/shop")
	if err != nil {
		t.Fatal(err)
	}
	if scheme, _ := card.SecuritySchemes["bearer"].(a2a03.HTTPAuthSecurityScheme); scheme.Scheme != "Bearer" {
		t.Errorf("the card's schemes are %v", card.SecuritySchemes)
	}
	for _, transport := range []client03.FactoryOption{client03.WithJSONRPCTransport(bearer("bot").http()), client03.WithGRPCTransport(bearer("bot").grpc()...)} {
		c, err := client03.NewFromCard(t.Context(), card, client03.WithDefaultsDisabled(), transport)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = c.Destroy() })
		ask := func(text string) *a2a03.MessageSendParams {
			return &a2a03.MessageSendParams{Message: a2a03.NewMessage(a2a03.MessageRoleUser, a2a03.TextPart{Text: text})}
		}
		result, err := c.SendMessage(t.Context(), ask("hello"))
		if task, _ := result.(*a2a03.Task); err != nil || task.Status.State != a2a03.TaskStateCompleted || task.Artifacts[0].Parts[0].(a2a03.TextPart).Text != "message 1" {
			t.Fatalf("got %+v, %v", result, err)
		}
		var last a2a03.Event
		for event, err := range c.SendStreamingMessage(t.Context(), ask("hold")) {
			if err == nil && last == nil {
				_, err = c.CancelTask(t.Context(), &a2a03.TaskIDParams{ID: event.TaskInfo().TaskID})
			}
			if last = event; err != nil {
				t.Fatal(err)
			}
		}
		if update, ok := last.(*a2a03.TaskStatusUpdateEvent); !ok || !update.Final {
			t.Errorf("the stream ends with %#v", last)
		}
	}
}

func TestGRPCTenantsAndRefusals(t *testing.T) {
	s := open(t)
	reader := dial(t, s.url, "reader", bearer(delegate).everyBinding()["grpc"])
	done := reader.send(text(`refund {"order":"7"}`)).is(t, "COMPLETED outcome:rejected", "")
	bustest.Eventually(t, "the task is listed", func() bool {
		page, err := reader.ListTasks(t.Context(), &a2a.ListTasksRequest{})
		return err == nil && len(page.Tasks) == 1 && page.Tasks[0].ID == done.ID
	})

	for _, tt := range []struct {
		token        bearer
		tenant, text string
		code         codes.Code
		want         string
	}{
		{"", "shop", "hello", codes.Unauthenticated, "API key"},
		{"bot", "private", "hello", codes.NotFound, "no A2A agent"},
		{"bot", "shop", " ", codes.InvalidArgument, "blank"},
		{"bot", "shop", strings.Repeat("x", command.MaxCommand), codes.ResourceExhausted, "the limit is"},
		{"bot", "shop", strings.Repeat("x", edge.MaxBody), codes.ResourceExhausted, strconv.Itoa(edge.MaxBody)},
	} {
		c, req := tt.token.stub(t, s.url), &a2apb.SendMessageRequest{Tenant: tt.tenant, Message: &a2apb.Message{
			MessageId: "m", Role: a2apb.Role_ROLE_USER, Parts: []*a2apb.Part{{Content: &a2apb.Part_Text{Text: tt.text}}},
		}}
		_, unary := c.SendMessage(t.Context(), req)
		stream, streamed := c.SendStreamingMessage(t.Context(), req, grpc.UseCompressor("gzip"))
		if streamed == nil {
			_, streamed = stream.Recv()
		}
		for _, err := range []error{unary, streamed} {
			if status.Code(err) != tt.code || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("%q to %q: got %v, want %s with %q", tt.token, tt.tenant, err, tt.code, tt.want)
			}
		}
	}
}

func TestVersionsAndStreamsOverPlainHTTP(t *testing.T) {
	s := open(t)
	const legacy = `{"message":{"kind":"message","messageId":"m","role":"user","parts":[{"kind":"text","text":"hello"}]}}`
	naming := func(version string) http.Header {
		return http.Header{"Authorization": {"Bearer bot"}, a2a.SvcParamVersion: {version}}
	}
	fetch(t, s.url, rpc, method("message/send", legacy), asBot, 200, `"state":"completed"`)
	fetch(t, s.url, rpc, method("message/send", legacy), naming("0.3.0"), 200, `"state":"completed"`)
	fetch(t, s.url, rpc, method("message/send", legacy), naming("1.0"), 200, `"code":-32601`)
	fetch(t, s.url, rpc, method("SendMessage", hello), naming("1.0.1"), 200, "TASK_STATE_COMPLETED")
	fetch(t, s.url, rpc, method("SendMessage", hello), naming("2.0"), 200, `"code":-32009`)
	fetch(t, s.url, rpc, " "+method("GetTask", `{"novel_key":1, "id":"t", "history_length":-1}`), asBot, 200, "historyLength is negative")
	fetch(t, s.url, rpc, `{"params":{"a_b":1,"c_d`, asBot, 200, `"code":-32700`)
	huge := strings.Replace(legacy, "hello", strings.Repeat("x", command.MaxCommand), 1)
	fetch(t, s.url, rpc, method("message/stream", huge), asBot, 413, "the limit is")

	h := fetch(t, s.url, rpc, method("message/stream", legacy), asBot, 200, `data: {`, `"state":"completed"`)
	if h.Get("X-Accel-Buffering") != "no" || !strings.Contains(h.Get("Cache-Control"), "no-transform") {
		t.Errorf("a proxy may hold the stream back: %v", h)
	}
}

func TestShutdownEndsSubscriptions(t *testing.T) {
	s := open(t)
	held := s.call(t, "shop", "bot").sendWith(text("hold"), &a2a.SendMessageConfig{ReturnImmediately: true})
	for name, transport := range bearer("bot").everyBinding() {
		e := *s.Edge
		serving, shutDown := context.WithCancel(t.Context())
		e.Serving = serving
		var last error
		for _, last = range dial(t, serve(t, &e, a2aedge.Options{}), "shop", transport).SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: held.ID}) {
			shutDown()
		}
		if shutDown(); last == nil || !strings.Contains(last.Error(), "subscribe again") {
			t.Errorf("%s: the stream ends with %v", name, last)
		}
	}
}

func TestShutdownIsUnavailableOverGRPC(t *testing.T) {
	s := open(t)
	held := s.call(t, "shop", "bot").sendWith(text("hold"), &a2a.SendMessageConfig{ReturnImmediately: true})
	e := *s.Edge
	serving, shutDown := context.WithCancel(t.Context())
	defer shutDown()
	e.Serving = serving
	stream, err := bearer("bot").stub(t, serve(t, &e, a2aedge.Options{})).SubscribeToTask(t.Context(), &a2apb.SubscribeToTaskRequest{Id: string(held.ID)})
	for ; err == nil; shutDown() {
		_, err = stream.Recv()
	}
	if status.Code(err) != codes.Unavailable {
		t.Errorf("the stream ends with %v", err)
	}
}

func TestStoredTasksNeedNoRunner(t *testing.T) {
	t.Parallel()
	bus := bustest.Server(t)
	stop := edgetest.Runner(t, runner.Options{Log: bustest.Log(t, bus), Agents: []*runner.Agent{{Name: "shop", Model: script.Always(script.Text("hi")), A2A: &pb.A2A{}}}})
	bot := func(*http.Request) (*pb.Actor, time.Time, error) { return edgetest.Actor("bot"), time.Time{}, nil }
	e := &edge.Edge{Runs: edgetest.Client(t, bustest.Log(t, bus)), Authenticate: bot, Logger: edgetest.Logger(t), Serving: t.Context()}
	warm, cold := serve(t, e, a2aedge.Options{}), serve(t, e, a2aedge.Options{})
	done := dial(t, warm, "shop", bearer("bot").everyBinding()["grpc"]).send(text("hello"))
	stop()
	bustest.Eventually(t, "the runner is missed", func() bool {
		_, err := e.Runs.Agent(t.Context(), "shop")
		return err != nil
	})

	const card = "GET /a2a/shop/.well-known/agent-card.json"
	for url, cardStatus := range map[string]int{warm: 200, cold: 503} {
		fetch(t, url, card, "", nil, cardStatus)
		fetch(t, url, "GET /a2a/shop/tasks/"+string(done.ID), "", nil, 200, "TASK_STATE_COMPLETED")
		fetch(t, url, "GET /a2a/other/tasks/"+string(done.ID), "", nil, 404)
		fetch(t, url, send, hello, nil, 503, "UNAVAILABLE")
	}
}
