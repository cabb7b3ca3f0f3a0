package config

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// An expression is the right-hand side of one attribute. Results are remembered for each expression.
type expression struct {
	name      string
	syntax    hcl.Expression
	schema    *attrSchema // nil in a free-form block
	sees      variableSet
	isLocal   bool
	inInclude bool
	json      []byte     // its text, if that is JSON
	iteration *iteration // in an instance of an expanded block

	// again is the same text with more in scope: see [pass.secondDefault].
	again *expression

	inspected  sync.Once
	references []hcl.Traversal
	usage      usage
	calls      []string       // the functions that need binding
	metered    hcl.Expression // what to evaluate if it has a loop, or nil

	// shared holds the value once it is known to be the same for every unit.
	shared atomic.Pointer[result]
}

func (f *file) newExpression(attr *hcl.Attribute, schema *attrSchema, sees variableSet) *expression {
	e := &expression{name: attr.Name, syntax: attr.Expr, schema: schema, sees: sees}
	if _, native := attr.Expr.(hclsyntax.Expression); !native {
		e.json = attr.Expr.Range().SliceBytes(f.source)
	}
	return e
}

// part returns a sub-expression, to be evaluated in the attribute's place.
func (e *expression) part(node hcl.Expression) *expression {
	return &expression{name: e.name, syntax: node, sees: e.sees, isLocal: e.isLocal, inInclude: e.inInclude, json: e.json, iteration: e.iteration}
}

func (e *expression) at() hcl.Range { return e.syntax.Range() }

// inspect finds, once, what the expression refers to and which of bindings it calls.
func (e *expression) inspect(bindings map[string]binding) {
	e.inspected.Do(func() {
		e.references = e.syntax.Variables()
		for _, reference := range e.references {
			e.usage.add(reference)
		}
		if e.json != nil {
			if native := syntax.MeteredJSON(e.syntax, e.json); native != nil {
				e.metered = native
			}
			for name := range bindings {
				if bytes.Contains(e.json, []byte(name)) {
					e.calls = append(e.calls, name)
				}
			}
			return
		}
		_ = hclsyntax.VisitAll(e.syntax.(hclsyntax.Expression), func(node hclsyntax.Node) hcl.Diagnostics {
			switch node := node.(type) {
			case *hclsyntax.ForExpr:
				e.metered = e.syntax
			case *hclsyntax.FunctionCallExpr:
				if _, ok := bindings[node.Name]; ok && !slices.Contains(e.calls, node.Name) {
					e.calls = append(e.calls, node.Name)
				}
			}
			return nil
		})
	})
}

func (e *expression) visitCalls(visit func(*hclsyntax.FunctionCallExpr)) {
	if native, ok := e.syntax.(hclsyntax.Expression); ok {
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
				visit(call)
			}
			return nil
		})
	}
}

func (p *pass) evaluate(s *scope, e *expression) (cty.Value, error) { return p.evaluateWith(s, e, nil) }

// evaluateWith evaluates an expression with some of the functions that it calls replaced.
func (p *pass) evaluateWith(s *scope, e *expression, replaced map[string]function.Function) (cty.Value, error) {
	if p.fatal != nil {
		return cty.NilVal, p.fatal
	}
	e.inspect(p.loader.bindings)
	variables, err := p.variables(s, e)
	if err != nil {
		return cty.NilVal, err
	}
	c := &call{pass: p, scope: s, expression: e}
	node, outer := e.syntax, p.loader.functions
	if e.metered != nil {
		node, outer = e.metered, c.rounds.Context(outer)
	}
	// Always a context of its own: HCL keeps a splat's current item by context, and units run side by side.
	ctx := outer.NewChild()
	ctx.Variables = variables
	if len(e.calls) > 0 {
		ctx.Functions = c.bind()
		maps.Copy(ctx.Functions, replaced)
	}
	v, diags := guarded(node, ctx)
	if err := e.checkSize(v, c.rounds); err != nil {
		return cty.NilVal, p.abort(err)
	}
	switch {
	case p.fatal != nil:
		return cty.NilVal, p.fatal
	case diags.HasErrors():
		return p.excuse(e, v, c.redact(diags, ctx))
	case p.awaiting && p.reach&onPass != 0:
		v = value.PlaceAwaited(v, sync.OnceValue(func() []value.Awaited { return e.awaited(ctx) }))
		v = e.withSketch(v, ctx, s.file.source)
	}
	if e.schema != nil && e.schema.kind == anyKind && e.sees&seesDependency != 0 {
		v = p.blankIdle(v)
	}
	return e.conform(v)
}

// guarded evaluates an expression. The libraries panic on some values, such as a null in a
// list to be summed; that becomes an ordinary mistake, without a stack trace.
func guarded(node hcl.Expression, ctx *hcl.EvalContext) (v cty.Value, diags hcl.Diagnostics) {
	const advice = "Look for a null, or a value of an unexpected type."
	defer func() {
		if recover() != nil {
			v, diags = cty.DynamicVal, syntax.Errorf(node.Range(), "Cannot evaluate this expression", advice)
		}
	}()
	v, diags = node.Value(ctx)
	for _, diag := range diags {
		if before, _, found := strings.Cut(diag.Detail, "panic in function implementation"); found {
			diag.Detail = before + "it cannot handle its arguments. " + advice
		}
	}
	return v, diags
}

