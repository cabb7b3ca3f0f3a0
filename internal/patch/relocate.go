package patch

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/hclfile"
	"furrow/internal/tfmodule"
)

// pinModulePath replaces path.module with the directory that it named before the file was copied. So the copy reads
// the original's files, and no value changes because a module is patched.
func pinModulePath(name string, source []byte, dir string) ([]byte, error) {
	if !bytes.Contains(source, []byte("path")) {
		return source, nil
	}
	file, diags := tfmodule.Parse(name, source)
	if diags.HasErrors() {
		return nil, hclfile.Err(diags)
	}
	if body, ok := file.Body.(*hclsyntax.Body); ok {
		return pinIn(body, file.Bytes, dir), nil
	}
	return jsonString.ReplaceAllFunc(file.Bytes, func(quoted []byte) []byte {
		var text string
		if !bytes.Contains(quoted, []byte("path")) || json.Unmarshal(quoted, &text) != nil {
			return quoted
		}
		template, diags := hclsyntax.ParseTemplate([]byte(text), name, hcl.InitialPos)
		if diags.HasErrors() {
			return quoted
		}
		return []byte(quote(string(pinIn(template, []byte(text), dir))))
	}), nil
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func pinIn(tree hclsyntax.Node, source []byte, dir string) []byte {
	// Going through the free variables of each argument skips a for expression's own variable named path.
	found := map[int]edit{}
	note := func(expr hclsyntax.Expression) {
		for _, used := range expr.Variables() {
			if len(used) == 2 && used.RootName() == "path" && isStep(used[1], "module") {
				found[used.SourceRange().Start.Byte] = replace(used.SourceRange(), "("+hclString(dir)+")")
			}
		}
	}
	if expr, ok := tree.(hclsyntax.Expression); ok {
		note(expr)
	}
	_ = hclsyntax.VisitAll(tree, func(node hclsyntax.Node) hcl.Diagnostics {
		if attr, ok := node.(*hclsyntax.Attribute); ok {
			note(attr.Expr)
		}
		return nil
	})
	return splice(source, slices.Collect(maps.Values(found)))
}

func isStep(step hcl.Traverser, name string) bool {
	attr, ok := step.(hcl.TraverseAttr)
	return ok && attr.Name == name
}

func hclString(text string) string {
	return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes())
}

// guardName is the file in a copy that holds its guard.
const guardName = "furrow_patch_guard.tf"

// guard makes the engine fail if it is run by itself after the original of a copy has changed.
func guard(original Sources, dir, address string, openTofu bool) []byte {
	var text strings.Builder
	text.WriteString("# Written by furrow. This directory is a patched copy of a module.\nlocals {\n  furrow_patch_guard = alltrue([\n")
	for _, name := range slices.Sorted(maps.Keys(original)) {
		fmt.Fprintf(&text, "    try(filesha256(%s), \"\") == \"%x\",\n", hclString(dir+"/"+name), sha256.Sum256(original[name]))
	}
	stems := map[string]bool{} // a .tofu file and the .tf file that it hides count once
	for name := range original {
		stems[strings.Replace(name, ".tofu", ".tf", 1)] = true
	}
	pattern := "[^.]*.{tf,tf.json}"
	if openTofu {
		pattern = "[^.]*.{tf,tf.json,tofu,tofu.json}"
	}
	fmt.Fprintf(&text, "    length(toset([for name in fileset(%s, %q) : replace(name, \".tofu\", \".tf\")])) <= %d,\n", hclString(dir), pattern, len(stems))
	fmt.Fprintf(&text, "  ]) ? true : tobool(%s)\n}\n", hclString(address+" has changed since it was patched. Run furrow expand."))
	return []byte(text.String())
}
