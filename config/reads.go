package config

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/funcs"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

// Reads lists, sorted, the absolute paths whose change may change the unit: what its functions read, look for or mark as
// read, its var files, and the scripts of its hooks. Included files are not among them, nor is a path that waits for
// outputs. After an error it still returns those that it found.
func (u *Unit) Reads(ctx context.Context) ([]string, error) {
	return ask(ctx, u, question{wholeFile: true}, func(p *pass) ([]string, error) {
		err := p.allLocals(p.root)
		if err == nil {
			_, err = p.merged(p.root, selecting("feature", "dependency", "dependencies", "remote_state", "exclude", "errors"))
		}
		if err == nil {
			_, err = p.merged(p.root, sourceSelection())
		}
		scopes, _ := p.scopes(p.root) // the locals have reported any mistake
		for _, s := range scopes {
			err = also(err, p.noteOtherReads(s))
		}
		return slices.Sorted(maps.Keys(p.root.reads)), err
	})
}

// noteRead records that the value which is being computed depends on a file.
func (p *pass) noteRead(t *tree, path string) {
	t.markRead(path)
	p.reads = append(p.reads, path)
}

// readsFiles reports whether the arguments of a function may name files that it reads.
func readsFiles(name string) bool {
	switch name {
	case readFunction, "read_tfvars_file", "sops_decrypt_file", "mark_as_read", "mark_glob_as_read", "templatefile", "run_cmd":
		return true
	}
	return strings.HasPrefix(name, "file") && funcs.AtSite()[name] != nil
}

// noteOtherReads finds the files that the rest of a file reads, such as its inputs. It evaluates only the calls that
// read, so it needs no outputs, and runs no program and decrypts nothing unless a path depends on that.
func (p *pass) noteOtherReads(s *scope) (err error) {
	for e := range s.file.root.expressions() {
		if e.inspect(p.loader.bindings); e.isLocal || !slices.ContainsFunc(e.calls, readsFiles) {
			continue
		}
		for _, read := range findCalls(e, readsFiles) {
			err = also(err, p.noteCall(s, read))
		}
	}
	for _, terraform := range s.file.root.all("terraform") {
		for _, nested := range terraform.blocks {
			err = also(err, p.noteArguments(s, nested))
		}
	}
	return err
}

// noteCall evaluates a call for the sake of what it reads. Only a path that cannot be evaluated is an error, since a
// file that is missing or malformed has been noted all the same.
func (p *pass) noteCall(s *scope, read readCall) error {
	if usesIteration(read.whole) {
		return nil // dependency blocks have been evaluated in full
	}
	_, _ = p.evaluateWith(s, read.whole, map[string]function.Function{
		"sops_decrypt_file": noting(func(args []cty.Value) {
			for _, path := range knownTexts(cty.TupleVal(args)) {
				p.noteRead(s.tree, files.From(s.tree.dir, path))
			}
		}),
		"run_cmd": noting(func(args []cty.Value) { p.noteScripts(s.tree, knownTexts(cty.TupleVal(args))) }),
	})
	if p.fatal != nil || !read.isPath || read.mayFail || read.name == "run_cmd" {
		return p.fatal
	}
	_, err := p.value(s, read.expression)
	return err
}

func usesIteration(e *expression) bool {
	return slices.ContainsFunc(e.syntax.Variables(), func(r hcl.Traversal) bool { return r.RootName() == "each" || r.RootName() == "count" })
}

// noting returns a function that does nothing but hand its arguments to note. Its result is unknown.
func noting(note func(args []cty.Value)) function.Function {
	return function.New(&function.Spec{
		VarParam: &function.Parameter{Type: anyKind, AllowNull: true, AllowUnknown: true, AllowDynamicType: true},
		Type:     function.StaticReturnType(anyKind),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			note(args)
			return cty.DynamicVal, nil
		},
	})
}

// knownTexts returns those items of a list that are known strings.
func knownTexts(list cty.Value) []string {
	var texts []string
	if list = value.Plain(list); list.IsKnown() && !list.IsNull() {
		for _, item := range list.Elements() {
			if item.IsKnown() && !item.IsNull() && item.Type() == cty.String {
				texts = append(texts, item.AsString())
			}
		}
	}
	return texts
}

// noteArguments notes the var files of an extra_arguments block, or the scripts of a hook.
func (p *pass) noteArguments(s *scope, d *declaration) (errs error) {
	for _, e := range d.attrs {
		if !slices.Contains([]string{"required_var_files", "optional_var_files", "arguments", "execute"}, e.name) {
			continue
		}
		list, err := p.valueWithoutServices(s, e)
		if err != nil {
			// A hook or a flag may need what only a run has, such as a variable of the pipeline.
			if e.name != "execute" && (e.name != "arguments" || bytes.Contains(e.at().SliceBytes(s.file.source), []byte("-var-file"))) {
				errs = also(errs, err)
			}
			continue
		}
		paths := knownTexts(list)
		switch e.name {
		case "execute":
			p.noteScripts(s.tree, paths)
			continue
		case "arguments":
			paths = filesOfFlags(paths)
		}
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return path == "" }) {
			p.noteRead(s.tree, files.From(s.tree.dir, path))
		}
	}
	return errs
}

// valueWithoutServices evaluates an expression with unknown values in place of its own calls to programs and clouds.
func (p *pass) valueWithoutServices(s *scope, e *expression) (cty.Value, error) {
	unknown := map[string]function.Function{}
	for _, name := range e.calls {
		if callsService(name) {
			unknown[name] = noting(func([]cty.Value) {})
		}
	}
	return p.evaluateWith(s, e, unknown)
}

// filesOfFlags returns the files that -var-file and -backend-config name among engine arguments.
func filesOfFlags(args []string) []string {
	var paths []string
	for i, arg := range args {
		flag, path, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			path = args[i+1]
		}
		if name := strings.TrimLeft(flag, "-"); name != flag && (name == "var-file" || name == "backend-config" && !strings.Contains(path, "=")) {
			paths = append(paths, path)
		}
	}
	return paths
}

// noteScripts notes those words of a command that name a file.
func (p *pass) noteScripts(t *tree, command []string) {
	for _, word := range command {
		if path := files.From(t.dir, word); files.Exists(path) && !files.IsDir(path) {
			p.noteRead(t, path)
		}
	}
}
