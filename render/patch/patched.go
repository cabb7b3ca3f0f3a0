package patch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// Patched is the name by which a patch refers to the module that it changes: patched.value is the expression that the
// argument had, and patched.var.NAME and patched.local.NAME are that module's own.
const Patched = "patched"

// UsesPatched reports whether an expression has a reference that begins with Patched.
func UsesPatched(expr hcl.Expression) bool {
	return slices.ContainsFunc(expr.Variables(), func(path hcl.Traversal) bool { return path.RootName() == Patched })
}

// original is a block of the patched module, or a block within it. It has one body for each file that has a say in it,
// those of override files last.
type original struct {
	module *module.Module
	kind   string
	bodies []hcl.Body
	// repeated is set if the patch's block takes the place of several blocks, or of a dynamic one.
	repeated bool
}

// resolve returns a patch's body without references to Patched.
func (p Patch) resolve(mod *module.Module, change fragment) ([]byte, error) {
	resource := original{module: mod, kind: "resource"}
	for _, block := range slices.Concat(mod.Blocks, mod.Overrides) {
		if block.Type == "resource" && slices.Equal(block.Labels, []string{p.Type, p.Name}) {
			resource.bodies = append(resource.bodies, block.Body)
		}
	}
	edits, err := resource.edits(change)
	return syntax.Splice(change.source, edits), err
}

func (o original) edits(change fragment) (edits []syntax.Edit, err error) {
	for _, attr := range attributesInOrder(change.body) {
		if !UsesPatched(attr.Expr) {
			continue
		}
		rewrite := o.substitute
		if isStatic(o.kind, attr.Name) || o.kind == "lifecycle" && attr.Name != "enabled" {
			rewrite = o.compute
		}
		text, err := rewrite(change, attr)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", attr.Name, err)
		}
		if text != "" {
			text = attr.Name + " = " + text
		}
		edits = append(edits, syntax.Replace(attr.SrcRange, text))
	}
	for _, block := range change.body.Blocks {
		inner, err := o.inside(block).edits(change.inside(block))
		if err != nil {
			return nil, err
		}
		edits = append(edits, inner...)
	}
	return edits, nil
}

// inside finds the block that one of the patch stands for. An override's blocks take the place of all of their type,
// except for lifecycle, which the engine merges argument by argument.
func (o original) inside(block *hclsyntax.Block) original {
	inner := original{module: o.module, kind: block.Type, repeated: o.repeated}
	switch {
	case block.Type == "dynamic" && len(block.Labels) == 1:
		inner.kind = block.Labels[0]
	case block.Type == "content":
		return o
	}
	for _, body := range o.bodies {
		blocks, dynamic := module.Blocks(body, inner.kind), hasDynamic(body, inner.kind)
		if len(blocks) == 0 && !dynamic {
			continue
		}
		if inner.kind != "lifecycle" {
			inner.bodies = nil
		}
		if inner.repeated = o.repeated || dynamic || len(blocks) > 1; !inner.repeated {
			inner.bodies = append(inner.bodies, blocks[0].Body)
		}
	}
	return inner
}

// argument returns the expression that is in effect, or nil if the argument is absent.
func (o original) argument(name string) (hcl.Expression, error) {
	if o.repeated {
		return nil, fmt.Errorf("patched.value has no single meaning, because the resource has several %s blocks or a dynamic one", o.kind)
	}
	for i, body := range slices.Backward(o.bodies) {
		attr := module.Attribute(body, name)
		if attr == nil {
			if len(module.Blocks(body, name)) > 0 || hasDynamic(body, name) {
				return nil, errors.New("patched.value has no meaning, because the resource writes this as blocks")
			}
			continue
		}
		// The engine takes neither of these from an override file.
		items, diags := hcl.ExprList(attr.Expr)
		if i == 0 || o.kind != "lifecycle" || name != "replace_triggered_by" && (diags.HasErrors() || len(items) > 0) {
			return attr.Expr, nil
		}
	}
	return nil, nil
}

