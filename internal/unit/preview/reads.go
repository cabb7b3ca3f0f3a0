package preview

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
)

// A PendingRead is a terraform_remote_state that would read outputs which a plan further up is about to change. Its
// result has to be unknown.
type PendingRead struct {
	Awaited []value.Awaited

	address string    // with the module calls that lead to it
	dir     string    // of its module
	backend hcl.Range // of the expression that a Copy makes unknown, so that the engine reads during the apply
}

// ChangingStates gathers Result.States from the plans of a unit's dependencies.
func ChangingStates(upstream map[string]*Result) map[string]string {
	states := map[string]string{}
	for _, planned := range upstream {
		maps.Copy(states, planned.States)
	}
	return states
}

// ReadsState reports whether a block is a terraform_remote_state.
func ReadsState(block *hcl.Block) bool {
	return block.Type == "data" && len(block.Labels) == 2 && block.Labels[0] == "terraform_remote_state"
}

// PendingReads finds the data sources of a tree that read, or may read, one of some states. variables are those of the
// root module, and states is as in a Result.
func PendingReads(tree *module.Tree, variables map[string]cty.Value, states map[string]string) (found []PendingRead) {
	if len(states) == 0 {
		return nil
	}
	search := func(prefix string, f *forecast) {
		for _, block := range f.module.Blocks {
			backend := module.Attribute(block.Body, "backend")
			if !ReadsState(block) || backend == nil {
				continue
			}
			read := PendingRead{address: prefix + module.BlockAddress(block), dir: files.Resolve(f.module.Dir), backend: backend.Expr.Range()}
			object := f.remoteState(block, tree.Root).Object()
			for _, changing := range slices.Sorted(maps.Keys(states)) {
				if changing == object || changing == "" || object == "" {
					read.Awaited = append(read.Awaited, value.Awaited{Unit: states[changing]})
				}
			}
			if read.Awaited != nil {
				found = append(found, read)
			}
		}
	}
	for child, f := range forecasts(tree, tree.Rendered, variables) {
		search(prefixOf(child), f)
	}
	return found
}

// remoteState says which state a terraform_remote_state block reads.
func (f *forecast) remoteState(block *hcl.Block, root module.Root) state.Location {
	argument := func(name string, otherwise cty.Value) cty.Value {
		if attr := module.Attribute(block.Body, name); attr != nil {
			return f.value(attr.Expr)
		}
		return otherwise
	}
	isText := func(v cty.Value) bool { return v.IsKnown() && !v.IsNull() && v.Type() == cty.String }
	backend, config := argument("backend", cty.DynamicVal), argument("config", cty.EmptyObjectVal)
	workspace := argument("workspace", cty.StringVal(state.DefaultWorkspace))
	if !isText(backend) || !isText(workspace) || !config.IsWhollyKnown() || !value.IsMap(config) || len(f.module.Overrides) > 0 {
		return state.Location{Why: "its settings are computed"}
	}
	return state.Location{Backend: backend.AsString(), Config: config.AsValueMap(), Workspace: workspace.AsString(), Dir: root.Dir, Env: root.Env}
}
