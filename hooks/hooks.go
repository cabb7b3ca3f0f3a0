// Package hooks is what runs around the engine. PreRender is the built-in hook, which renders templates with the
// programs and patches that they ask for. User runs a unit's own before, after and error hooks.
package hooks

import "log/slog"

// RenderedVariable is set in the environment of the hooks and programs that this package starts. It lists, one to a
// line, the folders whose rendering the caller sees to, so that a `furrow expand` started in one has nothing to do.
const RenderedVariable = "FURROW_RENDERED"

func orDiscard(log *slog.Logger) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return log
}
