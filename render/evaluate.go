package render

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/hclfile"
	"furrow/internal/render/address"
)

// evaluate gives an expression's value. What only the engine knows is unknown in it.
func (s scope) evaluate(expr hcl.Expression, which view) (value cty.Value, diags hcl.Diagnostics) {
	a := s.analyze(expr)
	ctx := s.context(expr, a, which)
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
			value, diags = cty.DynamicVal, hclfile.Errorf(expr.Range(), "Invalid expression", "It cannot be evaluated with these values.")
		}
	}()
	return expr.Value(ctx)
}

func (b *binding) value(which view) cty.Value {
	switch {
	case b.element == nil:
		return cty.DynamicVal
	case b.iterator:
		return b.object.in(which)
	}
	return b.element.in(which)
}

// context holds all that an expression names, except for what changes from item to item.
func (s scope) context(expr hcl.Expression, a *analysis, which view) *hcl.EvalContext {
	if ctx := a.contexts[which]; ctx != nil {
		return ctx
	}
	locals := map[string]cty.Value{}
	for _, name := range a.locals {
		locals[name] = s.localValue(name, which)
	}
	dir, _ := filepath.Abs(s.Module.Dir)
	workspace := cty.ObjectVal(map[string]cty.Value{"workspace": cty.StringVal(s.Workspace)})
	roots := map[string]cty.Value{
		"var":       s.variables.in(which),
		"local":     cty.ObjectVal(locals),
		"terraform": workspace,
		"tofu":      workspace,
		"path": cty.ObjectVal(map[string]cty.Value{
			"module": cty.StringVal("."), "root": cty.StringVal("."), "cwd": cty.StringVal(filepath.ToSlash(dir)),
		}),
	}
	for _, path := range a.objects {
		s.addObject(roots, path)
	}
	standIns := &hcl.EvalContext{Functions: map[string]function.Function{}}
	for _, call := range s.callsIn(expr) {
		standIns.Functions[call.Name] = engineOnly()
	}
	ctx := standIns.NewChild()
	ctx.Variables, ctx.Functions = roots, s.functions
	a.contexts[which] = ctx
	return ctx
}

// addObject makes a reference resolve to an unknown value or, for a group, to a map of them.
func (s scope) addObject(roots map[string]cty.Value, path hcl.Traversal) {
	subject, steps := address.Subject(path)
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

// local is a local value of the module, analyzed and evaluated on first use.
type local struct {
	attr     *hcl.Attribute
	analysis *analysis // nil while it is being analyzed
	values   [2]*cty.Value
	failure  hcl.Diagnostics // of the real view
}

func (r *renderer) local(name string) *local {
	l := r.locals[name]
	if l == nil {
		l = &local{attr: r.Module.Locals[name]}
		r.locals[name] = l
		l.analysis = r.scope(nil, nil).analyze(l.attr.Expr)
	}
	return l
}

func (l *local) needsAt(reference hcl.Range) *needs {
	n := &needs{through: []*local{l}}
	if l.analysis == nil {
		n.block(reference, "The value of local."+l.attr.Name+" depends on itself.")
	} else {
		n.add(&l.analysis.needs)
	}
	return n
}

// localValue is unknown for a local that fails. That is an error of the render only where its value must be known.
func (r *renderer) localValue(name string, which view) cty.Value {
	l := r.local(name)
	if l.values[which] == nil {
		l.values[which] = new(cty.DynamicVal)
		s := r.scope(nil, nil)
		if which == maskedView && !s.foldable(l.analysis) {
			return cty.DynamicVal
		}
		if value, diags := s.evaluate(l.attr.Expr, which); !diags.HasErrors() {
			l.values[which] = &value
		} else if which == realView {
			l.failure = s.discreetly(l.attr.Expr, diags)
		}
	}
	return *l.values[which]
}

// discreetly returns the errors of a real evaluation in a form that cannot quote a secret.
func (s scope) discreetly(expr hcl.Expression, diags hcl.Diagnostics) hcl.Diagnostics {
	if !s.isVeiled(s.analyze(expr)) {
		return diags
	}
	if _, safe := s.evaluate(expr, maskedView); safe.HasErrors() {
		return safe
	}
	hidden := make(hcl.Diagnostics, len(diags))
	for i, diag := range diags {
		hidden[i] = &hcl.Diagnostic{
			Severity: diag.Severity, Summary: diag.Summary, Subject: diag.Subject,
			Detail: "The details are hidden, because the expression uses a value that may be sensitive.",
		}
	}
	return hidden
}

// isVeiled reports whether the two views of an expression can differ.
func (s scope) isVeiled(a *analysis) bool {
	return a.secret || slices.ContainsFunc(s.elements(a), func(e *element) bool { return e.veiled })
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

func isText(v cty.Value) bool {
	return v.Type() == cty.String && v.IsKnown() && !v.IsNull()
}
