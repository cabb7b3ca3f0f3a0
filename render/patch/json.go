package patch

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
)

// editJSON is merge for a block in Terraform's JSON syntax.
func editJSON(block *hcl.Block, change fragment, presentOnly bool) ([]syntax.Edit, error) {
	present, diags := block.Body.JustAttributes()
	if diags.HasErrors() {
		return nil, errors.New("the block repeats a property, which a patch cannot follow")
	}
	properties, err := jsonProperties(change, block.Type)
	if err != nil {
		return nil, err
	}
	var edits []syntax.Edit
	var added []string
	wanted := blocksByType(change.body)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if hasDynamic(block.Body, name) {
			return nil, fmt.Errorf("%s is a dynamic block in JSON syntax, which a patch cannot replace", name)
		}
		if old := module.Blocks(block.Body, name); len(old) == 1 && isSinglePlain(wanted[name]) {
			inner, err := editJSON(old[0], change.inside(wanted[name][0]), false)
			if err != nil {
				return nil, err
			}
			edits = append(edits, inner...)
		} else if old := present[name]; old != nil {
			edits = append(edits, syntax.Replace(old.Expr.Range(), properties[name]))
		} else if !presentOnly {
			added = append(added, quote(name)+": "+properties[name])
		}
	}
	if len(added) == 0 {
		return edits, nil
	}
	text := strings.Join(added, ", ")
	if len(present) > 0 {
		text = ", " + text
	}
	closing := block.Body.MissingItemRange().Start.Byte
	return append(edits, syntax.Insert(closing, text)), nil
}

func hasDynamic(body hcl.Body, name string) bool {
	_, native := body.(*hclsyntax.Body)
	return (native || module.Attribute(body, "dynamic") != nil) &&
		slices.ContainsFunc(module.Blocks(body, "dynamic", "type"), func(block *hcl.Block) bool { return block.Labels[0] == name })
}

// jsonProperties writes each argument, and each type of nested block, as a JSON value.
func jsonProperties(change fragment, blockType string) (map[string]string, error) {
	properties := map[string]string{}
	for name, attr := range change.body.Attributes {
		properties[name] = jsonExpression(change, attr.Expr, isStatic(blockType, name))
	}
	for name, blocks := range blocksByType(change.body) {
		var objects []string
		for _, block := range blocks {
			if len(block.Labels) > 0 {
				return nil, fmt.Errorf("a %s block cannot be added to a file in JSON syntax", block.Type)
			}
			inner, err := jsonProperties(change.inside(block), name)
			if err != nil {
				return nil, err
			}
			var pairs []string
			for _, key := range slices.Sorted(maps.Keys(inner)) {
				pairs = append(pairs, quote(key)+": "+inner[key])
			}
			objects = append(objects, "{"+strings.Join(pairs, ", ")+"}")
		}
		properties[name] = "[" + strings.Join(objects, ", ") + "]"
	}
	return properties, nil
}

// isStatic reports whether the engine reads an argument's strings as references or keywords, and not as templates.
func isStatic(blockType, name string) bool {
	return blockType == "lifecycle" && (name == "ignore_changes" || name == "replace_triggered_by") ||
		blockType == "resource" && (name == "depends_on" || name == "provider")
}

func jsonExpression(change fragment, expr hclsyntax.Expression, static bool) string {
	if list, ok := expr.(*hclsyntax.TupleConsExpr); ok && static {
		items := make([]string, len(list.Exprs))
		for i, item := range list.Exprs {
			items[i] = quote(change.text(item.Range()))
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	text := change.text(expr.Range())
	if constant, ok := expr.(*hclsyntax.LiteralValueExpr); ok && constant.Val.Type() == cty.Bool {
		return text
	}
	if static {
		return quote(text)
	}
	return quote("${" + endHeredoc(text, nil) + "}")
}

// quote writes a JSON string.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted)
}
