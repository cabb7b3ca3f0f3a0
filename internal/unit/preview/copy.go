package preview

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
	"furrow/render"
	"furrow/render/patch"
)

const (
	localsFile      = "furrow_unknown_inputs.tf"
	secretsVariable = "furrow_known_secrets"
)

func localName(variable string) string { return "furrow_input_" + variable }

// Source is a module with what is unknown to it. The engine takes no unknown variable, so in a Copy each such variable
// is replaced by a local whose unknown parts are impure expressions.
type Source struct {
	Dir  string       // the working directory as the engine is told it, perhaps through symbolic links
	Tree *module.Tree // read at the real path of Dir
	// WorkingCopy is the top of the copy of the unit's source that Dir lies in. It is empty for the user's own folder.
	WorkingCopy string
	// Variables are those of the root module that have unknown parts, converted to their types.
	Variables map[string]cty.Value
	// Known has all the variables of the root module that have a value.
	Known map[string]cty.Value
	// Reads are the data sources that would read a state which is about to change.
	Reads []PendingRead
	// Unrendered is what the templates have deferred.
	Unrendered []render.Deferred
	// Hide takes the secrets out of an address. One that has any must not become a target, since command lines are public.
	Hide func(address string) string
}

// Seen is what the copy knows of a variable: nothing of an ephemeral one, whose known parts would be saved with the plan.
func (s Source) Seen(name string) cty.Value {
	if s.Tree.Rendered.Variables[name].Ephemeral {
		return cty.UnknownVal(s.Variables[name].Type())
	}
	return s.Variables[name]
}

// hasStandIns reports whether a variable without an exact type gets an unknown list or map. The real value will be a
// tuple or an object, since it arrives as JSON.
func (s Source) hasStandIns() bool {
	for name, v := range s.Variables {
		found := false
		_ = cty.Walk(value.Plain(v), func(_ cty.Path, part cty.Value) (bool, error) {
			found = found || !part.IsKnown() && !part.Type().IsPrimitiveType() && part.Type() != cty.DynamicPseudoType
			return !found, nil
		})
		if found && s.Tree.Rendered.Variables[name].Type.HasDynamicTypes() {
			return true
		}
	}
	return false
}

// Copy is a directory in which the engine plans as it would in the original: with the same state, providers, modules,
// files and paths. It is for plans only.
type Copy struct {
	Dir string
	Env map[string]string // what the engine's environment must gain; without it the copy cannot be planned or applied

	vault *files.Vault
}

// Close removes the copy, and never touches the original.
func (c Copy) Close() error { return c.vault.Close() }

// MakeCopy builds a copy, which the caller must close. That of a working copy lies beside it, at the same depth, so that
// it needs no symbolic link. Any other lies in tempDir.
func MakeCopy(source Source, tempDir string) (Copy, error) {
	dir := source.Tree.Dir
	view := &mirror{trees: []string{dir}, skip: []string{source.Tree.DataPath("providers")}}
	if source.WorkingCopy != "" {
		view.trees[0] = files.Resolve(source.WorkingCopy)
		view.anchor = filepath.Dir(view.trees[0])
	}
	for path := range view.rewrite(source) {
		if !view.isInTree(path) {
			view.trees, view.anchor = append(view.trees, filepath.Dir(path)), ""
		}
	}
	copied := Copy{vault: &files.Vault{Parent: tempDir}}
	if view.anchor != "" {
		copied.vault.Parent = filepath.Dir(view.anchor)
	}
	var err error
	if view.root, err = copied.vault.Root(); err != nil {
		return copied, err
	}
	if view.anchor == "" {
		view.root = filepath.Join(view.root, "mirror")
	}
	view.files = view.rewrite(source) // again, now that the copy's own path is known
	locals, secrets := spellLocals(source)
	// Without a file of its own the folder lists the same names as the original.
	home := filepath.Join(dir, localsFile)
	for _, file := range source.Tree.Rendered.Files {
		if path := filepath.Join(dir, file.Name); view.files[path] != nil && !strings.HasSuffix(path, ".json") && !module.IsOverride(file.Name) {
			home = path
		}
	}
	view.files[home] = slices.Concat(view.files[home], []byte("\n"), locals)
	copied.Dir = view.path(dir)
	copied.Env = map[string]string{"TF_VAR_" + secretsVariable: secrets, "TF_DATA_DIR": source.Tree.DataPath(".")}
	if err := view.build(); err != nil {
		return copied, errors.Join(err, copied.Close())
	}
	return copied, nil
}

// rewrite returns the files of the source that differ in the mirror, by their real paths.
func (m *mirror) rewrite(source Source) map[string][]byte {
	// The copy's paths turn back into those of the original, spelled as the engine would have been told them.
	actual, spelled := differingHeads(source.Tree.Dir, source.Dir)
	if rest, above := files.Below(actual, m.anchor); above && m.anchor != "" {
		actual, spelled = m.anchor, filepath.Join(spelled, rest)
	}
	r := rewriter{
		compares: source.hasStandIns(), beforePath: "replace(replace(",
		afterPath: fmt.Sprintf(`, %s, %s), %s, %s)`, quotePrefix(m.path(actual)), quotePrefix(spelled), quotePrefix(m.root), quotePrefix(m.anchor)),
	}
	modules := []*module.Module{source.Tree.Rendered}
	for _, child := range source.Tree.Children {
		if child.Installed != nil && !slices.Contains(modules, child.Installed) {
			modules = append(modules, child.Installed)
		}
	}
	differing := map[string][]byte{}
	for i, mod := range slices.Backward(modules) {
		r.replaced = func(name string) bool { _, ok := source.Variables[name]; return ok && i == 0 }
		r.unified = unifiedArguments(source.Tree, mod)
		r.reads = slices.DeleteFunc(slices.Clone(source.Reads), func(read PendingRead) bool { return read.dir != files.Resolve(mod.Dir) })
		for _, file := range mod.Files {
			// The guards would take the rewritten files for damaged ones. They leave files alone in an apply.
			if content := bytes.ReplaceAll(r.file(mod, file), []byte(patch.Applying), []byte("true")); !bytes.Equal(content, file.Source) {
				differing[filepath.Join(files.Resolve(mod.Dir), file.Name)] = append([]byte{}, content...)
			}
		}
	}
	return differing
}

// quotePrefix leaves no slash at the end, with which replace() would take the path for a pattern.
func quotePrefix(path string) string {
	return value.Quote(strings.TrimSuffix(filepath.ToSlash(path), "/"))
}

// spellLocals returns the text that stands in for the variables, and the value of the variable that holds their secrets.
func spellLocals(source Source) (text []byte, secrets string) {
	text = fmt.Appendf(nil, "variable %q {\n  type = list(string)\n}\n\nlocals {\n", secretsVariable)
	var s speller
	for _, name := range slices.Sorted(maps.Keys(source.Variables)) {
		val, declared := source.Seen(name), source.Tree.Rendered.Variables[name]
		s.secret = declared.Sensitive || value.IsSecret(val)
		expression := s.value(value.Plain(val))
		if declared.Sensitive { // as in a real plan, only the declaration counts
			expression = "sensitive(" + expression + ")"
		}
		text = fmt.Appendf(text, "  %s = %s\n", localName(name), expression)
	}
	return append(text, "}\n"...), value.TupleOf(s.secrets, value.OneLine)
}
