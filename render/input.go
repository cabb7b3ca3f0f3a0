package render

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
)

// Input is all that a render depends on, besides the files that its templates read and the modules that they call.
type Input struct {
	Module *module.Module
	// Modules finds the modules that it calls. If it is nil, Module is the root module and the data directory is the default.
	Modules *module.Walker
	// Called is nil if Module is the root module. Otherwise its render is the first of [Result.Children], without an anchor.
	Called *module.Child
	// Copied says that the engine runs a copy of Called as its root module, as it does for a run block of a test.
	Copied bool
	// BeforeInit says that init may yet replace the downloaded modules. One whose render fails is then left for the next render.
	BeforeInit bool

	// Variables holds the values that the engine will give the root variables: defaults included, and converted to
	// their types. One that is absent is unset, which is an error only where its value must be known.
	// A part that is unknown defers the blocks that need it. A part with the mark "sensitive" is a secret, like the
	// value of a variable that is declared sensitive or ephemeral, and is written as a reference.
	Variables map[string]cty.Value
	// SecretFiles are the absolute paths of generated files that hold a secret. All that comes from them is secret.
	SecretFiles []string
	// Unmarked says that secrets have lost their marks, as they do on the way to a hook. Any value of a variable, or
	// from a file that is no template, may then be a secret, so only keys and meta-arguments are written out.
	Unmarked bool

	Workspace string // the value of terraform.workspace; "default" if empty

	// State is the state that the engine will work on, or nil if that is not known. It tells which items have left their lists.
	State *state.File
	// Provisional says that another render comes before the engine plans. What would be refused because of State then
	// only keeps the engine from planning with this one.
	Provisional bool
	// Targeted and Destroys describe the engine's command: it has -target or -exclude; it is a destroy.
	Targeted, Destroys bool

	// Validating says that the engine is only to validate the result. A variable that is unset is then unknown, nothing is
	// probed, and a group that has no items, or unknown ones, gets a sample.
	Validating bool

	// Probed answers the Probes of earlier results, by [Probe.Key]. An answer may be partly or wholly unknown.
	Probed answers

	passed map[string]argumentValue // set for a call, whose arguments stand in for Variables
	vacant bool                     // the call, or one that leads to it, has no instances
}

type answers = map[string]cty.Value

func (in Input) withDefaults() Input {
	in.Workspace = cmp.Or(in.Workspace, "default")
	if in.Modules == nil {
		in.Modules = module.Root{Dir: in.Module.Dir, OpenTofu: in.Module.OpenTofu}.Walker()
	}
	return in
}

// HasWork reports whether the engine needs a render of the module, or of one below it.
func (in Input) HasWork() bool {
	return in.hasOwnWork() || HasRoster(in.State) ||
		slices.ContainsFunc(in.withDefaults().Modules.Below(in.Called, in.Module.Calls()...), needsRender)
}

// HandsOutValues reports whether the templates in a tree may give the value of a variable to a program that is not
// sensitive, or write a value into a called module. Input.Unmarked keeps no secret from those.
func HandsOutValues(tree *module.Tree) bool {
	blocks := tree.Written.TemplateBlocks()
	for _, child := range tree.Children {
		if child.Module != nil {
			blocks = append(blocks, child.Module.TemplateBlocks()...)
		}
	}
	isPlain := func(v *module.Variable) bool { return !v.Sensitive && !v.Ephemeral }
	hasPlainVariable := slices.ContainsFunc(slices.Collect(maps.Values(tree.Written.Variables)), isPlain)
	return slices.ContainsFunc(blocks, func(block *hcl.Block) bool {
		if block.Type == "preprocess" {
			sensitive := module.Attribute(block.Body, "sensitive")
			return hasPlainVariable && (sensitive == nil || !isKeyword(sensitive.Expr, "true"))
		}
		isInput := func(path hcl.Traversal) bool { return path.RootName() == "var" || path.RootName() == "local" }
		return block.Type == "patch" && module.Attribute(block.Body, "module") != nil && slices.ContainsFunc(module.References(block.Body), isInput)
	})
}

// hasOwnWork reports whether the module itself needs a render. It still does when the last template is gone, for as long as the
// state has furrow's records or a local refers to one that only a render defines.
func (in Input) hasOwnWork() bool {
	if in.Called != nil && len(in.Module.Templates) == 0 && in.Module.Locals[renderedName] != nil {
		return false // it was published with a render in place of its templates
	}
	if len(in.Module.Templates) > 0 || HasObject(in.State, AnchorAddress) || HasObject(in.State, rosterAddress) {
		return true
	}
	for _, local := range in.Module.Locals {
		if slices.Contains(module.Subjects(local.Expr.Variables()), "local."+renderedName) {
			return in.Module.Locals[renderedName] == nil
		}
	}
	return false
}
