package a2aedge

import (
	"cmp"
	"context"
	"net/http"

	legacypb "github.com/a2aproject/a2a-go/a2apb"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	legacygrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip" // A message is bounded once it is unpacked, too.
	"google.golang.org/grpc/status"

	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/pkg/refusal"
)

// registerGRPC serves gRPC as routes of the HTTP server, so that it shares the
// port, the guard and the drain. Each version is a service of its own.
func (s *server) registerGRPC(mux edge.Mux, h a2asrv.RequestHandler) {
	for version, register := range map[a2a.ProtocolVersion]func(*grpc.Server){
		a2a.Version:   a2agrpc.NewHandler(h).RegisterWith,
		a2av0.Version: legacygrpc.NewHandler(h).RegisterWith,
	} {
		g := grpc.NewServer(grpc.MaxRecvMsgSize(edge.MaxBody), grpc.UnaryInterceptor(s.unary), grpc.StreamInterceptor(s.streaming))
		register(g)
		for service := range g.GetServiceInfo() {
			mux.Handle("POST /"+service+"/{method}", s.serveGRPC(g, version))
		}
	}
}

// serveGRPC finds the caller, and only then reads the body. Every call has one
// message, which gRPC would otherwise buffer without a limit.
func (s *server) serveGRPC(g *grpc.Server, version a2a.ProtocolVersion) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{request: r}
		var err error
		if x.actor, x.expires, err = s.caller(r); err == nil {
			x.body, err = edge.ReadBody(w, r)
		}
		if err != nil {
			x.body = emptyMessage // So that the call reaches an interceptor, to be refused in gRPC's terms.
			x.refused.Store(s.edge.Refusal(r.Context(), err))
		}
		r = s.forward(x, r)
		r.Header.Set(a2a.SvcParamVersion, string(cmp.Or(versionNamed(r), version)))
		g.ServeHTTP(&response{ResponseWriter: w, refused: &x.refused, begun: true}, r)
	})
}

// emptyMessage is gRPC's frame of a message with no fields.
var emptyMessage = make([]byte, 5)

func (s *server) unary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (resp any, err error) {
	defer s.conclude(ctx, &err)
	if err := s.admitCall(ctx, req); err != nil {
		return nil, err
	}
	return next(ctx, req)
}

func (s *server) streaming(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
	defer s.conclude(stream.Context(), &err)
	return next(service, callStream{stream, s})
}

// A callStream is a stream whose one request is admitted as it is read.
type callStream struct {
	grpc.ServerStream
	server *server
}

func (c callStream) RecvMsg(req any) error {
	if err := c.ServerStream.RecvMsg(req); err != nil {
		return err
	}
	return c.server.admitCall(c.Context(), req)
}

// SendMsg marks the update that ends a stream of 0.3, which the SDK does only in JSON.
func (c callStream) SendMsg(m any) error {
	if event, ok := m.(*legacypb.StreamResponse); ok && event.GetStatusUpdate() != nil {
		update := event.GetStatusUpdate()
		state := update.GetStatus().GetState()
		update.Final = state != legacypb.TaskState_TASK_STATE_SUBMITTED && state != legacypb.TaskState_TASK_STATE_WORKING
	}
	return c.ServerStream.SendMsg(m)
}

// admitCall finds the agent that a request names as its tenant, or else the
// default agent.
func (s *server) admitCall(ctx context.Context, req any) error {
	x := exchangeOf(ctx)
	if refused := x.refused.Load(); refused != nil {
		return refused
	}
	var name string
	if r, ok := req.(interface{ GetTenant() string }); ok {
		name = r.GetTenant()
	}
	err := s.address(ctx, x, name)
	if err == nil {
		err = mayCall(x.actor, x.agent)
	}
	if name == "" && (refusal.Is(err, refusal.Invalid) || refusal.Is(err, refusal.NotFound)) {
		err = invalid("no A2A agent is the default: name one as the request's tenant")
	}
	if err != nil {
		x.refused.Store(s.edge.Refusal(ctx, err))
	}
	return err
}

// conclude gives a refusal its status. It also stops a panic, which on gRPC's
// own goroutine would end the process.
func (s *server) conclude(ctx context.Context, err *error) {
	if p := recover(); p != nil {
		s.edge.Logger.ErrorContext(ctx, "gRPC call panicked", "panic", p)
		*err = status.Error(codes.Internal, "the server failed; its log has the cause")
	} else if refused := exchangeOf(ctx).refused.Load(); refused != nil {
		*err = grpcError(refused)
	}
}
