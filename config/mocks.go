package config

import (
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// MockPolicy says what stands in for outputs that are missing or not known.
type MockPolicy int

// The policies of [Unit.Resolve].
const (
	// MocksWhenEmpty follows Terragrunt: a dependency without outputs gets its mocks if the
	// command allows them, and is otherwise a [*NoOutputsError].
	MocksWhenEmpty MockPolicy = iota
	// MocksForUnknown also replaces unknown parts of outputs by mocks that are allowed for plan.
	MocksForUnknown
	// UnknownWhenEmpty makes outputs unknown where MocksWhenEmpty fails. It serves work
	// that needs no inputs, such as reading a unit's state after its dependencies are gone.
	UnknownWhenEmpty
	// NoMocks lets no mock stand in, so a dependency without outputs has an empty object. Comparing the
	// result with that of another policy tells whether the mocks made any difference.
	NoMocks
	// MocksForApply is MocksWhenEmpty, except that a dependency without outputs gets its mocks only if
	// mock_outputs_allowed_terraform_commands names apply, and otherwise has an empty object.
	MocksForApply
)

// mocksAllowed counts mock_outputs = null as mocks, as Terragrunt does.
func mocksAllowed(dependency *block, command string) bool {
	_, written := dependency.fields["mock_outputs"]
	allowed := dependency.textsIfKnown("mock_outputs_allowed_terraform_commands")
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

// withholdsMocks reports whether the policy keeps a dependency's mocks from standing in for a unit without outputs.
func (p *pass) withholdsMocks(dependency *block) bool {
	return p.policy == MocksForApply && !slices.Contains(dependency.textsIfKnown("mock_outputs_allowed_terraform_commands"), "apply")
}

// withoutOutputs gives what stands in for a dependency that has no outputs.
func (p *pass) withoutOutputs(dependency *block, found *target) (cty.Value, error) {
	command := p.loader.invocation.Command
	switch {
	case p.withholdsMocks(dependency):
		return cty.EmptyObjectVal, nil
	case mocksAllowed(dependency, command), p.policy == MocksForUnknown && mocksAllowed(dependency, "plan"):
		p.loader.warnOnce(fmt.Sprintf("%s has no outputs, so %s uses the mock_outputs of dependency %q", found.dir, p.root.path, dependency.label))
		p.mocked = append(p.mocked, found.dir)
		return dependency.get("mock_outputs"), nil
	case p.rendering:
		return cty.NilVal, nil
	case p.policy == UnknownWhenEmpty:
		return p.await(found.dir), nil
	}
	failure := &NoOutputsError{label: dependency.label, dir: found.dir, command: command, at: dependency.at}
	for _, member := range found.members {
		if unit, err := p.dependencyUnit(member.dir); err == nil { // its outputs have just been read
			failure.Members = append(failure.Members, unit)
		}
	}
	return cty.NilVal, failure
}

// withMocks completes a dependency's real outputs with its mocks, as far as it asks for that.
func (p *pass) withMocks(dependency *block, found *target, actual cty.Value) (outputs cty.Value, err error) {
	mocks, outputs := dependency.get("mock_outputs"), actual
	if mocks.IsNull() || found.isStack && p.withholdsMocks(dependency) {
		return actual, nil
	}
	if p.policy == MocksForUnknown && mocksAllowed(dependency, "plan") {
		outputs = value.Fill(outputs, mocks)
	}
	if mocksAllowed(dependency, p.loader.invocation.Command) {
		if outputs, err = mergeMocks(dependency, found, outputs); err != nil {
			return cty.NilVal, err
		}
	}
	if !value.Loose(value.Plain(outputs)).RawEquals(value.Loose(value.Plain(actual))) {
		p.mocked = append(p.mocked, found.dir)
	}
	return outputs, nil
}

// mergeMocks puts outputs over the mocks, by the dependency's merge strategy. Terragrunt
// merges through JSON, which turns sets into lists.
func mergeMocks(dependency *block, found *target, outputs cty.Value) (cty.Value, error) {
	const strategy = "mock_outputs_merge_strategy_with_state"
	d := &decoder{}
	how := d.choice(dependency, strategy, "no_merge", "shallow", "deep_map_only")
	if dependency.get(strategy).IsNull() && d.flag(dependency, "mock_outputs_merge_with_state", false) {
		how = "shallow"
	}
	if how == "no_merge" && !found.isStack { // each unit of a stack that has no outputs yet gets its own mocks
		return outputs, nil
	}
	mocks := dependency.fields["mock_outputs"]
	if d.fail(checkMap("mock_outputs", mocks)); d.err != nil {
		return cty.NilVal, d.err
	}
	if how == "deep_map_only" {
		return value.Loose(value.MergeDeepMaps(mocks.value, outputs)), nil
	}
	return value.Loose(value.MergeShallow(mocks.value, outputs)), nil
}
