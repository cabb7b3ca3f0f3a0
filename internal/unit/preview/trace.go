package preview

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
)

// A Tracer follows the arguments of a resource back through locals, module calls and the other resources that a plan
// changes. It goes by references and evaluates nothing, so it finds what an argument may take its value from.
type Tracer struct {
	tree    *module.Tree
	groups  map[string]string
	changes map[string][]plan.Change // by the address of their block, as in module.m.a.b for a group m
	blocks  map[*module.Child]map[string][]*hcl.Block
}

// NewTracer takes the module and its plan. groups is as for plan.Parse.
func NewTracer(tree *module.Tree, shown *plan.Plan, groups map[string]string) *Tracer {
	t := &Tracer{tree: tree, groups: groups, changes: map[string][]plan.Change{}, blocks: map[*module.Child]map[string][]*hcl.Block{}}
	for _, change := range shown.Changes {
		if !change.Own && change.Action != plan.Delete {
			t.changes[t.written(change.Address)] = append(t.changes[t.written(change.Address)], change)
		}
	}
	return t
}

// Sources is where some arguments get their values.
type Sources struct {
	variables []hcl.Traversal // references to the variables of the root module
	Changes   []plan.Change   // the changing resources on the way
}

// Trace finds the sources of some top-level arguments of the block that a change comes from. The argument "lifecycle"
// stands for replace_triggered_by.
func (t *Tracer) Trace(change plan.Change, arguments []string) Sources {
	w := &walk{Tracer: t, seen: map[step]bool{}}
	steps := strings.Split(plan.Resource(change.Address), ".")
	var calls []string
	for ; len(steps) > 2; steps = steps[2:] {
		calls = append(calls, steps[1])
	}
	name, scope := change.Block, (*module.Child)(nil)
	if len(calls) > 0 {
		i := slices.IndexFunc(t.tree.Children, func(c *module.Child) bool { return c.Key == strings.Join(calls, ".") })
		if i < 0 {
			return Sources{}
		}
		name, scope = strings.Join(steps, "."), t.tree.Children[i]
	}
	for _, argument := range arguments {
		w.argument(scope, name, argument)
	}
	return w.found
}

// TraceKeys finds the sources of the for_each of a resource or module call, whose address has no keys.
func (t *Tracer) TraceKeys(block string) Sources {
	return t.Trace(plan.Change{Address: block, Block: t.written(block)}, []string{"for_each"})
}

// FollowsDrift reports whether a change is only there because the plan undoes the drift of other objects, as when a
// subnet is replaced with its network, which was deleted by hand.
func (t *Tracer) FollowsDrift(change plan.Change) bool {
	if !change.OnlyAwaits() {
		return false
	}
	arguments := change.ChangedAttributes()
	if change.Action == plan.Replace {
		arguments = Forcing(change)
	}
	causes := slices.DeleteFunc(t.Trace(change, arguments).Changes, func(c plan.Change) bool { return c.Origin == plan.FromCode && c.OnlyAwaits() })
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c plan.Change) bool { return c.Origin != plan.FromDrift })
}

// Outputs lists the outputs of other units that reach the sources. inputs are the unit's, in which those outputs are
// unknown and marked.
func (s Sources) Outputs(inputs map[string]cty.Value) []value.Awaited {
	return value.AwaitedBy(s.read(inputs))
}

// HaveSecrets reports whether a secret among the unit's inputs is a source, or one of some other variables is.
func (s Sources) HaveSecrets(inputs map[string]cty.Value, others []string) bool {
	return value.IsSecret(s.read(inputs)) ||
		slices.ContainsFunc(s.variables, func(reference hcl.Traversal) bool { return slices.Contains(others, variableName(reference)) })
}

// read returns the parts of the inputs that are sources.
func (s Sources) read(inputs map[string]cty.Value) cty.Value {
	var read []cty.Value
	for _, reference := range s.variables {
		input, given := inputs[variableName(reference)]
		if !given {
			continue
		}
		if part, diags := reference[2:].TraverseRel(input); !diags.HasErrors() {
			input = part
		}
		read = append(read, input)
	}
	return cty.TupleVal(read)
}

// written returns the address of an instance's block as its author wrote it: without keys, and with its group's name.
func (t *Tracer) written(address string) string {
	root := plan.RootBlock(address)
	return cmp.Or(t.groups[root], root) + strings.TrimPrefix(plan.Resource(address), root)
}

// moduleOf returns the module that a call leads to. The nil scope is the root module.
func (t *Tracer) moduleOf(scope *module.Child) *module.Module {
	if scope == nil {
		return t.tree.Written
	}
	return cmp.Or(scope.Module, &module.Module{})
}

