package preview

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
)

// FillSketches returns a configuration in which a new variable, with an unknown input, takes the place of each unknown
// interpolation in a generate block. It reports false if something else is unknown too, or if the engine would not take
// a variable in one of those places.
func FillSketches(partial *config.Config) (*config.Config, bool) {
	if slices.ContainsFunc(partial.Unknown, func(part string) bool { return part != config.UnknownSketch }) {
		return partial, false
	}
	filled := *partial
	filled.Unknown, filled.Generate, filled.Inputs = nil, slices.Clone(partial.Generate), map[string]cty.Value{}
	maps.Copy(filled.Inputs, partial.Inputs)
	for i := range filled.Generate {
		block := &filled.Generate[i]
		if block.Sketch == nil || block.Disable {
			continue
		}
		name := filepath.Clean(block.Path)
		isCode := module.IsConfig(name, true) && !module.IsOverride(name)
		// A file that is not overwritten would keep the variables for good.
		if !isCode && !module.IsVarFile(name) || strings.HasSuffix(name, ".json") || filepath.Dir(name) != "." || !strings.HasPrefix(block.IfExists, "overwrite") {
			return partial, false
		}
		text, holes, ok := fill(block.Sketch, fmt.Sprintf("%s%d_", module.HolePrefix, i))
		file, diags := hclsyntax.ParseConfig([]byte(text), "", hcl.InitialPos)
		if !ok || diags.HasErrors() || slices.ContainsFunc(file.Body.(*hclsyntax.Body).Blocks, needsHoleEarly) {
			return partial, false
		}
		if maps.Copy(filled.Inputs, holes); isCode {
			block.Contents = text + declarations(holes)
		} else {
			block.Contents = hideAssignments(file)
		}
	}
	return &filled, true
}

// fill writes a variable whose name has the prefix into each hole. It returns the text, and the variables' values.
func fill(sketch *config.Sketch, prefix string) (_ string, holes map[string]cty.Value, ok bool) {
	join := func(fillings []string) string {
		text := sketch.Texts[0]
		for i, filling := range fillings {
			text += filling + sketch.Texts[i+1]
		}
		return text
	}
	var names []string
	for n := range sketch.Holes {
		names = append(names, fmt.Sprintf("%s%d_", prefix, n))
	}
	tokens, _ := hclsyntax.LexConfig([]byte(join(names)), "", hcl.InitialPos) // parsing finds any mistake
	fillings, holes := slices.Clone(names), map[string]cty.Value{}
	for i, name := range names {
		holes[name] = cty.UnknownVal(cty.String).RefineNotNull().WithSameMarks(sketch.Holes[i].Value)
		switch token := tokens[max(slices.IndexFunc(tokens, func(t hclsyntax.Token) bool { return strings.Contains(string(t.Bytes), name) }), 0)]; {
		case token.Type == hclsyntax.TokenQuotedLit || token.Type == hclsyntax.TokenStringLit:
			fillings[i] = "${var." + name + "}"
		case token.Type == hclsyntax.TokenIdent && string(token.Bytes) == name && sketch.Holes[i].Expression:
			fillings[i], holes[name] = "var."+name, sketch.Holes[i].Value
		case token.Type != hclsyntax.TokenComment:
			return "", nil, false
		}
	}
	return join(fillings), holes, true
}

func declarations(holes map[string]cty.Value) string {
	text := "\n"
	for _, name := range slices.Sorted(maps.Keys(holes)) {
		text += fmt.Sprintf("variable %q {\n  type = %s\n}\n", name, typeexpr.TypeString(holes[name].Type()))
	}
	return text
}

// hideAssignments renames those of a var file that read holes, as module.HolePrefix says.
func hideAssignments(file *hcl.File) string {
	var edits []syntax.Edit
	for _, attr := range file.Body.(*hclsyntax.Body).Attributes {
		if slices.ContainsFunc(attr.Expr.Variables(), readsHole) {
			edits = append(edits, syntax.Insert(attr.NameRange.Start.Byte, module.HolePrefix))
		}
	}
	return string(syntax.Splice(file.Bytes, edits))
}

func readsHole(read hcl.Traversal) bool { return len(read) > 1 && module.IsHole(variableName(read)) }

// needsHoleEarly reports whether a hole lies where the engine evaluates before it plans, or takes only constants.
func needsHoleEarly(block *hclsyntax.Block) bool {
	reads := module.References(block.Body)
	if slices.Contains([]string{"provider", "resource", "data", "ephemeral", "module", "locals", "output", "check", "import"}, block.Type) {
		reads = nil
		for _, attr := range attributes(block.Body, "alias", "version", "source", "description") {
			if block.Type == "provider" || block.Type == "module" || block.Type == "output" {
				reads = append(reads, attr.Expr.Variables()...)
			}
		}
	}
	return slices.ContainsFunc(reads, readsHole)
}
