package approval

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/config"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

// Values has digests of what goes into the parts of a plan that nobody could see: variables, the expressions of unknown
// inputs, and generated files. A key is a name for people, which a tab and a path into the value may follow.
// A value with a path into the checkout has two digests, of which one must stay the same. The first is for a path that
// moves with the checkout, and the second for one that does not.
type Values map[string]string

// Given is what a unit gives its module.
type Given struct {
	Checkout  Checkout
	Module    *module.Module       // the root, with its templates
	Variables map[string]cty.Value // with marks and unknown parts
	Code      config.Code
	MayLack   []string // as in the Record of the plan
}

// shapeMark begins the digest of a collection's keys, for a collection of which some parts cannot be compared.
const shapeMark = "keys:"

// Watch digests the known parts of some variables that are not secret. With generated it adds the generated files.
func (g Given) Watch(variables []string, generated bool) Values {
	v := Values{}
	for _, name := range variables {
		if given, set := g.Variables[name]; set {
			g.note(v, variableKey(name), given)
		}
		if given, set := g.Variables[name]; set && !given.IsWhollyKnown() {
			v[expressionKey(name)] = g.expressionDigest(name)
		}
	}
	if generated {
		maps.Copy(v, g.generatedDigests())
	}
	return v
}

func variableKey(name string) string   { return "var." + name + "\t" }
func expressionKey(name string) string { return "the expression of the input " + name }

// expressionDigest covers a variable's input, and what generated var files assign to it.
func (g Given) expressionDigest(name string) string {
	texts := []string{g.Code.Inputs[name], g.Code.Inputs[""]}
	for _, label := range slices.Sorted(maps.Keys(g.Code.Generate)) {
		if block := g.Code.Generate[label]; strings.Contains(filepath.Base(block.Path), ".tfvars") {
			if assigned, diags := module.ParseVarFile(block.Path, []byte(block.Contents)); diags.HasErrors() { // it is no plain text
				texts = append(texts, block.Contents)
			} else if assigned[name] != nil {
				texts = append(texts, string(assigned[name].Range.SliceBytes([]byte(block.Contents))))
			}
		}
	}
	return shortDigest([]byte(g.Checkout.portable(strings.Join(texts, "\n"))))
}

// note digests a value whole if it can, and otherwise its keys and each of its parts.
func (g Given) note(v Values, key string, given cty.Value) {
	switch {
	case given.HasMark(value.Sensitive):
	case !value.IsSecret(given) && given.IsWhollyKnown():
		v[key] = g.valueDigest(given)
	default:
		if shape, parts := g.split(given); shape != "" {
			v[key] = shape
			for step, part := range parts {
				g.note(v, key+step, part)
			}
		}
	}
}

// check adds to found the digests of the present value, under the keys at which approved has one.
func (g Given) check(approved, found Values, key string, given cty.Value) {
	if !strings.HasPrefix(approved[key], shapeMark) {
		if approved[key] != "" {
			found[key] = g.valueDigest(given)
		}
		return
	}
	shape, parts := g.split(given)
	found[key] = shape
	for step, part := range parts {
		g.check(approved, found, key+step, part)
	}
}

// split returns a digest of the keys of a known list or map, and its parts by their keys. A set has no keys.
func (g Given) split(marked cty.Value) (shape string, parts map[string]cty.Value) {
	v, _ := marked.Unmark()
	if !v.IsKnown() || v.IsNull() || !v.CanIterateElements() || v.Type().IsSetType() {
		return "", nil
	}
	parts = map[string]cty.Value{}
	var certain []string
	for key, part := range v.Elements() {
		var step string
		if key.Type() == cty.String {
			step = fmt.Sprintf("[%q]", key.AsString())
		} else {
			step = "[" + key.AsBigFloat().String() + "]"
		}
		if parts[step] = part; key.Type() != cty.String || !slices.Contains(g.MayLack, key.AsString()) {
			certain = append(certain, step)
		}
	}
	slices.Sort(certain)
	return shapeMark + shortDigest([]byte(strings.Join(certain, ""))), parts
}

// valueDigest goes by JSON, in which a list and a tuple of the same items are equal.
func (g Given) valueDigest(given cty.Value) string {
	portable, _ := cty.Transform(value.Plain(given), func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if part.Type() == cty.String && part.IsKnown() && !part.IsNull() {
			return cty.StringVal(g.Checkout.portable(part.AsString())), nil
		}
		return part, nil
	})
	var digests []string
	for _, v := range []cty.Value{portable, value.Plain(given)} {
		text, err := ctyjson.SimpleJSONValue{Value: v}.MarshalJSON()
		if err != nil {
			return "unknown"
		}
		digests = append(digests, shortDigest(text))
	}
	return strings.Join(slices.Compact(digests), " ")
}

// generatedDigests covers the generated files that the module reads, without what only configures a provider or the backend.
func (g Given) generatedDigests() Values {
	v, named := Values{}, g.Module.NamedFiles()
	for name, block := range g.Code.Generate {
		file, text := filepath.Base(block.Path), g.Checkout.portable(block.Contents)
		switch {
		case module.IsConfig(file, true) || module.IsTemplate(file):
			text = withoutSettings(file, text)
		case !slices.ContainsFunc(named, func(f module.NamedFile) bool { return filepath.Base(f.Path) == file }):
			continue
		}
		v[`the text of generate "`+name+`"`] = fileDigest([]byte(text))
	}
	return v
}

// withoutSettings returns the blocks of a Terraform file other than provider and terraform.
func withoutSettings(name, text string) string {
	file, diags := module.Parse(name, []byte(strings.ReplaceAll(text, "\x00", "")))
	if diags.HasErrors() {
		return text
	}
	var kept strings.Builder
	if body, native := file.Body.(*hclsyntax.Body); native {
		for _, block := range body.Blocks {
			if block.Type != "provider" && block.Type != "terraform" {
				kept.Write(block.Range().SliceBytes(file.Bytes))
			}
		}
		return kept.String()
	}
	top, _ := file.Body.JustAttributes()
	for _, key := range slices.Sorted(maps.Keys(top)) {
		if key != "provider" && key != "terraform" {
			kept.Write(top[key].Range.SliceBytes(file.Bytes))
		}
	}
	return kept.String()
}

// Changes names the values that are no longer those of the plan.
func (v Values) Changes(now Given) (found []Finding) {
	present := now.generatedDigests()
	for name, given := range now.Variables {
		now.check(v, present, variableKey(name), given)
		present[expressionKey(name)] = now.expressionDigest(name)
	}
	for _, key := range slices.Sorted(maps.Keys(v)) {
		approved := func(digest string) bool { return slices.Contains(strings.Fields(v[key]), digest) }
		if name, _, _ := strings.Cut(key, "\t"); !slices.ContainsFunc(strings.Fields(present[key]), approved) {
			found = append(found, Finding{name, "has changed since the plan, which could not show its effect"})
		}
	}
	return slices.Compact(found)
}