// declared returns the blocks that declare or override an object.
func (t *Tracer) declared(scope *module.Child, name string) []*hcl.Block {
	if t.blocks[scope] == nil {
		m := t.moduleOf(scope)
		t.blocks[scope] = map[string][]*hcl.Block{}
		for _, block := range slices.Concat(m.Blocks, m.Overrides, m.TemplateBlocks()) {
			t.blocks[scope][module.BlockAddress(block)] = append(t.blocks[scope][module.BlockAddress(block)], block)
		}
	}
	return t.blocks[scope][name]
}

// callOf names the block in its parent that calls a child.
func (t *Tracer) callOf(child *module.Child) string {
	if child.Parent == nil {
		return t.written("module." + child.Name)
	}
	return "module." + child.Name
}

// A step is an argument of an object in a module, or all of the object if argument is empty.
type step struct {
	scope          *module.Child
	name, argument string
}

type walk struct {
	*Tracer
	seen  map[step]bool
	found Sources
}

// isNew notes a step, and reports whether it is taken for the first time.
func (w *walk) isNew(s step) bool {
	seen := w.seen[s]
	w.seen[s] = true
	return !seen
}

// argument follows an argument or the nested blocks of that name, and the block's keys if those are read.
func (w *walk) argument(scope *module.Child, name, argument string) {
	if !w.isNew(step{scope, name, argument}) {
		return
	}
	for _, block := range w.declared(scope, name) {
		for _, reference := range referencesOf(block.Body, argument) {
			if root := reference.RootName(); root == "each" || root == "count" || isIterator(block, root) {
				w.argument(scope, name, "for_each")
				w.argument(scope, name, "count")
				w.argument(scope, name, "expand")
			} else {
				w.follow(scope, reference)
			}
		}
	}
}

// isIterator reports whether a name is the label of one of a template's expand blocks.
func isIterator(block *hcl.Block, name string) bool {
	native, ok := block.Body.(*hclsyntax.Body)
	return ok && slices.ContainsFunc(native.Blocks, func(b *hclsyntax.Block) bool { return b.Type == "expand" && slices.Contains(b.Labels, name) })
}

// referencesOf lists the references in an argument, or in the whole body if that is empty.
func referencesOf(body hcl.Body, argument string) (found []hcl.Traversal) {
	if argument == "" {
		return module.References(body)
	}
	if attr := module.Attribute(body, argument); attr != nil {
		return attr.Expr.Variables()
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, nested := range native.Blocks {
			if nested.Type == argument || nested.Type == "dynamic" && slices.Contains(nested.Labels, argument) {
				found = append(found, module.References(nested.Body)...)
			}
		}
	}
	return found
}

func (w *walk) follow(scope *module.Child, reference hcl.Traversal) {
	name, steps := module.Subject(reference)
	switch root := reference.RootName(); {
	case steps == 0:
	case root == "var" && scope == nil:
		w.found.variables = append(w.found.variables, reference)
	case root == "var":
		w.argument(scope.Parent, w.callOf(scope), variableName(reference))
	case root == "local":
		if attr := w.moduleOf(scope).Locals[variableName(reference)]; attr != nil && w.isNew(step{scope, name, ""}) {
			for _, next := range attr.Expr.Variables() {
				w.follow(scope, next)
			}
		}
	case root == "module":
		w.outputs(scope, name, firstAttribute(reference[steps:]))
	case root == "data" || root == "ephemeral":
		w.argument(scope, name, "")
	default:
		w.resource(scope, name)
	}
}

func firstAttribute(path hcl.Traversal) string {
	for _, step := range path {
		if attr, ok := step.(hcl.TraverseAttr); ok {
			return attr.Name
		}
	}
	return ""
}

// outputs follows one output of a module call, or all of them if the module has none of that name.
func (w *walk) outputs(scope *module.Child, call, output string) {
	for _, child := range w.tree.Children {
		if child.Parent != scope || w.callOf(child) != call {
			continue
		}
		named := len(w.declared(child, "output."+output)) > 0
		for _, name := range slices.Sorted(maps.Keys(w.blocks[child])) {
			if name == "output."+output || !named && strings.HasPrefix(name, "output.") {
				w.argument(child, name, "value")
			}
		}
	}
}

// resource follows what makes a resource change. One that stays as it is passes nothing on.
func (w *walk) resource(scope *module.Child, name string) {
	if !w.isNew(step{scope, name, ""}) {
		return
	}
	address := name
	for child := scope; child != nil; child = child.Parent {
		address = w.callOf(child) + "." + address
	}
	for _, change := range w.changes[address] {
		w.found.Changes = append(w.found.Changes, change)
		arguments := change.ChangedAttributes()
		if change.Action == plan.Replace {
			arguments = Forcing(change)
		}
		for _, argument := range arguments {
			w.argument(scope, name, argument)
		}
	}
}

// Forcing names, for Trace, the arguments that cause a replacement.
func Forcing(change plan.Change) []string {
	if change.Triggered {
		return append(slices.Clone(change.ForcedBy), "lifecycle")
	}
	return change.ForcedBy
}
