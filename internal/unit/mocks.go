package unit

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/unit/preview"
	"furrow/render"
)

// A mockSource tells what the mock_outputs of a unit's dependencies do to its plan.
type mockSource struct {
	job      Job
	upstream *preview.Upstream
	startDir string // from which units are named
}

// used names the units whose mock_outputs go into the plan of cfg. Mocks without which the configuration is the same, as
// for a dependency that only gives order, do not count.
func (m *mockSource) used(ctx context.Context, cfg *config.Config) []string {
	if len(cfg.Mocked) > 0 && isSameUnder(ctx, m.job.Unit, m.upstream, config.NoMocks, cfg) {
		return m.names(nil)
	}
	return m.names(cfg.Mocked)
}

// names adds to the units in dirs those from whose mocks the planned outputs may derive.
func (m *mockSource) names(dirs []string) []string {
	names := m.upstream.InheritedMocks()
	for _, dir := range dirs {
		names = append(names, files.Relative(m.startDir, dir))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// wouldHelp reports whether a dependency for which something waits has mock_outputs that a plan may use. No mock stands
// in for an output that is applied: the preview would destroy what was made from the real one.
func (m *mockSource) wouldHelp(ctx context.Context, deferred []render.Deferred) bool {
	var awaited []value.Awaited
	for _, d := range deferred {
		awaited = append(awaited, d.Awaited...)
	}
	if m == nil || len(awaited) == 0 || m.job.Mocks == config.MocksForUnknown || m.upstream.IsAnyApplied(ctx, awaited) {
		return false
	}
	cfg, err := m.job.Unit.Resolve(ctx, m.upstream, config.MocksForUnknown)
	return err == nil && slices.ContainsFunc(awaited, func(output value.Awaited) bool { return slices.Contains(m.names(cfg.Mocked), output.Unit) })
}

// isSameUnder reports whether a unit evaluates to cfg under another policy for mocks too.
func isSameUnder(ctx context.Context, u *config.Unit, outputs config.Outputs, policy config.MockPolicy, cfg *config.Config) bool {
	other, err := u.Resolve(ctx, outputs, policy)
	if err != nil {
		return false
	}
	if slices.Equal(other.Mocked, cfg.Mocked) {
		return true
	}
	first, firstErr := cfg.JSON(config.JSONOptions{})
	second, secondErr := other.JSON(config.JSONOptions{})
	// The inputs are compared apart, since JSON does not show what is unknown.
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second) && maps.EqualFunc(cfg.Inputs, other.Inputs, cty.Value.RawEquals)
}

// checkMocks refuses an apply that would write into the state the mock_outputs of a dependency without outputs, unless
// they are expressly allowed for apply.
func (p *Prepared) checkMocks(ctx context.Context) error {
	if len(p.config.Mocked) == 0 || isSameUnder(ctx, p.job.Unit, p.runner.outputsFor(p.job), config.MocksForApply, p.config) {
		return nil
	}
	var names []string
	for _, dir := range p.config.Mocked {
		names = append(names, files.Relative(p.config.Dir, dir))
	}
	return forbidden{fmt.Errorf("nothing was applied, because %s has no outputs and its mock_outputs would reach the state: apply it first, "+
		`or, if the mocks are meant to be applied, add "apply" to mock_outputs_allowed_terraform_commands`, strings.Join(names, " or "))}
}
