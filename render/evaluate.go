package render

import (
	"maps"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
)

// evaluate gives an expression's value. What only the engine knows is unknown in it.
func (s scope) evaluate(expr hcl.Expression, which view) (value cty.Value, diags hcl.Diagnostics) {
	a := s.analyze(expr)
	ctx := s.context(a, which)
	if len(a.names) > 0 {
		ctx = ctx.NewChild()
		ctx.Variables = make(map[string]cty.Value, len(a.names))
		for _, name := range a.names {
			ctx.Variables[name] = s.names.lookup(name).value(which)
		}
	}
	defer func() {
		// cty panics on some odd operands, with a message that may quote them.
		if recover() != nil {
			value, diags = cty.DynamicVal, syntax.Errorf(expr.Range(), "Invalid expression", "It cannot be evaluated with these values.")
		}
	}()
	return expr.Value(ctx)
}

// context holds all that an expression names, except for what changes from item to item.
func (s scope) context(a *analysis, which view) *hcl.EvalContext {
	if ctx := a.contexts[which]; ctx != nil {
		return ctx
	}
	locals := map[string]cty.Value{}
	for _, l := range a.locals {
		locals[l.attr.Name] = s.localValue(l.attr.Name, which)
	}
	workspace := cty.ObjectVal(map[string]cty.Value{"workspace": cty.StringVal(s.input.Workspace)})
	roots := map[string]cty.Value{
		"var":       s.variables.in(which),
		"local":     cty.ObjectVal(locals),
		"terraform": workspace,
		"tofu":      workspace,
		"path":      s.paths,
	}
	for _, path := range a.engineRefs {
		s.addObject(roots, path)
	}
	standIns := &hcl.EvalContext{Functions: map[string]function.Function{}}
	for _, call := range callsIn(a.expr) {
		standIns.Functions[call.Name] = engineOnly()
	}
	ctx := standIns.NewChild()
	ctx.Variables, ctx.Functions = roots, s.functions
	a.contexts[which] = ctx
	return ctx
}

// addObject makes a reference resolve to an unknown value or, for a group, to a map of them.
func (s scope) addObject(roots map[string]cty.Value, path hcl.Traversal) {
	subject, steps := module.Subject(path)
	value := cty.DynamicVal
	if group := s.group(subject, path.SourceRange()); group != nil && group.root != nil {
		value = group.root.shape()
	}
	root := path.RootName()
	roots[root] = withAttribute(roots[root], path[1:max(steps, 1)], value)
}

func withAttribute(object cty.Value, path hcl.Traversal, value cty.Value) cty.Value {
	if len(path) == 0 {
		return value
	}
	attrs := map[string]cty.Value{}
	if object.Type() != cty.NilType {
		if !object.IsKnown() {
			return object
		}
		maps.Copy(attrs, object.AsValueMap())
	}
	name := path[0].(hcl.TraverseAttr).Name
	attrs[name] = withAttribute(attrs[name], path[1:], value)
	return cty.ObjectVal(attrs)
}

// elements lists the elements that an expression names.
func (s scope) elements(a *analysis) (found []*element) {
	for _, name := range a.names {
		if e := s.names.lookup(name).element; e != nil {
			found = append(found, e)
		}
	}
	return found
}

// pathObject is the object that path names.
func pathObject(in Input) cty.Value {
	dir, _ := filepath.Abs(in.Modules.Dir)
	own, root := ".", "."
	if in.Called != nil {
		own = filepath.ToSlash(in.Called.Dir)
	}
	if in.Copied {
		root = own
	}
	return cty.ObjectVal(map[string]cty.Value{
		"module": cty.StringVal(own), "root": cty.StringVal(root), "cwd": cty.StringVal(filepath.ToSlash(dir)),
	})
}
