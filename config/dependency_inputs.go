package config

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// dependencyInputs gives Terragrunt 0.67's dependency.<label>.inputs. It is null unless the block names a unit.
func (p *pass) dependencyInputs(s *scope, label string) (cty.Value, error) {
	p.reach |= onPass
	b, err := p.dependencyBlock(s, label)
	if err != nil {
		return cty.NilVal, err
	}
	if p.validating {
		return p.await(""), nil
	}
	found, err := p.target(s.tree, b)
	switch {
	case err != nil:
		return cty.NilVal, err
	case found != nil && found.missing != nil:
		return cty.NilVal, found.missing
	case found == nil || found.unit == nil:
		return cty.NullVal(anyKind), nil
	}
	r := p.inputsOf(found.unit)
	if r.pending {
		return cty.NilVal, errorAt(b.at, "Dependency cycle", "The inputs of %s depend on themselves. Remove one of the references.", found.dir)
	}
	if r.err != nil {
		return cty.NilVal, fmt.Errorf("%s:%d: reading the inputs of dependency %q: %w", b.at.Filename, b.at.Start.Line, label, r.err)
	}
	p.awaiting = p.awaiting || !r.value.IsWhollyKnown()
	return r.value, nil
}

// inputsOf evaluates another unit's inputs with the outputs that the pass has. The passes
// that this starts share their results, so each unit is evaluated once.
func (p *pass) inputsOf(unit *Unit) result {
	if r, ok := p.inputs[unit]; ok {
		return r
	}
	if p.inputs == nil {
		p.inputs = map[*Unit]result{}
	}
	p.inputs[unit] = result{pending: true}
	q := question{outputs: p.outputs, policy: p.policy, wholeFile: true, fresh: p.fresh, inputs: p.inputs}
	var r result
	p.unlocked(func() {
		r.value, r.err = ask(p.ctx, unit, q, func(inner *pass) (cty.Value, error) {
			document, err := inner.merged(inner.root, selecting("inputs"))
			p.mocked = append(p.mocked, inner.mocked...)
			return value.Loose(document.get("inputs")), err
		})
	})
	p.inputs[unit] = r
	return r
}
