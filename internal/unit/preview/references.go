package preview

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/graph"
	"furrow/internal/tf/module"
)

// settingsAddress stands for the terraform blocks, which have no address of their own.
const settingsAddress = "terraform"

// wholeCall follows the address of a module call, to name all that is in the module.
const wholeCall = ".*"

// An object is a block or a local, in the root module or below it. Its address is that in its own module, after those
// of the calls that lead there.
type object struct {
	local  string // its address in its own module
	module *module.Module
	blocks []*hcl.Block
	reads  dependence
	// keys are what the engine must know to plan the object at all, such as its count.
	keys []key
	// below has the modules that a call leads to, if they are not looked into, as when its keys are not known.
	below []*module.Module
	// open says that the object is a call whose module's objects are listed too. They all read it.
	open         bool
	instanceKeys []string // of an open call
	targetable   bool
}

// A dependence is what some expressions read.
type dependence struct {
	objects []string
	// variables are the references to variables of the root module, since a part of such a variable may be known.
	variables []hcl.Traversal
}

type key struct {
	*hcl.Attribute
	reads dependence
}

// references says which objects of a tree read which others. It may have more edges than the engine's graph.
type references struct {
	objects map[string]*object
	readBy  map[string][]string
	moves   []module.Move // of the root module
	// forecasts tell the keys of the calls in each module. Without one, a call that has keys is not looked into.
	forecasts map[*module.Child]*forecast
}

func newReferences(tree *module.Tree, forecasts map[*module.Child]*forecast) *references {
	r := &references{objects: map[string]*object{}, readBy: map[string][]string{}, forecasts: forecasts}
	r.addModule(tree, nil, tree.Rendered)
	for address, o := range r.objects {
		for _, read := range o.reads.objects {
			r.readBy[read] = append(r.readBy[read], address)
		}
	}
	return r
}

// A scope is one module of a tree while its objects are added.
type scope struct {
	*references
	prefix string
	module *module.Module
}

func (s scope) object(local string) *object {
	if s.objects[s.prefix+local] == nil {
		s.objects[s.prefix+local] = &object{local: local, module: s.module}
	}
	return s.objects[s.prefix+local]
}

// addModule adds the objects of a module, which call leads to, and of those below it.
func (r *references) addModule(tree *module.Tree, call *module.Child, mod *module.Module) {
	s := scope{references: r, prefix: prefixOf(call), module: mod}
	blocks := slices.Concat(mod.Blocks, mod.Overrides)
	own := module.NewGraph(blocks)
	if call == nil {
		r.moves = own.Moves()
	}
	var listed []*object
	for _, block := range blocks {
		if address := addressOf(block); address != "" {
			o := s.object(address)
			if o.blocks == nil {
				listed = append(listed, o)
			}
			o.blocks, o.targetable = append(o.blocks, block), own.Targetable(address)
		}
	}
	for _, child := range tree.Children {
		if child.Parent == call && child.Installed != nil {
			s.addCall(tree, child)
		}
	}
	for name, attr := range mod.Locals {
		s.object("local." + name).reads = s.resolve(attr.Expr.Variables())
	}
	for _, o := range listed {
		s.link(o, own.Providers(o.local))
	}
}

// prefixOf begins the addresses in the module that a call leads to, which is the root module if it is nil.
func prefixOf(call *module.Child) string {
	if call == nil {
		return ""
	}
	return module.CallAddress(call.Key) + "."
}

// addressOf names the object to which a block belongs, or returns "".
func addressOf(block *hcl.Block) string {
	switch block.Type {
	case "variable": // what its validation reads is no part of its value
		return ""
	case "terraform":
		return settingsAddress
	case "import":
		if to := module.Attribute(block.Body, "to"); to != nil {
			return firstSubject(to.Expr)
		}
	}
	return module.BlockAddress(block)
}

func (s scope) addCall(tree *module.Tree, child *module.Child) {
	o := s.object("module." + child.Name)
	_, native := child.Block.Body.(*hclsyntax.Body)
	keys, known := s.forecasts[child.Parent].instanceKeys(child.Block)
	if o.open = native && len(o.blocks) == 1 && known; o.open {
		o.instanceKeys = keys
		s.addModule(tree, child, child.Installed)
		return
	}
	for _, other := range tree.Children {
		if other.Installed != nil && strings.HasPrefix(other.Key+".", child.Key+".") {
			o.below = append(o.below, other.Installed)
		}
	}
}

// link sets what an object reads.
func (s scope) link(o *object, providers []string) {
	for _, provider := range providers {
		o.reads.objects = append(o.reads.objects, s.prefix+provider)
	}
	if o.open {
		s.linkCall(o)
	}
	for _, block := range o.blocks {
		if !o.open {
			o.reads.add(s.resolve(module.References(block.Body)))
		}
		for _, attr := range keysOf(block) {
			o.keys = append(o.keys, key{attr, s.resolve(attr.Expr.Variables())})
		}
	}
}

