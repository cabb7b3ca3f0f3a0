package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/marks"
	"furrow/internal/values"
)

type dependencyKey struct {
	scope *scope
	label string
}

// dependencyVariable builds the used part of the variable dependency. Every file of a unit
// sees the merged blocks; a parent that is not merged falls back on its own.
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
		v, err := p.usedDependency(s, label, cmp.Or(used.parts[label], used))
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
// that has inputs, and a file that is read also sees the blocks of the unit that reads it.
func (p *pass) usedDependency(s *scope, label string, used *usage) (cty.Value, error) {
	legacy, named := p.loader.invocation.Legacy, used.parts["inputs"]
	if named != nil && !legacy {
		return cty.NilVal, errorAt(named.at, "The inputs of a dependency cannot be read",
			"Only Terragrunt 0.67 allows that. Pass --compat 0.67, or use an output of %q.", label)
	}
	r := p.dependency(s, label)
	if p.reach |= r.reach; r.err != nil || !legacy {
		return r.value, r.err
	}
	switch {
	case r.value.IsNull() && s.tree != p.root && p.unit != nil:
		p.reach |= onCaller
		if p.root.outline {
			return cty.NilVal, p.abort(errOutline)
		}
		return p.usedDependency(p.root.own, label, used)
	case r.value.IsNull() || used.of("inputs") == nil || !r.value.Type().HasAttribute("inputs"):
		return r.value, nil
	}
	inputs, err := p.dependencyInputs(s, label)
	switch {
	case err == nil:
		return values.Shallow(r.value, cty.ObjectVal(map[string]cty.Value{"inputs": inputs})), nil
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

// dependency gives dependency.<label>, or null if there is no such block.
func (p *pass) dependency(s *scope, label string) result {
	key := dependencyKey{s, label}
	if r, ok := p.dependencies[key]; ok {
		return r
	}
	r := p.measure(func() (cty.Value, error) {
		b, err := p.dependencyBlock(s, label)
		if b == nil {
			return cty.NullVal(anyKind), err
		}
		outputs, err := p.outputsOf(s.tree, b)
		object := map[string]cty.Value{}
		if outputs.Type() != cty.NilType {
			object["outputs"] = outputs
		}
		if (&decoder{}).flag(b, "enabled", true) {
			object["inputs"] = cty.NullVal(anyKind) // as in Terragrunt 1.0, for whatever takes the object whole
		}
		return cty.ObjectVal(object), err
	})
	if p.dependencies == nil {
		p.dependencies = map[dependencyKey]result{}
	}
	p.dependencies[key] = r
	return r
}

// outputsOf gives a dependency's outputs, or what stands in for them. It is cty.NilVal when nothing does.
func (p *pass) outputsOf(t *tree, dependency *block) (cty.Value, error) {
	if p.validating {
		return p.await(""), nil
	}
	if open := openSetting(dependency); open != "" {
		if !p.awaiting {
			return cty.NilVal, idleUnknown(open, dependency.fields[open].at)
		}
		_, awaited := dependency.get(open).UnmarkDeep()
		return cty.DynamicVal.WithMarks(awaited), nil
	}
	found, err := p.target(t, dependency)
	switch {
	case err != nil:
		return cty.NilVal, err
	case found == nil:
		return dependency.fields["mock_outputs"].value, nil
	case skipsOutputs(dependency):
		return p.skippedOutputs(dependency, found), nil
	}
	if p.outputs == nil {
		return p.await(found.dir), nil
	}
	p.reach |= onPass
	actual, err := p.targetOutputs(dependency, found)
	if err != nil {
		return cty.NilVal, err
	}
	if !actual.IsWhollyKnown() {
		whole := marks.AwaitedBy(p.await(found.dir))
		actual = values.Settle(actual, func() []marks.Awaited { return whole })
	}
	if p.policy == NoMocks {
		return actual, nil
	}
	if values.IsMap(actual) && marks.Plain(actual).LengthInt() == 0 {
		return p.withoutOutputs(dependency, found)
	}
	return p.withMocks(dependency, found, actual)
}

// openSetting names an attribute of a dependency block, other than its mocks, that is not known.
func openSetting(dependency *block) string {
	for _, attr := range dependency.schema.attrs {
		if attr.name != "mock_outputs" && !dependency.get(attr.name).IsWhollyKnown() {
			return attr.name
		}
	}
	return ""
}

func skipsOutputs(dependency *block) bool {
	return (&decoder{}).flag(dependency, "skip_outputs", false)
}

// mocksAllowed counts mock_outputs = null as mocks, as Terragrunt does.
func mocksAllowed(dependency *block, command string) bool {
	_, written := dependency.fields["mock_outputs"]
	allowed := (&decoder{}).texts(dependency, "mock_outputs_allowed_terraform_commands")
	return written && (len(allowed) == 0 || slices.Contains(allowed, command) || isRender(command))
}

// skippedOutputs counts mocks as a stand-in only if an apply would not get them too.
func (p *pass) skippedOutputs(dependency *block, found *target) cty.Value {
	if !mocksAllowed(dependency, p.loader.invocation.Command) {
		return cty.NilVal
	}
	if !mocksAllowed(dependency, "apply") {
		if p.reach |= onPass; p.policy == NoMocks {
			return cty.NullVal(anyKind)
		}
		p.mocked = append(p.mocked, found.dir)
	}
	return dependency.get("mock_outputs")
}

func (p *pass) withoutOutputs(dependency *block, found *target) (cty.Value, error) {
	command := p.loader.invocation.Command
	switch {
	case mocksAllowed(dependency, command), p.policy == MocksForUnknown && mocksAllowed(dependency, "plan"):
		p.loader.warnOnce(fmt.Sprintf("%s has no outputs, so %s uses the mock_outputs of dependency %q", found.dir, p.root.path, dependency.label))
		p.mocked = append(p.mocked, found.dir)
		return dependency.get("mock_outputs"), nil
	case p.rendering:
		return cty.NilVal, nil
	case p.policy == UnknownWhenEmpty:
		return p.await(found.dir), nil
	}
	return cty.NilVal, &NoOutputsError{Name: dependency.label, Dir: found.dir, Command: command, Range: dependency.at}
}

// withMocks completes a dependency's real outputs with its mocks, as far as it asks for that.
func (p *pass) withMocks(dependency *block, found *target, actual cty.Value) (cty.Value, error) {
	mocks, outputs := dependency.get("mock_outputs"), actual
	if mocks.IsNull() {
		return actual, nil
	}
	if p.policy == MocksForUnknown && mocksAllowed(dependency, "plan") {
		outputs = values.Fill(outputs, mocks)
	}
	if mocksAllowed(dependency, p.loader.invocation.Command) {
		d := &decoder{}
		how := d.choice(dependency, "mock_outputs_merge_strategy_with_state", "no_merge", "shallow", "deep_map_only")
		if dependency.get("mock_outputs_merge_strategy_with_state").IsNull() && d.flag(dependency, "mock_outputs_merge_with_state", false) {
			how = "shallow"
		}
		if how == "no_merge" && found.isStack {
			how = "shallow" // each unit of a stack that has no outputs yet gets its own mocks
		}
		if how != "no_merge" {
			d.fail(checkMap("mock_outputs", dependency.fields["mock_outputs"]))
		}
		switch {
		case d.err != nil:
			return cty.NilVal, d.err
		case how == "shallow": // Terragrunt merges through JSON, which turns sets into lists
			outputs = values.Loose(values.Shallow(mocks, outputs))
		case how == "deep_map_only":
			outputs = values.Loose(values.DeepMaps(mocks, outputs))
		}
	}
	if !values.Loose(marks.Plain(outputs)).RawEquals(values.Loose(marks.Plain(actual))) {
		p.mocked = append(p.mocked, found.dir)
	}
	return outputs, nil
}
