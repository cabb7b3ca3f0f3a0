package module

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/syntax"
)

// This file reads the files of the engine's test command.

// TestKeys begins the key of each module that a run block calls.
const TestKeys = "test."

// TestNames lists the test files in the root module's folder and in its test directory, by their paths from the former.
func (r Root) TestNames(testDir string) (paths []string) {
	for _, dir := range slices.Compact([]string{".", path.Clean(filepath.ToSlash(testDir))}) {
		names, _ := listFiles(r.Path(dir), func(name string) bool { // there need be no such folder
			stem := strings.TrimSuffix(strings.TrimSuffix(name, ".hcl"), ".json")
			return stem != name && (strings.HasSuffix(stem, ".tftest") || r.OpenTofu && strings.HasSuffix(stem, ".tofutest"))
		})
		for _, name := range names {
			if shadow := strings.Replace(name, ".tftest.", ".tofutest.", 1); shadow == name || !slices.Contains(names, shadow) {
				paths = append(paths, path.Join(dir, name))
			}
		}
	}
	return paths
}

// TestVarFiles reads the variable files that the engine loads from a test directory, by name.
func (r Root) TestVarFiles(testDir string) map[string][]byte {
	found := map[string][]byte{}
	names, _ := listFiles(r.Path(testDir), IsVarFile) // there need be no such folder
	for _, name := range names {
		if content, diags := Read(filepath.Join(r.Path(testDir), name)); !diags.HasErrors() {
			found[name] = content
		}
	}
	return found
}

// Test is a test file.
type Test struct {
	*File // its name is its path from the root module
	Runs  []Run
}

// Run is a run block.
type Run struct {
	*hclsyntax.Block
	// Call is the module block in it. Its Block is nil if the run is of the root module.
	Call Call
}

// ReadTest parses one of TestNames.
func (r Root) ReadTest(name string) (Test, error) {
	if strings.HasSuffix(name, ".json") {
		return Test{}, fmt.Errorf("%s: furrow cannot render templates for a test in JSON syntax: write it as a .tftest.hcl file", name)
	}
	source, diags := Read(r.Path(name))
	if diags.HasErrors() {
		return Test{}, syntax.Err(diags)
	}
	parsed, diags := Parse(name, source)
	if diags.HasErrors() {
		return Test{}, syntax.Err(diags)
	}
	test := Test{File: &File{Name: name, Source: parsed.Bytes, Body: parsed.Body}}
	for _, block := range parsed.Body.(*hclsyntax.Body).Blocks {
		if block.Type != "run" || len(block.Labels) != 1 {
			continue
		}
		run := Run{Block: block}
		for _, inner := range Blocks(block.Body, "module") {
			run.Call = Call{Source: literalArgument(inner, "source"), Version: literalArgument(inner, "version"), Block: inner}
		}
		test.Runs = append(test.Runs, run)
	}
	return test, nil
}

// Key is the one under which the engine records the run's module, if the test file has this path.
func (r Run) Key(file string) string {
	return TestKeys + strings.ReplaceAll(strings.TrimSuffix(file, ".tftest.hcl"), "/", ".") + "." + r.Labels[0]
}

// Variables gives the values that the test file sets for a run. global has those from outside the file. What comes from
// an earlier run is unknown, and so is what cannot be evaluated: the engine reports that.
func (t Test) Variables(root Root, run Run, global map[string]cty.Value) map[string]cty.Value {
	visible, set := map[string]cty.Value{}, map[string]cty.Value{}
	for _, block := range Blocks(t.Body, "variable", "name") {
		if attr := Attribute(block.Body, "default"); attr != nil {
			visible[block.Labels[0]], _ = attr.Expr.Value(nil)
		}
	}
	maps.Copy(visible, global)
	functions := funcs.Engine(root.Dir, root.OpenTofu)
	for _, block := range slices.Concat(Blocks(t.Body, "variables"), Blocks(run.Body, "variables")) {
		attrs, _ := block.Body.JustAttributes()
		ctx := &hcl.EvalContext{Functions: functions, Variables: map[string]cty.Value{"var": cty.ObjectVal(visible), "run": cty.DynamicVal}}
		for _, attr := range slices.SortedFunc(maps.Values(attrs), func(a, b *hcl.Attribute) int { return cmp.Compare(a.Name, b.Name) }) {
			val, diags := attr.Expr.Value(ctx)
			if diags.HasErrors() {
				val = cty.DynamicVal
			}
			visible[attr.Name], set[attr.Name] = val, val
		}
	}
	return set
}
