// Package export sends traces where the TG_TELEMETRY_ variables say.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/exporters/stdout/stdouttrace"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"furrow/internal/sys/proc"
	"furrow/internal/sys/telemetry"
)

// flushTimeout is the longest that an unreachable collector can delay furrow's exit.
const flushTimeout = 5 * time.Second

// Run describes the invocation to trace.
type Run struct {
	Command, Version string // Command is a name such as "hcl format", without furrow's own or any argument.
	Env              proc.Env
	Console          io.Writer // For the console exporter.
	Log              *slog.Logger
}

func (r Run) setting(name string) string {
	return cmp.Or(r.Env["TG_TELEMETRY_"+name], r.Env["TERRAGRUNT_TELEMETRY_"+name])
}

// Start begins the span of the whole run, if a trace exporter is set. Ending it sends what remains.
// A collector that cannot be reached is a warning, never a failure.
func Start(ctx context.Context, run Run) (context.Context, telemetry.End, error) {
	for _, name := range []string{"METRIC_EXPORTER", "LOGS_EXPORTER"} {
		if kind := run.setting(name); kind != "" && kind != "none" {
			run.Log.Warn("TG_TELEMETRY_" + name + " is not supported: furrow exports traces, and no metrics or logs")
		}
	}
	kind := run.setting("TRACE_EXPORTER")
	if kind == "" || kind == "none" {
		return ctx, func(error) {}, nil
	}
	exporter, err := run.exporter(ctx, kind)
	if err != nil {
		return ctx, nil, err
	}
	if parent := run.Env["TRACEPARENT"]; parent != "" {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent, "tracestate": run.Env["TRACESTATE"]})
		if !trace.SpanContextFromContext(ctx).IsValid() {
			run.Log.Warn("TRACEPARENT is not of the form 00-<trace id>-<span id>-<flags>, so a new trace begins")
		}
	}
	// The user's OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES win. Without a schema, merging cannot fail.
	service, _ := resource.Merge(
		resource.NewSchemaless(attribute.String("service.name", "furrow"), attribute.String("service.version", run.Version)),
		resource.Environment(),
	)
	watched := &watchedExporter{SpanExporter: exporter, log: run.Log}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(watched, sdk.WithMaxQueueSize(1<<16)), sdk.WithResource(service))
	ctx, end := telemetry.Begin(ctx, provider, "furrow "+run.Command)
	return ctx, func(err error) {
		end(err)
		flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		watched.report(provider.Shutdown(flush))
	}, nil
}

// exporter leaves the standard OTEL_EXPORTER_OTLP_ variables to the exporters themselves.
func (r Run) exporter(ctx context.Context, kind string) (sdk.SpanExporter, error) {
	insecure, err := strconv.ParseBool(cmp.Or(r.setting("TRACE_EXPORTER_INSECURE_ENDPOINT"), "false"))
	if err != nil {
		return nil, errors.New("TG_TELEMETRY_TRACE_EXPORTER_INSECURE_ENDPOINT must be true or false")
	}
	var overHTTP []otlptracehttp.Option
	var overGRPC []otlptracegrpc.Option
	if insecure {
		overHTTP, overGRPC = append(overHTTP, otlptracehttp.WithInsecure()), append(overGRPC, otlptracegrpc.WithInsecure())
	}
	switch kind {
	case "console":
		return stdouttrace.New(stdouttrace.WithWriter(r.Console))
	case "otlpGrpc":
		return otlptracegrpc.New(ctx, overGRPC...)
	case "otlpHttp":
		return otlptracehttp.New(ctx, overHTTP...)
	case "http":
		endpoint := r.setting("TRACE_EXPORTER_HTTP_ENDPOINT")
		if endpoint == "" || strings.Contains(endpoint, "/") {
			return nil, errors.New("the http trace exporter needs TG_TELEMETRY_TRACE_EXPORTER_HTTP_ENDPOINT, as host:port")
		}
		return otlptracehttp.New(ctx, append(overHTTP, otlptracehttp.WithEndpoint(endpoint))...)
	}
	return nil, fmt.Errorf("TG_TELEMETRY_TRACE_EXPORTER is %q; use none, console, otlpHttp, otlpGrpc or http", kind)
}

// watchedExporter warns once of spans that were lost. The SDK would tell only its global handler.
type watchedExporter struct {
	sdk.SpanExporter
	log  *slog.Logger
	once sync.Once
}

func (w *watchedExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	w.report(w.SpanExporter.ExportSpans(ctx, spans))
	return nil
}

func (w *watchedExporter) report(err error) {
	if err != nil {
		w.once.Do(func() { w.log.Warn(fmt.Sprintf("Traces could not be sent: %v", err)) })
	}
}
