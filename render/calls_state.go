package render

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
)

// This file gives a called module the part of the state that is its own, as if it were the root module. Instances of a
// call with count or for_each share their code, so they get the objects of all of them.

// splitState sorts the resources inside calls by their call. destination gives the address that a module will have.
func splitState(file *state.File, destination func(module string) string) map[string]*state.File {
	parts := map[string]*state.File{}
	if file == nil {
		return parts
	}
	for _, resource := range file.Resources {
		if resource.Module == "" {
			continue
		}
		path, err := module.ParseAddress(destination(module.Canonical(resource.Module)))
		if err != nil { // it is removed
			continue
		}
		to, _, rest := splitAddress(path)
		if parts[to] == nil {
			parts[to] = state.None()
		}
		resource.Module = strings.TrimPrefix(module.FormatAddress(rest), ".")
		parts[to].Resources = append(parts[to].Resources, resource)
	}
	return parts
}

// HasRoster reports whether some module in a state, which may be nil, was applied with groups.
func HasRoster(file *state.File) bool {
	return file != nil && slices.ContainsFunc(file.Resources, func(r state.Resource) bool {
		return r.Type+"."+r.Name == rosterAddress && len(r.Instances) > 0
	})
}

// calledStates has the objects of each call, by the address at which the pending moves leave them.
func (r *renderer) calledStates() map[string]*state.File {
	if r.cache.states == nil {
		r.cache.states = splitState(r.input.State, r.moduleDestination())
	}
	return r.cache.states
}

// moduleDestination returns a function that takes the address of a module in the state through the author's moves and
// through adoption.
func (r *renderer) moduleDestination() func(string) string {
	moves, heirs := r.explicitMoves(), map[string]string{}
	for _, b := range r.statefulGroups() {
		for _, inst := range b.instances {
			for _, former := range inst.history {
				heirs[former] = inst.address
			}
		}
	}
	return func(stored string) string {
		address := stored
		call, _, rest := splitText(stored)
		entry := r.stored.roster[call]
		dropped := entry.Group != "" && heirs[call] == "" && !moves.named[call]
		if dropped { // its group may have become a plain call, or another group
			address = entry.Group + joinedKey(entry.Keys) + rest
		}
		address = moves.followModule(address)
		switch to, key, rest := splitText(address); {
		case heirs[to+key] != "":
			return heirs[to+key] + rest
		case dropped && r.groups[to] != nil:
			return stored
		case heirs[to] != "":
			return heirs[to] + rest
		}
		return address
	}
}

// stateOf gives the state for the render of a call, with the provider configurations under the called module's names.
func (r *renderer) stateOf(c *call) *state.File {
	if r.input.State == nil {
		return nil
	}
	own := state.None()
	if part := r.calledStates()[c.block.address()]; part != nil {
		own.Resources = slices.DeleteFunc(slices.Clone(part.Resources), r.leaves(c))
	}
	for i, resource := range own.Resources {
		own.Resources[i].Provider, own.Resources[i].Instances = r.calledProvider(c, resource.Provider), slices.Clone(resource.Instances)
		for j, instance := range resource.Instances {
			own.Resources[i].Instances[j].Provider = r.calledProvider(c, instance.Provider)
		}
	}
	return own
}

// calledProvider translates a configuration such as provider["registry.opentofu.org/hashicorp/aws"].west through the
// providers argument of a call. The result is empty if the call does not pass that configuration on.
func (r *renderer) calledProvider(c *call, stored string) string {
	if _, own, ok := cutCall(stored); ok { // the called module, or one below it, configures the provider itself
		return own
	}
	path, err := module.ParseAddress(stored)
	if err != nil || len(path) < 2 {
		return ""
	}
	source, ok := path[1].(hcl.TraverseIndex)
	if !ok || !isText(source.Key) {
		return ""
	}
	name, alias := r.localProviderName(source.Key.AsString()), module.FormatAddress(path[2:min(3, len(path))])
	inherited := alias == ""
	var pairs []hcl.KeyValuePair
	if c.providers != nil {
		pairs, _ = hcl.ExprMap(c.providers) // the engine reports anything else
	}
	for _, pair := range pairs {
		inner, outer := providerPath(pair.Key), providerPath(pair.Value)
		if module.FormatAddress(outer) == name+alias && len(inner) > 0 {
			return module.FormatAddress(path[:2]) + module.FormatAddress(inner[1:])
		}
		inherited = inherited && module.FormatAddress(inner) != name
	}
	if inherited {
		return stored
	}
	return ""
}

// providerPath gives the name and the alias in a reference to a provider configuration, without an instance's key.
func providerPath(expr hcl.Expression) hcl.Traversal {
	path, diags := hcl.AbsTraversalForExpr(expr)
	if references := expr.Variables(); diags.HasErrors() && len(references) > 0 {
		path = references[0]
	}
	return path[:min(2, len(path))]
}
