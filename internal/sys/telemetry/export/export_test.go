package export

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"furrow/internal/sys/proc"
	"furrow/internal/sys/telemetry"
)

const (
	outerTrace = "0af7651916cd43dd8448eb211c80319c"
	outerSpan  = "b7ad6b7169203331"
)

type receiver struct {
	collector.UnimplementedTraceServiceServer
	got chan *collector.ExportTraceServiceRequest
}

func (r receiver) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.got <- request
	return &collector.ExportTraceServiceResponse{}, nil
}

func (r receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	var spans collector.ExportTraceServiceRequest
	if proto.Unmarshal(body, &spans) == nil {
		r.got <- &spans
	}
}

// traced runs a failing unit with one child process, and returns that child's TRACEPARENT and all that was printed.
func traced(t *testing.T, env proc.Env) (traceparent, printed string, err error) {
	var output bytes.Buffer
	ctx, end, err := Start(t.Context(), Run{Command: "plan", Env: env, Console: &output, Log: slog.New(slog.NewTextHandler(&output, nil))})
	if err != nil {
		return "", "", err
	}
	ctx, endUnit := telemetry.Span(ctx, "unit", "unit.dir", "app")
	seen, err := proc.Output(ctx, proc.Command{Path: "/bin/sh", Args: []string{"-c", `printf %s "$TRACEPARENT"`, "s3cr3t"}, Env: env})
	endUnit(errors.New("s3cr3t"))
	end(nil)
	return string(seen), output.String(), err
}

func TestSpansReachACollector(t *testing.T) {
	r := receiver{got: make(chan *collector.ExportTraceServiceRequest, 10)}
	overHTTP := httptest.NewServer(r)
	defer overHTTP.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	overGRPC := grpc.NewServer()
	collector.RegisterTraceServiceServer(overGRPC, r)
	go overGRPC.Serve(listener) //nolint:errcheck // Ends with Stop.
	defer overGRPC.Stop()

	for kind, standard := range map[string]string{"http": "http://127.0.0.1:1", "otlpHttp": overHTTP.URL, "otlpGrpc": "http://" + listener.Addr().String()} {
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", standard)
		traceparent, printed, err := traced(t, proc.Env{
			"TG_TELEMETRY_TRACE_EXPORTER": kind, "TRACEPARENT": "00-" + outerTrace + "-" + outerSpan + "-01",
			"TG_TELEMETRY_TRACE_EXPORTER_HTTP_ENDPOINT": overHTTP.Listener.Addr().String(), "TG_TELEMETRY_TRACE_EXPORTER_INSECURE_ENDPOINT": "true",
		})
		if err != nil || len(r.got) != 1 {
			t.Fatalf("%s: got %d batches, %v and %q", kind, len(r.got), err, printed)
		}
		batch := <-r.got
		spans, parent := batch.ResourceSpans[0].ScopeSpans[0].Spans, outerSpan
		for i, name := range []string{"furrow plan", "unit", "run sh"} {
			span := spans[len(spans)-1-i]
			if span.Name != name || hex.EncodeToString(span.ParentSpanId) != parent || (span.Status.GetMessage() == "failed") != (name == "unit") {
				t.Errorf("%s: got %v, want %s inside %s", kind, span, name, parent)
			}
			parent = hex.EncodeToString(span.SpanId)
		}
		if traceparent != "00-"+outerTrace+"-"+parent+"-01" || strings.Contains(batch.String(), "s3cr3t") {
			t.Errorf("%s: the child saw %q, and the collector %v", kind, traceparent, batch)
		}
	}
}

func TestSettings(t *testing.T) {
	for want, env := range map[string]proc.Env{
		`"Name":"furrow plan"`: {"TERRAGRUNT_TELEMETRY_TRACE_EXPORTER": "console"},
		"a new trace begins":   {"TG_TELEMETRY_TRACE_EXPORTER": "console", "TRACEPARENT": "nonsense"},
		"is not supported":     {"TG_TELEMETRY_METRIC_EXPORTER": "console"},
		"use none, console":    {"TG_TELEMETRY_TRACE_EXPORTER": "zipkin"},
		"as host:port":         {"TG_TELEMETRY_TRACE_EXPORTER": "http"},
		"could not be sent":    {"TG_TELEMETRY_TRACE_EXPORTER": "http", "TG_TELEMETRY_TRACE_EXPORTER_HTTP_ENDPOINT": "127.0.0.1:1"},
	} {
		_, printed, err := traced(t, env)
		if err != nil {
			printed = err.Error()
		}
		if !strings.Contains(printed, want) {
			t.Errorf("%v: got %q, want %q", env, printed, want)
		}
	}
}

func TestOffCostsNothing(t *testing.T) {
	if traceparent, printed, err := traced(t, proc.Env{"TRACEPARENT": "kept"}); traceparent != "kept" || printed != "" || err != nil {
		t.Errorf("got %q, %q and %v", traceparent, printed, err)
	}
	ctx := t.Context()
	if allocations := testing.AllocsPerRun(10, func() {
		_, end := telemetry.Span(ctx, "unit", "unit.dir", "app")
		end(nil)
	}); allocations > 0 {
		t.Errorf("a span allocates %v times", allocations)
	}
}
