package config

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// reach is the set of things that a value depends on besides the text of its file. It decides whether another pass or
// another unit may reuse the value.
type reach uint8

const (
	onFiles  reach = 1 << iota // files that an engine or a hook may yet change
	onUnit                     // which file includes this one
	onCaller                   // which unit is being evaluated, even through read_terragrunt_config
	onPass                     // dependency outputs, or something else that differs between passes
)

// A result is a computed value, or the reason why there is none.
type result struct {
	value   cty.Value
	reach   reach
	reads   []string // the files that Terraform's functions read for it, which every unit that reuses it reads too
	err     error
	pending bool // it is being computed, so whoever finds it is in a cycle
}

// A site is an expression as one unit sees it.
type site struct {
	scope      *scope
	expression *expression
}

// value evaluates an expression, or reuses an earlier result where its reach allows.
func (p *pass) value(s *scope, e *expression) (cty.Value, error) {
	here := site{s, e}
	r, ok := p.recall(here)
	if r.pending {
		return cty.NilVal, p.cycle(here)
	}
	if !ok {
		p.results[here] = result{pending: true}
		p.active = append(p.active, here)
		r = p.measure(func() (cty.Value, error) { return p.evaluate(s, e) })
		p.active = p.active[:len(p.active)-1]
		p.remember(here, r)
	}
	p.reach |= r.reach
	for _, path := range r.reads {
		p.noteRead(s.tree, path)
	}
	return r.value, r.err
}

// measure finds the reach of one computation, without adding it to the pass's.
func (p *pass) measure(compute func() (cty.Value, error)) result {
	outer, outerReads := p.reach, p.reads
	p.reach, p.reads = 0, nil
	v, err := compute()
	r := result{value: v, reach: p.reach, reads: sortedSet(p.reads), err: err}
	p.reach, p.reads = outer, outerReads
	return r
}

// recall returns a result that [pass.remember] has kept, if this pass may use it.
func (p *pass) recall(here site) (result, bool) {
	if r, ok := p.results[here]; ok {
		return r, true
	}
	if r, ok := here.scope.results[here.expression]; ok && p.mayReuse(r.reach) {
		return r, true
	}
	if r := here.expression.shared.Load(); r != nil && here.scope.shares && p.mayReuse(r.reach) {
		return *r, true
	}
	return result{}, false
}

// mayReuse reports whether the result of an earlier pass will do. The pass that precedes a run reads files again, since
// a dependency may have written them. A pass that hides volatile values reuses nothing, since earlier ones did not.
func (p *pass) mayReuse(r reach) bool { return !p.hideVolatile && (r&onFiles == 0 || !p.fresh) }

// remember keeps a result for the pass and, as far as its reach allows, for the unit or for all units.
func (p *pass) remember(here site, r result) {
	p.results[here] = r
	switch {
	case r.err != nil || r.reach&onPass != 0:
	case here.scope.shares && r.reach&^onFiles == 0:
		here.expression.shared.Store(&r)
	default:
		if here.scope.results == nil {
			here.scope.results = map[*expression]result{}
		}
		here.scope.results[here.expression] = r
	}
}

func (p *pass) cycle(here site) error {
	var names []string
	for _, step := range append(slices.Clone(p.active[max(slices.Index(p.active, here), 0):]), here) {
		if step.expression.isLocal {
			names = append(names, "local."+step.expression.name)
		} else {
			names = append(names, step.expression.name)
		}
	}
	return errorAt(here.expression.at(), "A value depends on itself", "%s. Remove one of these references.", strings.Join(names, " -> "))
}