// linkCall has each variable of a called module read its argument.
func (s scope) linkCall(call *object) {
	address := s.prefix + call.local
	for name, attr := range call.blocks[0].Body.(*hclsyntax.Body).Attributes {
		if reads := s.resolve(attr.Expr.Variables()); slices.Contains([]string{"depends_on", "source", "version", "count", "for_each"}, name) {
			call.reads.add(reads)
		} else if name != "providers" {
			s.objects[address+".var."+name] = &object{local: "var." + name, reads: reads}
		}
	}
	whole := &object{reads: dependence{objects: []string{address}}}
	for inner, o := range s.objects {
		if strings.HasPrefix(inner, address+".") {
			o.reads.objects, whole.reads.objects = append(o.reads.objects, address), append(whole.reads.objects, inner)
		}
	}
	s.objects[address+wholeCall] = whole
}

func (d *dependence) add(more dependence) {
	d.objects, d.variables = append(d.objects, more.objects...), append(d.variables, more.variables...)
}

// resolve finds the objects that references in the scope's module name.
func (s scope) resolve(reads []hcl.Traversal) (d dependence) {
	for _, read := range reads {
		name, steps := module.Subject(read)
		if steps == 0 {
			continue
		}
		if name = s.prefix + name; s.objects[name] != nil && s.objects[name].open {
			name += s.objects[name].part(read[steps:])
		}
		if d.objects = append(d.objects, name); s.prefix == "" && read.RootName() == "var" {
			d.variables = append(d.variables, read)
		}
	}
	return d
}

// part says what the steps after the address of an open call read: one output, or all of the call, as after a key
// that is written as an attribute.
func (o *object) part(steps hcl.Traversal) string {
	if !slices.Contains(o.instanceKeys, "") {
		if len(steps) == 0 || stepName(steps[0]) != "" {
			return wholeCall
		}
		steps = steps[1:]
	}
	if len(steps) == 0 || stepName(steps[0]) == "" {
		return wholeCall
	}
	return ".output." + stepName(steps[0])
}

// keysOf lists the arguments of a block that the engine must know in a plan.
func keysOf(block *hcl.Block) []*hcl.Attribute {
	found := attributes(block.Body, "count", "for_each")
	if block.Type == "import" {
		found = append(found, attributes(block.Body, "id", "identity", "to")...)
	}
	for _, attr := range attributes(block.Body, "provider", "providers") {
		if slices.ContainsFunc(attr.Expr.Variables(), func(read hcl.Traversal) bool {
			return slices.Contains([]string{"var", "local", "each"}, read.RootName())
		}) {
			found = append(found, attr) // it picks one instance of a provider
		}
	}
	for _, lifecycle := range module.Blocks(block.Body, "lifecycle") {
		found = append(found, attributes(lifecycle.Body, "enabled")...)
		for _, trigger := range module.Blocks(lifecycle.Body, "action_trigger") {
			found = append(found, attributes(trigger.Body, "condition")...)
		}
	}
	return found
}

// needs returns the named objects and all that they read, directly or not.
func (r *references) needs(addresses ...string) []string {
	return append(graph.Reach(addresses, 0, func(address string) []string {
		if o := r.objects[address]; o != nil {
			return o.reads.objects
		}
		return nil
	}), addresses...)
}

// dependents returns all that reads an object, directly or not.
func (r *references) dependents(address string) []string {
	return graph.Reach([]string{address}, 0, func(address string) []string { return r.readBy[address] })
}

func (r *references) addresses() []string { return slices.Sorted(maps.Keys(r.objects)) }

// variableName returns x for var.x or local.x, and "" for an index in its place.
func variableName(read hcl.Traversal) string { return stepName(read[1]) }

func stepName(step hcl.Traverser) string {
	attr, _ := step.(hcl.TraverseAttr)
	return attr.Name
}

func firstSubject(expr hcl.Expression) string {
	reads := expr.Variables()
	if read, diags := hcl.AbsTraversalForExpr(expr); !diags.HasErrors() { // in JSON it is a plain string
		reads = []hcl.Traversal{read}
	}
	return subject(reads...)
}

// subject returns the address of the first object that reads name, or "".
func subject(reads ...hcl.Traversal) string {
	if subjects := module.Subjects(reads); len(subjects) > 0 {
		return subjects[0]
	}
	return ""
}

func attributes(body hcl.Body, names ...string) (found []*hcl.Attribute) {
	for _, name := range names {
		if attr := module.Attribute(body, name); attr != nil {
			found = append(found, attr)
		}
	}
	return found
}
