package relay

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"path"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

// This file speaks gRPC without knowing the messages. Each is read as an empty message, which keeps all of its bytes as
// unknown fields and writes them back as they came.

func wrap(content []byte) *emptypb.Empty {
	message := &emptypb.Empty{}
	message.ProtoReflect().SetUnknown(content)
	return message
}

func unwrap(message *emptypb.Empty) []byte { return message.ProtoReflect().GetUnknown() }

// serveProvider answers the engine's calls on one provider's socket, for as long as this process lives.
func serveProvider(p *provider, listener net.Listener, engine *connections) {
	_ = grpc.NewServer(
		grpc.UnknownServiceHandler(handleCall), grpc.StatsHandler(connectionHandler{p, engine}),
		grpc.MaxRecvMsgSize(math.MaxInt32), grpc.MaxSendMsgSize(math.MaxInt32),
	).Serve(listener)
}

// connectionHandler gives each connection an instance. The engine connects anew wherever it would start a process.
type connectionHandler struct {
	provider *provider
	engine   *connections
}

type instanceKey struct{}

func instanceOf(ctx context.Context) *instance { return ctx.Value(instanceKey{}).(*instance) }

func (h connectionHandler) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return context.WithValue(ctx, instanceKey{}, &instance{provider: h.provider})
}

func (h connectionHandler) HandleConn(_ context.Context, event stats.ConnStats) {
	switch event.(type) {
	case *stats.ConnBegin:
		h.engine.add(1)
	case *stats.ConnEnd:
		h.engine.add(-1)
	}
}

func (connectionHandler) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }
func (connectionHandler) HandleRPC(context.Context, stats.RPCStats)                       {}

func handleCall(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	i, name := instanceOf(stream.Context()), path.Base(method)
	if strings.HasPrefix(method, "/plugin.GRPC") && name != "Shutdown" {
		// These are go-plugin's streams for logs and side channels. They stay open because gRPC would close a connection
		// with no call after half an hour, and its next call would reach a new instance that is not configured.
		<-stream.Context().Done()
		return nil
	}
	request := &emptypb.Empty{}
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	switch schemas := i.provider.schemas; {
	case name == "GetSchema", name == "GetProviderSchema":
		return stream.SendMsg(wrap(schemas.Provider))
	case name == "GetResourceIdentitySchemas" && schemas.HasIdentities:
		return stream.SendMsg(wrap(schemas.Identities))
	case name == "GetResourceIdentitySchemas":
		return status.Error(codes.Unimplemented, "the provider has no identity schemas")
	case (name == "Stop" || name == "StopProvider" || name == "Shutdown") && !i.hasProcess():
		return stream.SendMsg(wrap(nil))
	}
	process, release, err := i.processFor(stream.Context(), method, unwrap(request))
	if err != nil {
		return err
	}
	defer release()
	if isValidation(name) {
		verdict, err := process.validate(stream.Context(), validation{method, string(unwrap(request))})
		if err != nil {
			return err
		}
		return stream.SendMsg(wrap(verdict))
	}
	return forward(stream, process.conn, method, request)
}

// forward passes a call of any kind on, whose first request has been read.
func forward(engine grpc.ServerStream, conn *grpc.ClientConn, method string, first *emptypb.Empty) error {
	headers, _ := metadata.FromIncomingContext(engine.Context())
	ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(engine.Context(), headers))
	defer cancel()
	provider, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		for request := first; provider.SendMsg(request) == nil; { // RecvMsg below reports a failure
			if request = (&emptypb.Empty{}); engine.RecvMsg(request) != nil {
				_ = provider.CloseSend()
				return
			}
		}
	}()
	for {
		response := &emptypb.Empty{}
		if err := provider.RecvMsg(response); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := engine.SendMsg(response); err != nil {
			return err
		}
	}
}
