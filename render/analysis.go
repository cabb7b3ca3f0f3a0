package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// analysis is what an expression refers to. It is the same for every item, and made once.
type analysis struct {
	needs

	// The lists hold what the expression names itself. withLocals leads to what its locals name.
	expr       hcl.Expression
	paths      []hcl.Traversal // all references
	names      []string        // the names that enclosing blocks and expressions declare
	variables  []hcl.Traversal
	locals     []*local
	engineRefs []hcl.Traversal // the references that only the engine can resolve
	reads      []string        // the resources, data sources and modules among them
	workspace  bool

	contexts [2]*hcl.EvalContext // by view; made on first use
	guarded  bool                // the guard covers it
	known    *bool               // whether the variables and locals in paths are wholly known; found on first use
	awaited  *[]value.Awaited    // the outputs of other units that its variables wait for; found on first use
}

// needs sums up what a value depends on, through any number of locals.
type needs struct {
	secret       bool // some variable or local has a marked part
	undeclared   bool // the engine does not know that such a part is a secret
	makesSecrets bool // it calls a function that gives a secret in both views
	impure       bool // it reads files or paths, or calls a function that is never folded
	needsProbe   bool // it reads a resource, a data source or a module, or calls a provider's function
	// fromCaller is set if that happens in the call of this module. A guard of all blocks must not depend on such a variable.
	fromCaller bool
	unchecked  bool // the caller has it from an answer that is Unchecked
	// obstacle is the first part that can never be known while rendering.
	obstacle *hcl.Diagnostic
}

func (n *needs) add(other needs) {
	n.secret = n.secret || other.secret
	n.undeclared = n.undeclared || other.undeclared
	n.makesSecrets = n.makesSecrets || other.makesSecrets
	n.impure = n.impure || other.impure
	n.needsProbe = n.needsProbe || other.needsProbe
	n.fromCaller = n.fromCaller || other.fromCaller
	n.unchecked = n.unchecked || other.unchecked
	n.obstacle = cmp.Or(n.obstacle, other.obstacle)
}

// withLocals lists some analyses, and those of all the locals that they lead to, each once.
func withLocals(starts ...*analysis) []*analysis {
	all, seen := slices.Clone(starts), map[*local]bool{}
	for i := 0; i < len(all); i++ {
		for _, l := range all[i].locals {
			if !seen[l] && l.analysis != nil {
				seen[l], all = true, append(all, l.analysis)
			}
		}
	}
	return all
}

// readsOf lists the resources, data sources and modules that expressions read, also through locals.
func readsOf(starts ...*analysis) (reads []string) {
	for _, a := range withLocals(starts...) {
		reads = append(reads, a.reads...)
	}
	slices.Sort(reads)
	return slices.Compact(reads)
}

// union appends to list what it lacks of more.
func union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func (n *needs) setObstacle(at hcl.Range, detail string) {
	if n.obstacle == nil {
		n.obstacle = &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Value is not known while rendering", Detail: detail, Subject: &at}
	}
}

// isConstant reports whether the expression refers to nothing.
func (a *analysis) isConstant() bool { return len(a.paths) == 0 }

// namesInput reports whether the expression names a variable, a local or the workspace.
func (a *analysis) namesInput() bool { return a.workspace || len(a.variables)+len(a.locals) > 0 }

func (s scope) analyze(expr hcl.Expression) *analysis {
	if a := s.cache.analyses[expr]; a != nil {
		return a
	}
	a := &analysis{expr: expr, paths: expr.Variables()}
	for _, path := range a.paths {
		s.analyzeReference(a, path)
	}
	for _, call := range callsIn(expr) {
		s.analyzeCall(a, call)
	}
	s.cache.analyses[expr] = a
	return a
}

func (s scope) analyzeReference(a *analysis, path hcl.Traversal) {
	root := path.RootName()
	if s.names.lookup(root) != nil {
		a.names = union(a.names, []string{root})
		return
	}
	subject, steps := module.Subject(path)
	name := strings.TrimPrefix(subject, root+".")
	switch {
	case root == "var" && s.module.Variables[name] != nil:
		s.analyzeVariable(a, path, name)
	case root == "local" && s.module.Locals[name] != nil:
		a.locals = append(a.locals, s.local(name))
		a.add(s.local(name).needsAt(path.SourceRange()))
	case subject == "terraform.workspace" || subject == "tofu.workspace" && s.module.OpenTofu:
		a.workspace = true
	case subject == "path.module" || subject == "path.root" || subject == "path.cwd":
		a.impure = true
	case steps > 0 && (root == "var" || root == "local"):
		a.engineRefs = append(a.engineRefs, path)
		if !s.input.Validating { // the engine reports it, unless a file that is generated later declares it
			a.setObstacle(path.SourceRange(), "The module does not declare "+subject+".")
		}
	case steps > 0 && isInstanceKey(path):
		a.engineRefs = append(a.engineRefs, path)
		a.setObstacle(path.SourceRange(), "All instances of a block with for_each or count share one value here, so it cannot use "+subject+
			`. Write expand "item" { for_each = ... } in their place, which gives each item a block of its own, and use item.key and item.value.`)
	case steps == 0 || isReserved(root) && root != "module" && root != "data":
		a.engineRefs = append(a.engineRefs, path)
		a.setObstacle(path.SourceRange(), "Only the engine can evaluate "+module.FormatAddress(path[:min(2, len(path))])+".")
	default:
		a.engineRefs = append(a.engineRefs, path)
		a.reads, a.needsProbe = append(a.reads, subject), true
	}
}

