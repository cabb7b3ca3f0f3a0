package preview

import (
	"bytes"
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/render"
)

// usedMocks names the units whose mock_outputs go into the plan of cfg, and the dependencies among them that have no
// outputs at all. Mocks without which the configuration is the same, as for a dependency that only gives order, do not count.
func (a *attempt) usedMocks(ctx context.Context, cfg *config.Config) (mocked, standIns []string) {
	dirs := cfg.Mocked
	if len(dirs) > 0 {
		if bare, err := a.task.Job.Unit.Resolve(ctx, a.upstream, config.NoMocks); err == nil && isSame(bare, cfg) {
			dirs = nil
		}
	}
	seen := a.upstream.Seen()
	for _, key := range slices.Sorted(maps.Keys(seen)) {
		if seen[key].RawEquals(cty.EmptyObjectVal) && slices.Contains(dirs, filepath.Dir(filepath.Join(cfg.Dir, key))) {
			standIns = append(standIns, path.Dir(key))
		}
	}
	return a.mockedUnits(dirs), standIns
}

// isSame looks at the inputs apart, since JSON does not show what is unknown.
func isSame(a, b *config.Config) bool {
	first, firstErr := a.JSON(config.JSONOptions{})
	second, secondErr := b.JSON(config.JSONOptions{})
	return firstErr == nil && secondErr == nil && bytes.Equal(first, second) && maps.EqualFunc(a.Inputs, b.Inputs, cty.Value.RawEquals)
}

func (a *attempt) mockedUnits(dirs []string) []string {
	names := a.upstream.inheritedMocks()
	for _, dir := range dirs {
		names = append(names, files.Relative(a.Dir, dir))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// mocksWouldHelp reports whether a dependency for which something waits has mock_outputs that a plan may use. No mock
// stands in for an output that is applied: the preview would destroy what was made from the real one.
func (a *attempt) mocksWouldHelp(ctx context.Context, deferred []render.Deferred) bool {
	var awaited []value.Awaited
	for _, d := range deferred {
		awaited = append(awaited, d.Awaited...)
	}
	if len(awaited) == 0 || a.task.Job.Mocks == config.MocksForUnknown || a.upstream.isAnyApplied(ctx, awaited) {
		return false
	}
	cfg, err := a.task.Job.Unit.Resolve(ctx, a.upstream, config.MocksForUnknown)
	return err == nil && slices.ContainsFunc(awaited, func(output value.Awaited) bool {
		return slices.Contains(a.mockedUnits(cfg.Mocked), output.Unit)
	})
}
