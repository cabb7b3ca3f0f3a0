package scaffold

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/scaffold/boilerplate"
	"furrow/internal/sys/files"
)

// copyOf returns the files that a unit or a stack has once it is scaffolded in outputDir: its own, and a values file to
// fill in. A link is followed only within the download, so that a catalog cannot read this machine's files.
func copyOf(m fetchedModule, outputDir string) ([]boilerplate.File, error) {
	var copied []boilerplate.File
	err := fs.WalkDir(os.DirFS(m.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".terraform", ".terragrunt-cache", config.StackDir}, entry.Name()):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		path := files.Resolve(filepath.Join(m.dir, name))
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || !files.Within(files.Resolve(m.root), path) {
			return fmt.Errorf("cannot copy %s: it is neither a file nor a link to one within the source", name)
		}
		content, err := os.ReadFile(path)
		copied = append(copied, boilerplate.File{Path: filepath.Join(outputDir, name), Content: content, Mode: info.Mode().Perm() | 0o200})
		return err
	})
	if err != nil || files.Exists(filepath.Join(m.dir, config.ValuesFile)) || files.Exists(filepath.Join(outputDir, config.ValuesFile)) {
		return copied, err
	}
	name := config.UnitFile
	if m.kind == StackKind {
		name = config.StackFile
	}
	file, diags := syntax.ParseFile(filepath.Join(m.dir, name))
	if diags.HasErrors() {
		return nil, syntax.Err(diags)
	}
	if text := valuesToFillIn(file.Body.(*hclsyntax.Body)); text != nil {
		copied = append(copied, boilerplate.File{Path: filepath.Join(outputDir, config.ValuesFile), Content: text, Mode: 0o644})
	}
	return copied, nil
}

// valuesToFillIn writes a values file for a configuration, or returns nil if that reads no values. A value is optional
// if only try() reads it, and it is then set to the fallback, where that is a constant.
func valuesToFillIn(body *hclsyntax.Body) []byte {
	var tries []*hclsyntax.FunctionCallExpr // a call comes before those within it
	required, optional := map[string]string{}, map[string]string{}
	_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && call.Name == "try" && len(call.Args) > 1 {
			tries = append(tries, call)
		}
		name, whole := valueName(node)
		if name == "" {
			return nil
		}
		for _, call := range slices.Backward(tries) {
			fallback := call.Args[len(call.Args)-1]
			if !hcl.RangeBetween(call.Args[0].Range(), call.Args[len(call.Args)-2].Range()).ContainsOffset(node.Range().Start.Byte) {
				continue
			}
			line := "# " + name + " ="
			if value, diags := fallback.Value(nil); !diags.HasErrors() && whole && node == call.Args[0] && len(call.Args) == 2 {
				line = name + " = " + string(hclwrite.TokensForValue(value).Bytes())
			}
			if earlier := optional[name]; earlier != "" && earlier != line { // no one value stands for both fallbacks
				line = "# " + name + " ="
			}
			optional[name] = line
			return nil
		}
		required[name] = name + ` = "TODO"`
		return nil
	})
	maps.DeleteFunc(optional, func(name, _ string) bool { return required[name] != "" })
	var sections []string
	if len(required) > 0 {
		sections = append(sections, "# Required\n"+linesByName(required))
	}
	if len(optional) > 0 {
		sections = append(sections, "# Optional\n"+linesByName(optional))
	}
	if sections == nil {
		return nil
	}
	return hclwrite.Format([]byte(strings.Join(sections, "\n")))
}

func linesByName(lines map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		text.WriteString(lines[name] + "\n")
	}
	return text.String()
}

// valueName returns NAME for values.NAME or values["NAME"], and whether nothing follows it.
func valueName(node hclsyntax.Node) (name string, whole bool) {
	reference, ok := node.(*hclsyntax.ScopeTraversalExpr)
	if !ok || reference.Traversal.RootName() != "values" || len(reference.Traversal) < 2 {
		return "", false
	}
	switch step := reference.Traversal[1].(type) {
	case hcl.TraverseAttr:
		name = step.Name
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String && hclsyntax.ValidIdentifier(step.Key.AsString()) {
			name = step.Key.AsString()
		}
	}
	return name, len(reference.Traversal) == 2
}