func (s scope) analyzeVariable(a *analysis, path hcl.Traversal, name string) {
	a.variables = append(a.variables, path)
	a.add(s.variables.needs[name])
	if _, set := s.input.Variables[name]; !set && !s.input.Validating {
		a.setObstacle(path.SourceRange(), "The variable var."+name+" has no value. Set it in inputs, with -var or in a variable file.")
	}
}

func (s scope) analyzeCall(a *analysis, call *hclsyntax.FunctionCallExpr) {
	name := strings.TrimPrefix(call.Name, "core::")
	a.makesSecrets = a.makesSecrets || s.makesSecrets(name)
	_, evaluable := s.functions[call.Name]
	switch {
	case strings.HasPrefix(name, "provider::"):
		a.needsProbe, a.impure = true, true
	case !evaluable:
		a.impure = true
		a.setObstacle(call.NameRange, "Only the engine can call "+name+", if there is such a function.")
	case !funcs.Pure(name) || name == "sensitive" || name == "nonsensitive":
		a.impure = true
	}
}

// callsIn lists the function calls in an expression of either syntax.
func callsIn(expr hcl.Expression) (calls []*hclsyntax.FunctionCallExpr) {
	if native, ok := expr.(hclsyntax.Expression); ok {
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
			if call, ok := node.(*hclsyntax.FunctionCallExpr); ok {
				calls = append(calls, call)
			}
			return nil
		})
		return calls
	}
	parts, _ := hcl.ExprList(expr)
	pairs, _ := hcl.ExprMap(expr)
	for _, pair := range pairs {
		parts = append(parts, pair.Key, pair.Value)
	}
	for _, part := range parts {
		calls = append(calls, callsIn(part)...)
	}
	// Without a context a JSON string evaluates to the source of its template.
	if text, diags := expr.Value(nil); len(parts) == 0 && !diags.HasErrors() && isText(text) {
		if parsed, diags := hclsyntax.ParseTemplate([]byte(text.AsString()), expr.Range().Filename, expr.Range().Start); !diags.HasErrors() {
			return callsIn(parsed)
		}
	}
	return calls
}

// isReserved reports whether the engine gives a name a meaning of its own at the start of a reference.
func isReserved(name string) bool {
	switch name {
	case "var", "local", "module", "data", "ephemeral", "path", "terraform", "tofu", "each", "count", "self", "action":
		return true
	}
	return false
}

// computable reports whether a render can evaluate an expression as the engine would, given the values that it names.
func (s scope) computable(a *analysis) bool {
	isShadowed := func(name string) bool { return s.names.lookup(name).element == nil }
	return !a.needsProbe && !a.impure && a.obstacle == nil && !slices.ContainsFunc(a.names, isShadowed)
}

// writesOut reports whether an expression's value is to stand in its place. That is so only for what comes from the item,
// so that the value of any other variable stays out of the rendered files. A called module cannot refer to this
// one's variables, so its patch gets all values.
func (s scope) writesOut(a *analysis) bool {
	return (s.needsLiterals() || !a.namesInput()) && s.foldable(a)
}

// foldable reports whether the masked view gives an expression's value, and its failure can be taken for the engine's.
// All that it refers to must be known: an operand can decide the result's type even where it is not used.
func (s scope) foldable(a *analysis) bool {
	if !s.computable(a) {
		return false
	}
	if a.known == nil {
		ctx := s.context(a, maskedView)
		a.known = new(!slices.ContainsFunc(a.paths, func(path hcl.Traversal) bool {
			return s.names.lookup(path.RootName()) == nil && hasUnknown(ctx.Variables[path.RootName()], path[1:])
		}))
	}
	return *a.known && !slices.ContainsFunc(a.paths, func(path hcl.Traversal) bool {
		bound := s.names.lookup(path.RootName())
		return bound != nil && bound.isPartial() && hasUnknown(bound.value(maskedView), path[1:])
	})
}

func hasUnknown(val cty.Value, path hcl.Traversal) bool {
	part, diags := path.TraverseRel(val)
	return !diags.HasErrors() && !part.IsWhollyKnown()
}

// inputs lists, in order, what a value comes from that can change without a new render.
func (a *analysis) inputs() (names []string) {
	for _, a := range withLocals(a) {
		names = append(names, module.Subjects(a.variables)...)
		for _, l := range a.locals {
			if !module.IsTemplate(l.attr.Range.Filename) { // a template's own are frozen in the render
				names = append(names, "local."+l.attr.Name)
			}
		}
		if a.workspace {
			names = append(names, workspaceName)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
