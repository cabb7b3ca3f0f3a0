package unit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"furrow/config"
	"furrow/internal/sys/proc"
)

func TestRules(t *testing.T) {
	failure := fmt.Errorf("init: %w", &proc.ExitError{Code: 3, Stdout: "on stdout", Stderr: "│ \x1b[31mError:\x1b[0m my_bad\n│ luck"})
	again := func(raw bool, patterns ...string) []config.Retry {
		return []config.Retry{{Name: "r", Patterns: patterns, MaxAttempts: 3, Raw: raw}}
	}
	ignore := func(patterns ...string) []config.Ignore { return []config.Ignore{{Name: "i", Patterns: patterns}} }
	for _, c := range []struct {
		rules       config.Errors
		tries, code int
	}{
		{config.Errors{}, 1, 3},
		{config.Errors{Retry: again(false, "^Error: my bad luck exit status 3$")}, 3, 3},
		{config.Errors{Retry: again(false, "my_bad", "on stdout")}, 1, 3},
		{config.Errors{Retry: again(true, "my_bad")}, 3, 3},
		{config.Errors{Retry: again(false, "!luck", "bad")}, 1, 3},
		{config.Errors{Retry: again(false, "bad"), Ignore: ignore("luck")}, 1, 0},
		{config.Errors{Retry: again(false, "bad"), Ignore: ignore("!luck", ".*")}, 3, 3},
	} {
		tries := 0
		outcome, err := withRetries(t.Context(), c.rules, slog.New(slog.DiscardHandler), func() error { tries++; return failure })
		if tries != c.tries || proc.ExitCode(err) != c.code || (outcome.Ignored != nil) != (c.code == 0) || (outcome.Retried == "r") != (tries > 1) {
			t.Errorf("%+v: %d tries, %+v, %v", c.rules, tries, outcome, err)
		}
	}
}

func TestAStoppedRunIsNeitherRetriedNorIgnored(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	rules := config.Errors{Ignore: []config.Ignore{{Patterns: []string{".*"}}}}
	_, err := withRetries(ctx, rules, slog.New(slog.DiscardHandler), func() error { stop(); return ctx.Err() })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
