package config

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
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
	for _, dependency := range document.dependencies() {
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
	if p.outputs != nil && !p.loader.invocation.NoOutputs {
		p.fetch(units...)
	}
	for _, dependency := range document.blocks {
		r := p.dependency(t.own, dependency.label, nil)
		if p.reach |= r.reach; r.err != nil {
			return r.err
		}
	}
	return nil
}

// A fetchResult is a unit's outputs, or the reason why they cannot be read.
type fetchResult struct {
	outputs *value.Lazy
	err     error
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
	results := make([]fetchResult, len(wanted))
	p.unlocked(func() {
		var group sync.WaitGroup
		for i, unit := range wanted {
			group.Go(func() { results[i].outputs, results[i].err = p.readOutputs(unit) })
		}
		group.Wait()
	})
	if p.fetched == nil {
		p.fetched = map[*Unit]fetchResult{}
	}
	for i, unit := range wanted {
		p.fetched[unit] = results[i]
	}
}

// readOutputs asks for a unit's outputs. If this pass runs because a dependent is reading outputs, the wait is recorded,
// so that a cycle of such reads is an error and not a deadlock.
func (p *pass) readOutputs(target *Unit) (*value.Lazy, error) {
	if !servesFetch(p.ctx) {
		return p.outputs.Outputs(context.WithValue(p.ctx, fetchKey{}, true), target)
	}
	done, err := p.loader.waits.begin(p.unit, target)
	if err != nil {
		return nil, err
	}
	defer done()
	return p.outputs.Outputs(p.ctx, target)
}

// targetOutputs gives a unit's outputs, or a stack's, nested by the names of its blocks.
// A unit of a stack that has no outputs is left out. An output that is neither used nor mocked is null.
func (p *pass) targetOutputs(dependency *block, found *target, used *usage) (cty.Value, error) {
	if found.missing != nil {
		return cty.NilVal, found.missing
	}
	if !found.isStack {
		return p.unitOutputs(dependency, found.unit, wantedOutputs(used, dependency.get("mock_outputs"), nil))
	}
	all := cty.EmptyObjectVal
	for _, member := range found.members {
		unit, err := p.dependencyUnit(member.dir)
		if err != nil {
			return cty.NilVal, missingDependency(dependency, fmt.Errorf("%w: generate the stack first", err))
		}
		outputs, err := p.unitOutputs(dependency, unit, wantedOutputs(used, dependency.get("mock_outputs"), member.names))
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

// wantedOutputs tells which outputs to decode, of the unit that path leads to in a stack: those that are used, and those
// that have mocks, since it must be known whether a mock stands in. used may be nil.
func wantedOutputs(used *usage, mocks cty.Value, path []string) func(name string) bool {
	for _, name := range path {
		used, mocks = used.of(name), value.Entries(mocks)[name]
	}
	mocked := value.Entries(mocks)
	return func(name string) bool {
		_, hasMock := mocked[name]
		return hasMock || used.of(name) != nil
	}
}

func (p *pass) unitOutputs(dependency *block, unit *Unit, wanted func(name string) bool) (outputs cty.Value, err error) {
	p.fetch(unit)
	if err = p.fetched[unit].err; err == nil {
		outputs, err = p.fetched[unit].outputs.Part(wanted)
	}
	if err == nil {
		if outputs.IsNull() {
			return cty.EmptyObjectVal, nil
		}
		if outputs.ContainsMarked() {
			p.loader.secrets.add(outputs)
		}
		return outputs, nil
	}
	err = fmt.Errorf("%s:%d: reading the outputs of dependency %q: %w", dependency.at.Filename, dependency.at.Start.Line, dependency.label, err)
	if p.rendering && p.ctx.Err() == nil {
		p.loader.warnOnce(err.Error())
		return cty.EmptyObjectVal, nil
	}
	return cty.NilVal, p.abort(err)
}

// checkAcyclic follows dependency blocks from u, visiting each unit once in an invocation.
// It passes over a unit that cannot be evaluated, which fails when its outputs are read. Render
// forgives a failed read, so there it reports such a unit itself, as Terragrunt does.
func (u *Unit) checkAcyclic(ctx context.Context, path []*Unit) error {
	if u.acyclic.Load() {
		return nil
	}
	if i := slices.Index(path, u); i >= 0 {
		return dependencyCycle(append(slices.Clone(path[i:]), u))
	}
	strict := len(path) > 0 && isRender(u.loader.invocation.Command)
	dependencies, err := ask(ctx, u, question{}, func(p *pass) (units []*Unit, _ error) {
		targets, _, err := p.targets()
		for _, found := range targets {
			if units = append(units, p.unitsOf(found)...); strict {
				err = also(err, found.missing)
			}
		}
		if strict {
			err = also(err, p.allLocals(p.root))
		}
		return units, err
	})
	if strict && err != nil && !errors.Is(err, ErrNeedsOutputs) {
		return err
	}
	path = append(path, u)
	for _, next := range dependencies {
		if err := next.checkAcyclic(ctx, path); err != nil {
			return err
		}
	}
	u.acyclic.Store(true)
	return nil
}

func dependencyCycle(units []*Unit) error {
	names := make([]string, len(units))
	for i, unit := range units {
		names[i] = files.Relative(filepath.Dir(units[0].Dir), unit.Dir)
	}
	return fmt.Errorf("%s: dependency cycle: %s; remove one of these dependency blocks", units[0].Path, strings.Join(names, " -> "))
}

// A waitGraph records which unit is waiting for the outputs of which. It catches the cycles that lead through
// read_terragrunt_config, which checkAcyclic cannot see, even if several goroutines enter a cycle at different units.
type waitGraph struct {
	mu      sync.Mutex
	targets map[*Unit][]*Unit
}

// begin records that waiter needs the outputs of target, unless that closes a cycle.
func (g *waitGraph) begin(waiter, target *Unit) (done func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if back := g.path(target, waiter, map[*Unit]bool{}); back != nil {
		back = append(back, waiter)
		slices.Reverse(back)
		return nil, dependencyCycle(back)
	}
	if g.targets == nil {
		g.targets = map[*Unit][]*Unit{}
	}
	g.targets[waiter] = append(g.targets[waiter], target)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		i := slices.Index(g.targets[waiter], target)
		g.targets[waiter] = slices.Delete(g.targets[waiter], i, i+1)
	}, nil
}

// path lists the units through which from waits for to, last first, or is nil.
func (g *waitGraph) path(from, to *Unit, seen map[*Unit]bool) []*Unit {
	if from == to {
		return []*Unit{to}
	}
	if seen[from] {
		return nil
	}
	seen[from] = true
	for _, next := range g.targets[from] {
		if rest := g.path(next, to, seen); rest != nil {
			return append(rest, from)
		}
	}
	return nil
}
