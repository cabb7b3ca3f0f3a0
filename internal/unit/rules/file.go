// Package rules holds plans to the deny and policy blocks of a repository's furrow.hcl files. It starts no engine.
//
// A [Finder] gives the [Set] of rules that hold for a unit. Checking the unit's plan gives a [Finding] for each rule that
// has something to say, and [Judge] tells from the findings of all units which rules a run breaks.
package rules

import (
	"maps"
	"math"
	"math/big"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// FileName is the name of a file of rules.
const FileName = "furrow.hcl"

// File is one file of rules.
type File struct {
	dir       string
	rules     []rule
	functions map[string]function.Function
}

// A rule is a deny block, which has when, or a policy block, which has execute.
type rule struct {
	name, message string
	when          hcl.Expression
	moreThan      int
	execute       []string
}

// Load reads a file of rules, and finds every mistake that shows without a plan.
func Load(path string) (*File, hcl.Diagnostics) {
	parsed, diags := syntax.ParseFile(path)
	if diags.HasErrors() {
		return nil, diags
	}
	return decode(parsed.Body, filepath.Dir(path))
}

func decode(body hcl.Body, dir string) (*File, hcl.Diagnostics) {
	f := &File{dir: dir, functions: funcs.Engine(dir, true)}
	content, diags := body.Content(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "deny", LabelNames: []string{"name"}}, {Type: "policy", LabelNames: []string{"name"}},
	}})
	for _, block := range content.Blocks {
		r, more := f.decodeRule(block)
		diags = append(diags, more...)
		if r.name == "" {
			diags = append(diags, syntax.Errorf(block.DefRange, "Rule without a name", "Give it one, by which --allow can let it pass.")...)
		} else if slices.ContainsFunc(f.rules, func(other rule) bool { return other.name == r.name }) {
			diags = append(diags, syntax.Errorf(block.DefRange, "Duplicate rule", "This file already has a rule %q. Rename one of them.", r.name)...)
		}
		f.rules = append(f.rules, r)
	}
	return f, diags
}

func (f *File) decodeRule(block *hcl.Block) (rule, hcl.Diagnostics) {
	schema := []hcl.AttributeSchema{{Name: "message"}, {Name: "execute", Required: true}}
	if block.Type == "deny" {
		schema = []hcl.AttributeSchema{{Name: "message"}, {Name: "when", Required: true}, {Name: "more_than"}}
	}
	content, diags := block.Body.Content(&hcl.BodySchema{Attributes: schema})
	constant := func(name string, ty cty.Type, wanted string, isValid func(cty.Value) bool) (cty.Value, bool) {
		attr := content.Attributes[name]
		if attr == nil {
			return cty.NilVal, false
		}
		given, more := attr.Expr.Value(&hcl.EvalContext{Functions: f.functions})
		if diags = append(diags, more...); more.HasErrors() {
			return cty.NilVal, false
		}
		converted, err := convert.Convert(value.Plain(given), ty)
		if err != nil || converted.IsNull() || !converted.IsWhollyKnown() || !isValid(converted) {
			diags = append(diags, syntax.Errorf(attr.Expr.Range(), "Invalid "+name, "It must be %s.", wanted)...)
			return cty.NilVal, false
		}
		return converted, true
	}
	r := rule{name: block.Labels[0]}
	if message, ok := constant("message", cty.String, "a string", func(cty.Value) bool { return true }); ok {
		r.message = strings.Join(strings.Fields(message.AsString()), " ")
	}
	if limit, ok := constant("more_than", cty.Number, "a whole number, 0 or more", isCount); ok {
		n, _ := limit.AsBigFloat().Int64()
		r.moreThan = int(n)
	}
	if words, ok := constant("execute", cty.List(cty.String), `a program and its arguments, as in ["conftest", "test", "-"]`, isCommand); ok {
		for _, word := range words.AsValueSlice() {
			r.execute = append(r.execute, word.AsString())
		}
	}
	if attr := content.Attributes["when"]; attr != nil {
		r.when = attr.Expr
		diags = append(diags, f.checkCondition(attr.Expr)...)
	}
	return r, diags
}

func isCount(number cty.Value) bool {
	n, accuracy := number.AsBigFloat().Int64()
	return accuracy == big.Exact && n >= 0 && n <= math.MaxInt32
}

func isCommand(list cty.Value) bool {
	words := list.AsValueSlice()
	return len(words) > 0 && !slices.ContainsFunc(words, cty.Value.IsNull) && words[0].AsString() != ""
}

// checkCondition finds misspelt names. Evaluating would not: try, can, && and || hide the errors of their operands, so a
// rule with such a mistake could pass everything.
func (f *File) checkCondition(when hcl.Expression) (diags hcl.Diagnostics) {
	for _, reference := range when.Variables() {
		_, unknown := reference[1:min(2, len(reference))].TraverseRel(cty.UnknownVal(changeType()))
		if reference.RootName() != "change" || unknown.HasErrors() {
			diags = append(diags, syntax.Errorf(reference.SourceRange(), "Unknown name", "A rule can read only change, which has %s.",
				strings.Join(slices.Sorted(maps.Keys(changeType().AttributeTypes())), ", "))...)
		}
	}
	if native, ok := when.(hclsyntax.Expression); ok {
		diags = append(diags, hclsyntax.VisitAll(native, f.checkNode)...)
	}
	if diags.HasErrors() {
		return diags
	}
	_, diags = f.evaluate(when, cty.UnknownVal(changeType()))
	return diags
}

func (f *File) checkNode(node hclsyntax.Node) hcl.Diagnostics {
	switch node := node.(type) {
	case *hclsyntax.FunctionCallExpr:
		if _, exists := f.functions[node.Name]; !exists {
			return syntax.Errorf(node.NameRange, "Unknown function", "There is no function %s that a rule can call.", node.Name)
		}
	case *hclsyntax.BinaryOpExpr:
		if node.Op == hclsyntax.OpEqual || node.Op == hclsyntax.OpNotEqual {
			return append(checkAction(node.LHS, node.RHS), checkAction(node.RHS, node.LHS)...)
		}
	}
	return nil
}

// checkAction refuses a comparison of change.action with a word that it never is, such as "destroy".
func checkAction(subject, other hcl.Expression) hcl.Diagnostics {
	path, _ := hcl.AbsTraversalForExpr(subject)
	if len(path) != 2 || path.RootName() != "change" {
		return nil
	}
	step, _ := path[1].(hcl.TraverseAttr)
	word, diags := other.Value(nil)
	if step.Name != "action" || diags.HasErrors() || word.Type() != cty.String || word.IsNull() || slices.Contains(actions(), word.AsString()) {
		return nil
	}
	return syntax.Errorf(other.Range(), "Unknown action", "change.action is one of %s.", strings.Join(actions(), ", "))
}
