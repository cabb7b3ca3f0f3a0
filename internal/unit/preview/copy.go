package preview

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
)

const (
	localsFile      = "furrow_unknown_inputs.tf"
	secretsVariable = "furrow_known_secrets"
)

func localName(variable string) string { return "furrow_input_" + variable }

// Source is what a Copy is made of. The engine takes no unknown variable, so in the copy each such variable is replaced
// by a local whose unknown parts are impure expressions.
type Source struct {
	Dir string // the working directory as the engine is told it, perhaps through symbolic links
	// Root is its module as the engine sees it, and Children are the modules below. Root.Dir is the real path.
	Root     *module.Module
	Children []*module.Module
	// Variables are those of Root that have unknown parts, converted to their types.
	Variables map[string]cty.Value
}

// Seen is what the copy knows of a variable: nothing of an ephemeral one, whose known parts would be saved with the plan.
func (s Source) Seen(name string) cty.Value {
	if s.Root.Variables[name].Ephemeral {
		return cty.UnknownVal(s.Variables[name].Type())
	}
	return s.Variables[name]
}

// Copy is a directory in which the engine plans as it would in the original: with the same state, providers, modules,
// files and paths. It is for plans only.
type Copy struct {
	Dir string
	Env map[string]string // what the engine's environment must gain; without it the copy cannot be planned or applied
}

// MakeCopy builds a copy inside the empty directory into. Removing that directory never touches the original.
func MakeCopy(into string, source Source) (Copy, error) {
	dir := source.Root.Dir
	view := &mirror{root: into, files: map[string][]byte{}}
	actual, spelled := differingHeads(dir, source.Dir)
	root := rewriter{
		replaced:   func(name string) bool { _, ok := source.Variables[name]; return ok },
		beforePath: "replace(replace(",
		afterPath:  fmt.Sprintf(`, %s, %s), %s, "")`, quotePrefix(view.path(actual)), quotePrefix(spelled), quotePrefix(into)),
	}
	view.rewrite(root, source.Root)
	child := root
	child.replaced = func(string) bool { return false }
	for _, module := range source.Children {
		if module.Dir != dir {
			view.rewrite(child, module)
		}
	}
	locals, secrets := spellLocals(source)
	view.files[filepath.Join(dir, localsFile)] = locals
	return Copy{Dir: view.path(dir), Env: map[string]string{"TF_VAR_" + secretsVariable: secrets}}, view.build()
}

// quotePrefix leaves no slash at the end, with which replace() would take the path for a pattern.
func quotePrefix(path string) string {
	return value.Quote(strings.TrimSuffix(filepath.ToSlash(path), "/"))
}

func (m *mirror) rewrite(r rewriter, module *module.Module) {
	for _, file := range module.Files {
		if content := r.file(module, file); !bytes.Equal(content, file.Source) {
			m.files[filepath.Join(module.Dir, file.Name)] = content
		}
	}
}

// spellLocals returns the file that stands in for the variables, and the value of the variable that holds their secrets.
func spellLocals(source Source) (file []byte, secrets string) {
	file = fmt.Appendf(nil, "variable %q {\n  type = list(string)\n}\n\nlocals {\n", secretsVariable)
	var s speller
	for _, name := range slices.Sorted(maps.Keys(source.Variables)) {
		val, declared := source.Seen(name), source.Root.Variables[name]
		s.secret = declared.Sensitive || value.IsSecret(val)
		expression := s.value(value.Plain(val))
		if declared.Sensitive { // as in a real plan, only the declaration counts
			expression = "sensitive(" + expression + ")"
		}
		file = fmt.Appendf(file, "  %s = %s\n", localName(name), expression)
	}
	return append(file, "}\n"...), value.TupleOf(s.secrets, value.OneLine)
}
