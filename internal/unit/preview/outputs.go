package preview

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/funcs"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/render"
)

// outputs returns what the unit's dependents are planned with.
func (t *try) outputs(shown plan.Plan) (plan.Outputs, Reach, error) {
	switch {
	case t.isIncomplete():
		module, err := load(t.session)
		if err != nil {
			return nil, AsApplied, err
		}
		outputs, reach := t.incompleteOutputs(module, shown.Outputs)
		return outputs, reach, nil
	case !shown.ChangesOutputs:
		return nil, AsApplied, nil
	case t.given.IsTargeted():
		return shown.Outputs, Targeted, nil
	}
	return shown.Outputs, Whole, nil
}

// incompleteOutputs returns the outputs of a unit with deferred work. Its plan has only those that read a resource
// which it planned. Of the others, what follows from variables is known. The rest is not, even if the state has a
// value, since the deferred work may change it.
func (t *try) incompleteOutputs(mod *module.Module, planned plan.Outputs) (plan.Outputs, Reach) {
	s, blocks := t.session, slices.Clone(mod.Blocks)
	for _, block := range templateBlocks(mod) {
		if block.Type == "preprocess" && planned == nil || block.Type == "output" && expands(block) {
			return nil, Opaque
		}
		blocks = append(blocks, block.AsHCLBlock())
	}
	variables, _ := module.ResolveVariables(mod, module.VariableSources{Env: s.Env, Args: s.Args, Inputs: s.Inputs}) // if it fails, none is known
	f := &forecast{module: mod, variables: variables.Known, functions: funcs.Engine(s.Dir, s.Engine.OpenTofu), locals: map[string]cty.Value{}}
	outputs := plan.Outputs{}
	for _, block := range blocks {
		if block.Type != "output" || len(block.Labels) != 1 {
			continue
		}
		name := block.Labels[0]
		output, found := planned[name]
		if !found || slices.ContainsFunc(t.plan.Deferred, func(d render.Deferred) bool { return d.Address == "output."+name }) {
			if output = f.output(block); t.given.IsTargeted() { // the apply may leave it as it is
				output = plan.UnknownOutput(output.Sensitive)
			}
		}
		outputs[name] = output
	}
	return outputs, Whole
}