// awaited lists the outputs for which the expression's references wait.
func (e *expression) awaited(ctx *hcl.EvalContext) []value.Awaited {
	return value.AwaitedBy(cty.TupleVal(referenced(e.references, ctx)))
}

// referenced returns the value of each reference, or of as much of it as exists.
func referenced(references []hcl.Traversal, ctx *hcl.EvalContext) []cty.Value {
	var found []cty.Value
	for _, reference := range references {
		v, ok := ctx.Variables[reference.RootName()]
		for _, step := range reference[1:] {
			if !ok || !v.IsKnown() {
				break
			}
			next, diags := step.TraversalStep(v)
			if diags.HasErrors() {
				break
			}
			v = next
		}
		if ok {
			found = append(found, v)
		}
	}
	return found
}

// excuse returns the error of a failed expression, except that it lets render go on past a missing attribute, which is usually an output of a unit
// that is not applied yet. Terragrunt prints "" in its place.
func (p *pass) excuse(e *expression, v cty.Value, diags hcl.Diagnostics) (cty.Value, error) {
	missingAttribute := func(diag *hcl.Diagnostic) bool { return diag.Summary == "Unsupported attribute" }
	if !p.rendering || e.schema == nil || e.sees&seesDependency == 0 || !slices.ContainsFunc(diags, missingAttribute) {
		return cty.NilVal, syntax.Err(diags)
	}
	p.reach |= onPass
	p.loader.log.Warn("Rendering an empty value: " + syntax.Err(diags).Error())
	if e.schema.kind == anyKind && v.IsKnown() {
		return e.conform(value.Blank(v))
	}
	switch {
	case e.schema.kind == cty.String:
		return cty.StringVal(""), nil
	case e.schema.kind == cty.Bool && e.schema.required:
		return cty.False, nil
	}
	return cty.NullVal(e.schema.kind), nil
}

// conform converts a value to the type of its attribute.
func (e *expression) conform(v cty.Value) (cty.Value, error) {
	if e.schema == nil {
		return v, nil
	}
	return e.schema.conform(v, e.at())
}

// conform converts v to the type of the attribute, and refuses a null where it makes no sense.
func (a *attrSchema) conform(given cty.Value, at hcl.Range) (cty.Value, error) {
	v, err := convert.Convert(given, a.kind)
	if err != nil && value.IsSecret(given) { // the reason could quote a key
		return cty.NilVal, errorAt(at, "Unsuitable value", "%s must be of type %s.", a.name, a.kind.FriendlyNameForConstraint())
	}
	if err != nil {
		return cty.NilVal, errorAt(at, "Unsuitable value", "%s must be of type %s: %s.", a.name, a.kind.FriendlyNameForConstraint(), err)
	}
	if a.required && a.kind.IsPrimitiveType() && v.IsNull() {
		return cty.NilVal, errorAt(at, "Unsuitable value", "%s is required, so it must not be null.", a.name)
	}
	if bare, _ := v.Unmark(); a.kind.IsCollectionType() && a.kind.ElementType() == cty.String && bare.IsKnown() && !bare.IsNull() {
		for _, element := range bare.Elements() {
			if element.IsNull() {
				return cty.NilVal, errorAt(at, "Unsuitable value", "%s must hold only strings, but one of its elements is null.", a.name)
			}
		}
	}
	return v, nil
}

// redact withholds the details of the errors that can quote a value, where that value may be a secret.
func (c *call) redact(diags hcl.Diagnostics, ctx *hcl.EvalContext) hcl.Diagnostics {
	const withheld = "The details are withheld because they could quote a secret."
	for _, diag := range diags {
		failed, isCall := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag)
		quotes := diag.Summary == "Invalid function argument" || diag.Summary == "Error in function call" ||
			diag.Summary == "Duplicate object key" || diag.Summary == "Inconsistent conditional result types"
		if !quotes || !c.touchesSecret(diag, ctx) {
			continue
		}
		diag.Detail = withheld
		if isCall && failed.CalledFunctionName() != "" {
			diag.Detail = fmt.Sprintf("The call to %s failed. %s", failed.CalledFunctionName(), withheld)
		}
	}
	return diags
}

func (c *call) touchesSecret(diag *hcl.Diagnostic, ctx *hcl.EvalContext) bool {
	// The variables of a for expression lose the marks of their collection, so inside one
	// any secret of the attribute counts.
	within := func(hcl.Range) bool { return true }
	if diag.Context != nil && diag.EvalContext == ctx && c.expression.json == nil {
		within = func(at hcl.Range) bool { return at != *diag.Context && diag.Context.ContainsOffset(at.Start.Byte) }
	}
	var references []hcl.Traversal
	for _, reference := range c.expression.references {
		if within(reference.SourceRange()) {
			references = append(references, reference)
		}
	}
	secret := slices.ContainsFunc(referenced(references, ctx), value.IsSecret) || (c.gaveSecret && c.expression.json != nil)
	c.expression.visitCalls(func(inner *hclsyntax.FunctionCallExpr) {
		source := inner.Name == "sensitive" || (c.gaveSecret && (inner.Name == "sops_decrypt_file" || inner.Name == readFunction))
		secret = secret || (source && within(inner.Range()))
	})
	return secret
}
