package preview

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/module"
)

// settingsAddress stands for the terraform blocks, which have no address of their own.
const settingsAddress = "terraform"

// references adds to a root module's graph just what each object reads, since part of a variable may be known.
type references struct {
	*module.Graph
	reads map[string][]hcl.Traversal
	keys  map[string][]*hcl.Attribute // what the engine must know to plan an object at all, such as its count
}

func newReferences(mod *module.Module) *references {
	blocks := slices.Concat(mod.Blocks, mod.Overrides)
	r := &references{Graph: module.NewGraph(blocks), reads: map[string][]hcl.Traversal{}, keys: map[string][]*hcl.Attribute{}}
	for name, attr := range mod.Locals {
		r.reads["local."+name] = attr.Expr.Variables()
	}
	for _, block := range blocks {
		address := module.BlockAddress(block)
		switch block.Type {
		case "variable": // what its validation reads is no part of its value
			continue
		case "terraform":
			address = settingsAddress
		case "import":
			for _, to := range attributes(block.Body, "to") {
				address = firstSubject(to.Expr)
			}
			r.keys[address] = append(r.keys[address], attributes(block.Body, "id", "identity")...)
		}
		r.reads[address] = append(r.reads[address], module.References(block.Body)...)
		r.keys[address] = append(r.keys[address], attributes(block.Body, "count", "for_each")...)
		for _, lifecycle := range module.Blocks(block.Body, "lifecycle") {
			r.keys[address] = append(r.keys[address], attributes(lifecycle.Body, "enabled")...)
		}
	}
	delete(r.reads, "")
	delete(r.keys, "")
	return r
}

// variablesBehind returns the traversals of variables that reads amount to, through locals, resources and all else.
func (r *references) variablesBehind(reads []hcl.Traversal) []hcl.Traversal {
	all := slices.Clone(reads)
	for _, address := range r.Needs(module.Subjects(reads)...) {
		all = append(all, r.reads[address]...)
	}
	return slices.DeleteFunc(all, func(read hcl.Traversal) bool { return read.RootName() != "var" || len(read) < 2 })
}

// variableName returns x for var.x or local.x, and "" for an index in its place.
func variableName(read hcl.Traversal) string {
	attr, _ := read[1].(hcl.TraverseAttr)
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
