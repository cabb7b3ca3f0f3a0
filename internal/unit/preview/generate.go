package preview

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/tf/module"
)

// holePrefix begins the name of each variable that stands for an unknown part of a generated file.
const holePrefix = "furrow_unknown_"

// IsHole reports whether a variable is one that FillSketches has added.
func IsHole(variable string) bool { return strings.HasPrefix(variable, holePrefix) }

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
		// A file that is not overwritten would keep the variables for good.
		isCode := module.IsConfig(block.Path, true) && !strings.HasSuffix(block.Path, ".json") && !module.IsOverride(block.Path)
		if !isCode || filepath.Dir(block.Path) != "." || !strings.HasPrefix(block.IfExists, "overwrite") {
			return partial, false
		}
		var names []string
		for n, hole := range block.Sketch.Holes {
			names = append(names, fmt.Sprintf("%s%d_%d_", holePrefix, i, n))
			filled.Inputs[names[n]] = hole.Value
		}
		var ok bool
		if block.Contents, ok = fill(block.Sketch, names); !ok {
			return partial, false
		}
	}
	return &filled, true
}

// fill writes the named variables into the holes, and declares them at the end.
func fill(sketch *config.Sketch, names []string) (string, bool) {
	join := func(fillings []string) string {
		text := sketch.Texts[0]
		for i, filling := range fillings {
			text += filling + sketch.Texts[i+1]
		}
		return text
	}
	tokens, _ := hclsyntax.LexConfig([]byte(join(names)), "", hcl.InitialPos) // parsing finds any mistake
	fillings, declarations := slices.Clone(names), "\n"
	for i, name := range names {
		ty := "string"
		switch token := tokens[max(slices.IndexFunc(tokens, func(t hclsyntax.Token) bool { return strings.Contains(string(t.Bytes), name) }), 0)]; {
		case token.Type == hclsyntax.TokenQuotedLit || token.Type == hclsyntax.TokenStringLit:
			fillings[i] = "${var." + name + "}"
		case token.Type == hclsyntax.TokenIdent && string(token.Bytes) == name && sketch.Holes[i].Expression:
			fillings[i], ty = "var."+name, "any"
		case token.Type != hclsyntax.TokenComment:
			return "", false
		}
		declarations += fmt.Sprintf("variable %q {\n  type = %s\n}\n", name, ty)
	}
	file, diags := hclsyntax.ParseConfig([]byte(join(fillings)), "", hcl.InitialPos)
	if diags.HasErrors() {
		return "", false
	}
	return join(fillings) + declarations, !slices.ContainsFunc(file.Body.(*hclsyntax.Body).Blocks, needsHoleEarly)
}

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
	return slices.ContainsFunc(reads, func(read hcl.Traversal) bool { return len(read) > 1 && IsHole(variableName(read)) })
}
