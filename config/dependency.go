package config

import (
	"cmp"
	"fmt"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

type dependencyKey struct {
	scope *scope
	label string
	used  *usage
}

// dependencyVariable builds the used part of the variable "dependency". Every file of a unit sees the merged blocks. An
// included file that is not merged also sees its own blocks.
func (p *pass) dependencyVariable(s *scope, used *usage) (cty.Value, error) {
	if s.tree.outline {
		return cty.NilVal, p.abort(errOutline)
	}
	p.reach |= onUnit
	labels := used.names
	if used.whole {
		document, err := p.merged(s.tree, selection{names: []string{"dependency"}, attrs: []string{}})
		if err != nil {
			return cty.NilVal, err
		}
		labels = nil
		for _, b := range document.blocks {
			labels = append(labels, b.label)
		}
	}
	object := make(map[string]cty.Value, len(labels))
	for _, label := range labels {
		v, err := p.usedDependency(s, label, cmp.Or(used.parts[label], used), used.of(label))
		if err != nil {
			return cty.NilVal, err
		}
		if !v.IsNull() {
			object[label] = v
		}
	}
	return cty.ObjectVal(object), nil
}

// usedDependency gives dependency.<label> as an expression sees it. Under Terragrunt 0.67
// that has inputs, and a file that is read also sees the blocks of the unit that reads it. used is what the expression spells
// out, and read is all that it may read.
func (p *pass) usedDependency(s *scope, label string, used, read *usage) (cty.Value, error) {
	legacy, named := p.loader.invocation.Legacy, used.parts["inputs"]
	if named != nil && !legacy {
		return cty.NilVal, errorAt(named.at, "The inputs of a dependency cannot be read",
			"Only Terragrunt 0.67 allows that. Pass --compat 0.67, or use an output of %q.", label)
	}
	r := p.dependency(s, label, read)
	if p.reach |= r.reach; r.err != nil || !legacy {
		return r.value, r.err
	}
	switch {
	case r.value.IsNull() && s.tree != p.root && p.unit != nil:
		p.reach |= onCaller
		if p.root.outline {
			return cty.NilVal, p.abort(errOutline)
		}
		return p.usedDependency(p.root.own, label, used, read)
	case r.value.IsNull() || used.of("inputs") == nil || !r.value.Type().HasAttribute("inputs"):
		return r.value, nil
	}
	inputs, err := p.dependencyInputs(s, label)
	switch {
	case err == nil:
		return value.MergeShallow(r.value, cty.ObjectVal(map[string]cty.Value{"inputs": inputs})), nil
	case named == nil:
		return r.value, nil // most likely the expression only picks outputs, by a computed label
	}
	return cty.NilVal, err
}

// dependencyBlock returns the block of that label that a file sees, or nil.
func (p *pass) dependencyBlock(s *scope, label string) (*block, error) {
	want := selection{names: []string{"dependency"}, label: &label}
	document, err := p.merged(s.tree, want)
	if err == nil && len(document.blocks) == 0 && s.isParent {
		document, err = p.document(s, want)
	}
	if err != nil {
		return nil, err
	}
	return document.one("dependency"), nil
}

// dependency gives dependency.<label>, or null if there is no such block. It has the values only of the outputs that
// are used. used may be nil.
func (p *pass) dependency(s *scope, label string, used *usage) result {
	key := dependencyKey{s, label, used}
	if r, ok := p.dependencies[key]; ok {
		return r
	}
	if used != nil {
		if r := p.dependency(s, label, nil); r.err != nil { // so a mistake is reported once, however many expressions meet it
			return r
		}
	}
	r := p.measure(func() (cty.Value, error) {
		b, err := p.dependencyBlock(s, label)
		if b == nil {
			return cty.NullVal(anyKind), err
		}
		expanded := b.expanded != nil
		v := byKey(b, func(b *block) cty.Value {
			used := used
			if expanded {
				used = used.of(b.key)
			}
			outputs, outputsErr := p.outputsOf(s.tree, b, used.of("outputs"))
			object := map[string]cty.Value{}
			if err = also(err, outputsErr); outputs.Type() != cty.NilType {
				object["outputs"] = outputs
			}
			if b.flagIfKnown("enabled", true) {
				object["inputs"] = cty.NullVal(anyKind) // as in Terragrunt 1.0, for whatever takes the object whole
			}
			return cty.ObjectVal(object)
		})
		return v, err
	})
	if p.dependencies == nil {
		p.dependencies = map[dependencyKey]result{}
	}
	p.dependencies[key] = r
	return r
}

// outputsByLabel returns the outputs of some dependency blocks and of their instances, for [pass.shown].
func (p *pass) outputsByLabel(s *scope, dependencies []*block, used *usage) (map[string]cty.Value, error) {
	outputs := map[string]cty.Value{}
	note := func(label string, v cty.Value) {
		if v.Type().HasAttribute("outputs") {
			outputs[label] = v.GetAttr("outputs")
		}
	}
	for _, dependency := range dependencies {
		r := p.dependency(s, dependency.label, used.of(dependency.label))
		if p.reach |= r.reach; r.err != nil {
			return nil, r.err
		}
		if dependency.expanded == nil {
			note(dependency.label, r.value)
		}
		for _, instance := range dependency.blocks {
			if r.value.Type().HasAttribute(instance.key) {
				note(instance.label, r.value.GetAttr(instance.key))
			}
		}
	}
	return outputs, nil
}

// outputsOf returns a dependency's outputs, or the mocks or unknown value that replace them. It returns cty.NilVal if there
// are none of these.
func (p *pass) outputsOf(t *tree, dependency *block, used *usage) (cty.Value, error) {
	if p.validating {
		return p.await(""), nil
	}
	if setting := unknownSetting(dependency); setting != "" {
		if !p.awaiting {
			return cty.NilVal, idleUnknown(setting, dependency.fields[setting].at)
		}
		return value.UnknownFrom(dependency.get(setting)), nil
	}
	found, err := p.target(t, dependency)
	switch {
	case err != nil:
		return cty.NilVal, err
	case found == nil:
		return dependency.fields["mock_outputs"].value, nil
	case skipsOutputs(dependency):
		return p.skippedOutputs(dependency, found), nil
	case p.outputs == nil:
		return p.await(found.dir), nil
	case p.loader.invocation.NoOutputs:
		if mocks := p.skippedOutputs(dependency, found); mocks.Type() != cty.NilType {
			return mocks, nil
		}
		return p.await(found.dir), nil
	}
	return p.fetchedOutputs(dependency, found, used)
}

// fetchedOutputs reads a dependency's outputs, and applies the pass's mock policy to them.
func (p *pass) fetchedOutputs(dependency *block, found *target, used *usage) (cty.Value, error) {
	p.reach |= onPass
	actual, err := p.targetOutputs(dependency, found, used)
	if err != nil {
		return cty.NilVal, err
	}
	if !actual.IsWhollyKnown() {
		whole := value.AwaitedBy(p.await(found.dir))
		actual = value.PlaceAwaited(actual, func() []value.Awaited { return whole })
	}
	if p.policy == NoMocks {
		return actual, nil
	}
	if isEmpty(actual) {
		return p.withoutOutputs(dependency, found)
	}
	return p.withMocks(dependency, found, actual)
}

// isEmpty reports whether a unit is known to have no outputs.
func isEmpty(outputs cty.Value) bool {
	outputs, _ = outputs.Unmark()
	return value.IsMap(outputs) && outputs.LengthInt() == 0
}

// unknownSetting names an attribute of a dependency block, other than its mocks, that is not known.
func unknownSetting(dependency *block) string {
	for _, attr := range dependency.schema.attrs {
		if attr.name != "mock_outputs" && !dependency.get(attr.name).IsWhollyKnown() {
			return attr.name
		}
	}
	return ""
}

func skipsOutputs(dependency *block) bool {
	return dependency.flagIfKnown("skip_outputs", false)
}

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
