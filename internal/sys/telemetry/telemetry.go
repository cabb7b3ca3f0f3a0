// Package telemetry marks spans of work for OpenTelemetry. The current span travels in a context;
// where there is none, because tracing is off, nothing here does any work. Package export turns it on.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

// End ends a span with the outcome of its work. Only the fact of a failure is recorded: an error's
// text can quote a program's output, and so a secret.
type End func(err error)

// Span starts a span inside that of ctx. Attributes come in pairs of name and value, and must hold
// no secret: no input, no environment, and no argument beyond the name of a command.
func Span(ctx context.Context, name string, attributes ...string) (context.Context, End) {
	parent := trace.SpanFromContext(ctx)
	if !parent.IsRecording() {
		return ctx, func(error) {}
	}
	return Begin(ctx, parent.TracerProvider(), name, attributes...)
}

// Begin is Span for the first span of a process.
func Begin(ctx context.Context, provider trace.TracerProvider, name string, attributes ...string) (context.Context, End) {
	ctx, span := provider.Tracer("furrow").Start(ctx, name)
	for i := 0; i+1 < len(attributes); i += 2 {
		span.SetAttributes(attribute.String(attributes[i], attributes[i+1]))
	}
	return ctx, func(err error) {
		if errors.Is(err, context.Canceled) {
			span.SetStatus(codes.Error, "interrupted")
		} else if err != nil {
			span.SetStatus(codes.Error, "failed")
		}
		span.End()
	}
}

// Propagate returns env with TRACEPARENT naming the span of ctx, so that a program's spans join the trace.
func Propagate(ctx context.Context, env map[string]string) map[string]string {
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return env
	}
	id := span.SpanContext()
	joined := map[string]string{}
	maps.Copy(joined, env)
	joined["TRACEPARENT"] = fmt.Sprintf("00-%s-%s-%s", id.TraceID(), id.SpanID(), id.TraceFlags())
	return joined
}
