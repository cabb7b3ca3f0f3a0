package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func commandTree() (*invocation, *command) {
	inv := newInvocation([]string{programName}, nil, streams{stdout: io.Discard, stderr: io.Discard})
	return inv, rootCommand(inv)
}

func TestEveryFlagIsBoundOrSaysThatItHasNoEffect(t *testing.T) {
	_, root := commandTree()
	told := map[string]bool{}
	commandPath{root}.walk(func(path commandPath) {
		spellings := map[string]bool{}
		for _, o := range path.options() {
			for _, spelling := range o.spellings() {
				if spellings[spelling] {
					t.Errorf("%s has two flags called %s", path, spelling)
				}
				spellings[spelling] = true
			}
			for _, name := range slices.Concat(o.controls, path.last().controls) {
				if !slices.Contains(controlNames(), name) {
					t.Errorf("%s --%s names the unknown control %s", path, o.name, name)
				}
			}
			switch {
			case o.name == "help" || o.name == "version":
			case o.inert == "" && (o.value.set == nil || o.usage == ""):
				t.Errorf("%s --%s must have a value and a usage, or be inert", path, o.name)
			case o.inert != "" && path.last().action != nil && !told[o.name+o.inert]:
				told[o.name+o.inert] = true
				flag := dashed(o.spellings()[0])
				got := parse(t, nil, append(path.names()[1:], flag+"=1")...)
				if strings.Contains(got.stderr, flag+" has no effect: "+o.inert) != o.missed {
					t.Errorf("%s %s said %q", path, flag, got.stderr)
				}
			}
		}
	})
}

// A flag that is parsed into a variable that nothing reads would be accepted and silently do nothing.
func TestEveryBoundVariableIsRead(t *testing.T) {
	paths, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	positions := token.NewFileSet()
	bound, read := map[string]token.Pos{}, map[string]bool{}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(positions, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		// Fields go by their names, and local variables by their names within a file.
		var inspect func(ast.Node) bool
		inspect = func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.Field, *ast.ValueSpec:
				return false
			case *ast.KeyValueExpr:
				if key, ok := node.Key.(*ast.Ident); ok && key.Name == "value" {
					if name := boundName(path, node.Value); name != "" {
						bound[name] = node.Pos()
						return false
					}
				}
				ast.Inspect(node.Value, inspect)
				return false
			case *ast.SelectorExpr:
				read["."+node.Sel.Name] = true
			case *ast.Ident:
				read[path+" "+node.Name] = true
			}
			return true
		}
		ast.Inspect(file, inspect)
	}
	if len(bound) < 80 {
		t.Fatalf("only %d variables were found: has the way to bind them changed?", len(bound))
	}
	for name, at := range bound {
		// An exported field belongs to the options of another package, which gets them whole.
		if !read[name] && !token.IsExported(strings.TrimPrefix(name, ".")) {
			t.Errorf("%s: nothing reads %s: use it, or make the flag inert", positions.Position(at), name)
		}
	}
}

// boundName is the variable in a call such as boolean(&f.all), or "".
func boundName(path string, value ast.Expr) string {
	call, ok := value.(*ast.CallExpr)
	if !ok || len(call.Args) == 0 {
		return ""
	}
	if address, ok := call.Args[0].(*ast.UnaryExpr); ok {
		switch variable := address.X.(type) {
		case *ast.SelectorExpr:
			return "." + variable.Sel.Name
		case *ast.Ident:
			return path + " " + variable.Name
		}
	}
	return ""
}
