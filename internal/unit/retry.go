package unit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/unit/approval"
)

// forbidden is furrow's refusal to put state at risk. No errors block retries or ignores one.
type forbidden struct{ error }

func (f forbidden) Unwrap() error { return f.error }

func isRefusal(err error) bool {
	_, refused := errors.AsType[approval.Refusal](err)
	return refused
}

// retryOutcome says which blocks of errors came into play.
type retryOutcome struct {
	Retried string         // the label of the last retry block used
	Ignored *config.Ignore // the block that turned the failure into a success
}

// withRetries calls attempt until it succeeds, its failure is ignored, or no rule allows another try.
func withRetries(ctx context.Context, rules config.Errors, log *slog.Logger, attempt func() error) (retryOutcome, error) {
	var outcome retryOutcome
	for tries := 1; ; tries++ {
		err := attempt()
		if _, final := errors.AsType[forbidden](err); err == nil || ctx.Err() != nil || final || isRefusal(err) {
			return outcome, err
		}
		raw := failureText(err)
		for _, rule := range rules.Ignore {
			if matches(rule.Patterns, normalise(raw)) {
				log.Warn(strings.TrimSuffix(fmt.Sprintf("Ignoring the error, as ignore %q allows: %s", rule.Name, rule.Message), ": "))
				outcome.Ignored = &rule
				return outcome, nil
			}
		}
		rule := retryRule(rules.Retry, raw)
		if rule == nil {
			return outcome, err
		}
		if tries >= rule.MaxAttempts {
			return outcome, fmt.Errorf("%w after %d attempts: %w", errGaveUp, tries, err)
		}
		outcome.Retried = rule.Name
		log.Warn(fmt.Sprintf("Attempt %d of %d failed with a retryable error. Trying again in %ds.", tries, rule.MaxAttempts, rule.SleepSeconds))
		select {
		case <-ctx.Done():
			return outcome, err
		case <-time.After(time.Duration(rule.SleepSeconds) * time.Second):
		}
	}
}

// retriedOutputs reads outputs for a unit, and tries a failed read again as that unit's retry blocks say.
type retriedOutputs struct {
	runner *Runner
	unit   *config.Unit
	source config.Outputs
}

func (o retriedOutputs) Outputs(ctx context.Context, target *config.Unit) (*value.Lazy, error) {
	outputs, failure := o.source.Outputs(ctx, target)
	if failure == nil || o.runner.settings.NoAutoRetry || errors.Is(failure, errGaveUp) {
		return outputs, failure
	}
	rules, _ := o.unit.Errors(ctx) // rules that cannot be evaluated without outputs allow no retry
	first := true
	_, err := withRetries(ctx, config.Errors{Retry: rules.Retry}, o.runner.services.Console.Log, func() error {
		if !first {
			o.runner.outputs.Forget(target.Path)
			outputs, failure = o.source.Outputs(ctx, target)
		}
		first = false
		return failure
	})
	return outputs, err
}

var errGaveUp = errors.New("gave up")

func retryRule(rules []config.Retry, raw string) *config.Retry {
	for _, rule := range rules {
		if rule.Raw && matches(rule.Patterns, raw) || !rule.Raw && matches(rule.Patterns, normalise(raw)) {
			return &rule
		}
	}
	return nil
}

// failureText is a failed program's stderr and exit status, or else furrow's own message.
func failureText(err error) string {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		return fmt.Sprintf("%s\nexit status %d", exit.Stderr, exit.Code)
	}
	return err.Error()
}

var noise = regexp.MustCompile(`[^a-zA-Z0-9./'"():=-]+`)

// normalise removes the colours, frames and line breaks that an engine puts into a message.
func normalise(text string) string {
	return strings.TrimSpace(noise.ReplaceAllString(engine.WithoutColor(text), " "))
}

// matches lets the first matching pattern decide. One that starts with "!" decides against.
func matches(patterns []string, text string) bool {
	for _, pattern := range patterns {
		pattern, veto := strings.CutPrefix(pattern, "!")
		if matched, _ := regexp.MatchString(pattern, text); matched { // config has checked that it compiles
			return !veto
		}
	}
	return false
}