// substitute writes an ordinary argument, with the patched module's own expressions in it.
func (o original) substitute(change fragment, attr *hclsyntax.Attribute) (string, error) {
	var edits []syntax.Edit
	for _, path := range attr.Expr.Variables() {
		if path.RootName() != Patched {
			continue
		}
		text, steps, err := o.reference(path, attr.Name)
		if err != nil {
			return "", err
		}
		edits = append(edits, syntax.Replace(path[:steps].SourceRange(), text))
	}
	at := attr.Expr.Range()
	return string(syntax.Splice(change.source[:at.End.Byte], edits)[at.Start.Byte:]), nil
}

// reference gives the text for the first steps of a reference to Patched.
func (o original) reference(path hcl.Traversal, argument string) (text string, steps int, err error) {
	steps = min(3, len(path))
	switch kind, name, _ := strings.Cut(strings.TrimPrefix(module.FormatAddress(path[:steps]), Patched+"."), "."); {
	case module.FormatAddress(path[:min(2, steps)]) == Patched+".value":
		expr, err := o.argument(argument)
		if expr == nil {
			return "null", 2, err
		}
		text, err := o.nativeText(expr)
		return "(" + endHeredoc(text, nil) + ")", 2, err
	case kind == "var" && o.module.Variables[name] != nil, kind == "local" && o.module.Locals[name] != nil:
		return kind + "." + name, steps, nil
	case kind == "var" && name != "":
		return "", 0, fmt.Errorf("the module has no variable %q. It has: %s", name, strings.Join(slices.Sorted(maps.Keys(o.module.Variables)), ", "))
	case kind == "local" && name != "":
		return "", 0, fmt.Errorf("the module has no local %q. It has: %s", name, strings.Join(slices.Sorted(maps.Keys(o.module.Locals)), ", "))
	}
	return "", 0, errors.New("write patched.value, patched.var.NAME or patched.local.NAME")
}

// nativeText gives the source of an expression in HCL's native syntax, whichever syntax its file has.
func (o original) nativeText(expr hcl.Expression) (string, error) {
	if _, native := expr.(hclsyntax.Expression); native {
		return string(o.module.Text(expr.Range())), nil
	}
	items, notList := hcl.ExprList(expr)
	pairs, notMap := hcl.ExprMap(expr)
	for _, pair := range pairs {
		items = append(items, pair.Key, pair.Value)
	}
	texts := make([]string, len(items))
	for i, item := range items {
		var err error
		if texts[i], err = o.nativeText(item); err != nil {
			return "", err
		}
	}
	switch constant, _ := expr.Value(nil); { // without a context a JSON string is the source of its template
	case !notList.HasErrors():
		return value.TupleOf(texts, value.OneLine), nil
	case !notMap.HasErrors():
		var lines []string
		for pair := range slices.Chunk(texts, 2) {
			lines = append(lines, "("+pair[0]+") = "+pair[1])
		}
		return "{ " + strings.Join(lines, ", ") + " }", nil
	case constant.Type() == cty.String:
		return quoteTemplate(constant.AsString())
	default:
		return value.Literal(constant, value.OneLine), nil
	}
}

// quoteTemplate puts a template in quotes. Only its literal text is escaped, and not the expressions within it.
func quoteTemplate(template string) (string, error) {
	tokens, diags := hclsyntax.LexTemplate([]byte(template), "", hcl.InitialPos)
	if diags.HasErrors() {
		return "", diags
	}
	var edits []syntax.Edit
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenStringLit {
			edits = append(edits, syntax.Replace(token.Range, strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(string(token.Bytes))))
		}
	}
	return `"` + string(syntax.Splice([]byte(template), edits)) + `"`, nil
}

