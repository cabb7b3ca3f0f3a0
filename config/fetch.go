package config

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// fetchKey marks the context of a read of outputs. A unit evaluated under it is evaluated for `output`.
type fetchKey struct{}

func servesFetch(ctx context.Context) bool { return ctx.Value(fetchKey{}) != nil }

// fetchDependencies reads the outputs of all of a tree's dependencies, used or not, side by side.
func (p *pass) fetchDependencies(t *tree) error {
	document, err := p.merged(t, selecting("dependency"))
	if err != nil || len(document.blocks) == 0 || p.validating {
		return err
	}
	var units []*Unit
	for _, dependency := range document.blocks {
		if setting := unknownSetting(dependency); setting != "" {
			if t != p.root || p.partial {
				continue // its outputs are unknown
			}
			d := &decoder{pass: p}
			d.unknown(dependency, setting)
			return d.err
		}
		found, err := p.target(t, dependency)
		if err != nil {
			return err
		}
		if found != nil && !skipsOutputs(dependency) {
			units = append(units, p.unitsOf(found)...)
		}
	}
	if t == p.root && p.unit != nil {
		if p.unlocked(func() { err = p.unit.checkAcyclic(p.ctx, nil) }); err != nil {
			return err
		}
	}
	if p.outputs != nil {
		p.fetch(units...)
	}
	for _, dependency := range document.blocks {
		r := p.dependency(t.own, dependency.label)
		if p.reach |= r.reach; r.err != nil {
			return r.err
		}
	}
	return nil
}

// fetch reads the outputs of those units that the pass has not read yet.
func (p *pass) fetch(units ...*Unit) {
	var wanted []*Unit
	for _, unit := range units {
		if _, done := p.fetched[unit]; !done && !slices.Contains(wanted, unit) {
			wanted = append(wanted, unit)
		}
	}
	if len(wanted) == 0 {
		return
	}
	results := make([]result, len(wanted))
	p.unlocked(func() {
		var group sync.WaitGroup
		for i, unit := range wanted {
			group.Go(func() { results[i].value, results[i].err = p.readOutputs(unit) })
		}
		group.Wait()
	})
	if p.fetched == nil {
		p.fetched = map[*Unit]result{}
	}
	for i, unit := range wanted {
		p.fetched[unit] = results[i]
	}
}

// readOutputs asks for a unit's outputs. If the pass itself serves such a read, others may
// be waiting for it, so it must not come to wait for them.
func (p *pass) readOutputs(target *Unit) (cty.Value, error) {
	if !servesFetch(p.ctx) {
		return p.outputs.Outputs(context.WithValue(p.ctx, fetchKey{}, true), target)
	}
	done, err := p.loader.waits.begin(p.unit, target)
	if err != nil {
		return cty.NilVal, err
	}
	defer done()
	return p.outputs.Outputs(p.ctx, target)
}

// targetOutputs gives a unit's outputs, or a stack's, nested by the names of its blocks.
// A unit of a stack that has no outputs is left out.
func (p *pass) targetOutputs(dependency *block, found *target) (cty.Value, error) {
	if found.missing != nil {
		return cty.NilVal, found.missing
	}
	if !found.isStack {
		return p.unitOutputs(dependency, found.unit)
	}
	all := cty.EmptyObjectVal
	for _, member := range found.members {
		unit, err := p.dependencyUnit(member.dir)
		if err != nil {
			return cty.NilVal, missingDependency(dependency, fmt.Errorf("%w: generate the stack first", err))
		}
		outputs, err := p.unitOutputs(dependency, unit)
		if err != nil {
			return cty.NilVal, err
		}
		if !isEmpty(outputs) {
			for _, name := range slices.Backward(member.names) {
				outputs = cty.ObjectVal(map[string]cty.Value{name: outputs})
			}
			all = value.MergeDeepMaps(all, outputs)
		}
	}
	return all, nil
}

func (p *pass) unitOutputs(dependency *block, unit *Unit) (cty.Value, error) {
	p.fetch(unit)
	r := p.fetched[unit]
	if r.err == nil {
		if r.value.IsNull() {
			return cty.EmptyObjectVal, nil
		}
		return r.value, nil
	}
	err := fmt.Errorf("%s:%d: reading the outputs of dependency %q: %w", dependency.at.Filename, dependency.at.Start.Line, dependency.label, r.err)
	if p.rendering && p.ctx.Err() == nil {
		p.loader.warnOnce(err.Error())
		return cty.EmptyObjectVal, nil
	}
	return cty.NilVal, p.abort(err)
}
