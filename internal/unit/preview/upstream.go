package preview

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/sys/memo"
	"furrow/internal/tf/plan"
)

// Upstream is the outputs that one unit sees: planned ones where there are any, else applied ones. It remembers them.
type Upstream struct {
	From    *config.Unit
	Applied config.Outputs
	Planned map[string]*Result // by Key
	Decoded *Decoded           // may be nil

	mu      sync.Mutex
	seen    map[string]*value.Lazy
	targets map[string]*config.Unit // those of seen
}

// Decoded holds the outputs of plans for all the units that read them, so that each is decoded once.
type Decoded struct {
	byPlan memo.Map[*Result, *value.Lazy]
}

func (d *Decoded) outputs(planned *Result) *value.Lazy {
	if d == nil {
		return planned.Outputs.Lazy(planned.Name)
	}
	outputs, _ := d.byPlan.Do(planned, func() (*value.Lazy, error) { return planned.Outputs.Lazy(planned.Name), nil })
	return outputs
}

// Key names a dependency by its path from the unit that reads it, which is the same in every checkout.
func Key(from, target *config.Unit) string { return files.Relative(from.Dir, target.Path) }

// Outputs implements config.Outputs.
func (u *Upstream) Outputs(ctx context.Context, target *config.Unit) (*value.Lazy, error) {
	key := Key(u.From, target)
	outputs, err := u.read(ctx, target, u.Planned[key])
	if err != nil {
		return nil, err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.seen == nil {
		u.seen, u.targets = map[string]*value.Lazy{}, map[string]*config.Unit{}
	}
	u.seen[key], u.targets[key] = outputs, target
	return outputs, nil
}

// Seen returns the outputs that were read, by Key.
func (u *Upstream) Seen() map[string]*value.Lazy {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(u.seen)
}

func (u *Upstream) read(ctx context.Context, target *config.Unit, planned *Result) (*value.Lazy, error) {
	switch {
	case planned == nil || planned.Reach == AsApplied:
		return u.Applied.Outputs(ctx, target)
	case planned.Reach == Opaque:
		return value.LazyOf(cty.DynamicVal.Mark(value.Awaited{Unit: planned.Name})), nil
	case planned.Reach == Whole:
		return u.Decoded.outputs(planned), nil
	}
	applied, err := u.Applied.Outputs(ctx, target)
	if err != nil {
		return nil, err
	}
	return applied.Replace(slices.Collect(maps.Keys(planned.Outputs)), u.Decoded.outputs(planned)), nil
}

// PlannedUnits names the dependencies whose outputs were read, and are about to change.
func (u *Upstream) PlannedUnits() (names []string) {
	for key := range u.Seen() {
		if planned := u.Planned[key]; planned != nil && planned.Reach != AsApplied {
			names = append(names, planned.Name)
		}
	}
	slices.Sort(names)
	return names
}

// InheritedMocks names the mocks from which the planned outputs that were read may derive.
func (u *Upstream) InheritedMocks() (names []string) {
	for key := range u.Seen() {
		if planned := u.Planned[key]; planned != nil && planned.Reach != AsApplied && !planned.MockPreview {
			names = append(names, planned.Mocked...)
		}
	}
	return names
}

// Awaited lists every unknown output that was read.
func (u *Upstream) Awaited() []value.Awaited {
	var all []cty.Value
	for _, outputs := range u.Seen() {
		if whole, err := outputs.Whole(); err == nil { // whoever reads a damaged output reports it
			all = append(all, whole)
		}
	}
	return value.AwaitedBy(cty.TupleVal(all))
}

// IsAnyApplied reports whether the state has, or may have, a value for one of the awaited outputs.
func (u *Upstream) IsAnyApplied(ctx context.Context, awaited []value.Awaited) bool {
	u.mu.Lock()
	targets := maps.Clone(u.targets)
	u.mu.Unlock()
	for key, target := range targets {
		for _, output := range awaited {
			if planned := u.Planned[key]; planned == nil || planned.Name != output.Unit {
				continue
			}
			applied, err := u.Applied.Outputs(ctx, target)
			if err != nil || slices.ContainsFunc(applied.Names(), func(name string) bool { return output.Output == "" || output.Output == name }) {
				return true
			}
		}
	}
	return false
}

// WithChangesUnknown makes unknown each output that its unit's plan changes. It returns false if none was known.
func WithChangesUnknown(upstream map[string]*Result) (_ map[string]*Result, changed bool) {
	blurred := make(map[string]*Result, len(upstream))
	for key, planned := range upstream {
		result := *planned
		result.Outputs = maps.Clone(planned.Outputs)
		for name, output := range result.Outputs {
			if !output.Changes {
				continue
			}
			if value, err := output.Typed(); err == nil && value.IsKnown() && !value.IsNull() {
				result.Outputs[name], changed = plan.NewOutput(cty.UnknownVal(value.Type()), output.Sensitive), true
			}
		}
		blurred[key] = &result
	}
	return blurred, changed
}