// compute writes a meta-argument, in which the engine evaluates nothing. It is empty for a null, which changes nothing.
func (o original) compute(change fragment, attr *hclsyntax.Attribute) (string, error) {
	was, err := o.argument(attr.Name)
	if err != nil {
		return "", err
	}
	if !isStatic(o.kind, attr.Name) {
		return computeFlag(attr.Expr, was)
	}
	if attr.Name == "provider" {
		if was == nil {
			return computePath(attr.Expr, cty.NullVal(cty.String))
		}
		return computePath(attr.Expr, cty.StringVal(o.pathText(was)))
	}
	var had []string
	if was != nil {
		items, diags := hcl.ExprList(was)
		if diags.HasErrors() {
			return o.pathText(was), nil // all
		}
		for _, item := range items {
			had = append(had, o.pathText(item))
		}
	}
	var list []string
	items, _ := hcl.ExprList(attr.Expr) // a render writes these arguments in brackets
	for _, item := range items {
		if !UsesPatched(item) {
			list = append(list, change.text(item.Range()))
			continue
		}
		more, err := computePaths(item, had)
		if err != nil {
			return "", err
		}
		list = append(list, more...)
	}
	seen := map[string]bool{}
	return value.TupleOf(slices.DeleteFunc(list, func(path string) (repeated bool) {
		repeated, seen[path] = seen[path], true
		return repeated
	}), value.OneLine), nil
}

// pathText gives a path or a reference of the patched module in the spelling that a render gives those of a patch.
func (o original) pathText(expr hcl.Expression) string {
	text := string(o.module.Text(expr.Range()))
	if quoted, diags := expr.Value(nil); !diags.HasErrors() && quoted.Type() == cty.String && !quoted.IsNull() {
		text = quoted.AsString()
	}
	if path, err := module.ParseAddress(text); err == nil {
		return module.FormatAddress(path)
	}
	if path, diags := hcl.AbsTraversalForExpr(expr); !diags.HasErrors() { // such as rule.0.port
		return module.FormatAddress(path)
	}
	return text
}

// evaluate computes a meta-argument in which only patched.value is left to fill in.
func evaluate(expr hcl.Expression, was cty.Value) (cty.Value, error) {
	result, diags := expr.Value(&hcl.EvalContext{
		Variables: map[string]cty.Value{Patched: cty.ObjectVal(map[string]cty.Value{"value": was})},
		Functions: funcs.Engine(".", true),
	})
	if diags.HasErrors() {
		return cty.NilVal, errors.New(strings.TrimSuffix(diags[0].Summary+". "+diags[0].Detail, "."))
	}
	return value.Plain(result), nil
}

func computeFlag(expr, was hcl.Expression) (string, error) {
	flag := cty.NullVal(cty.Bool)
	if was != nil {
		var diags hcl.Diagnostics
		if flag, diags = was.Value(nil); diags.HasErrors() {
			return "", errors.New("patched.value is not known, because the module computes it")
		}
	}
	flag, err := evaluate(expr, flag)
	if err == nil {
		flag, err = convert.Convert(flag, cty.Bool)
	}
	if err != nil || flag.IsNull() {
		return "", err
	}
	return value.Literal(flag, value.OneLine), nil
}

func computePath(expr hcl.Expression, was cty.Value) (string, error) {
	result, err := evaluate(expr, was)
	if err != nil {
		return "", err
	}
	paths, err := pathsIn(result, nil)
	if len(paths) > 1 {
		return "", errors.New("it names several providers")
	}
	return strings.Join(paths, ""), err
}

func computePaths(expr hcl.Expression, had []string) ([]string, error) {
	result, err := evaluate(expr, funcs.Strings(had))
	if err != nil {
		return nil, err
	}
	return pathsIn(result, had)
}

// pathsIn reads any nesting of lists of strings. A string must parse as a path, so that it cannot bring in other code,
// unless the module had it already.
func pathsIn(val cty.Value, had []string) (paths []string, err error) {
	switch {
	case val.IsNull():
		return nil, nil
	case val.Type() == cty.String && slices.Contains(had, val.AsString()):
		return []string{val.AsString()}, nil
	case val.Type() == cty.String:
		path, err := module.ParseAddress(val.AsString())
		if err != nil {
			return nil, fmt.Errorf("%q is not a path: %w", val.AsString(), err)
		}
		return []string{module.FormatAddress(path)}, nil
	case !val.CanIterateElements():
		return nil, fmt.Errorf("a %s is not a path", val.Type().FriendlyName())
	}
	for _, element := range val.Elements() {
		more, err := pathsIn(element, had)
		if err != nil {
			return nil, err
		}
		paths = append(paths, more...)
	}
	return paths, nil
}
