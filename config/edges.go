package config

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

func edgeSelection() selection {
	return selection{names: []string{"dependency", "dependencies"}, attrs: []string{"config_path", "enabled", "paths"}}
}

// targets lists what the enabled dependency blocks of the pass's unit point to.
func (p *pass) targets() ([]*target, *block, error) {
	document, err := p.merged(p.root, edgeSelection())
	if err != nil {
		return nil, nil, err
	}
	targets, err := p.targetsOf(p.root, document.dependencies())
	return targets, document, err
}

func (p *pass) targetsOf(t *tree, dependencies []*block) ([]*target, error) {
	var targets []*target
	for _, dependency := range dependencies {
		found, err := p.target(t, dependency)
		if err != nil {
			return nil, err
		}
		if found == nil {
			continue
		}
		again := p.loader.IsStrict("duplicate-dependency-labels") && slices.ContainsFunc(targets, found.isAt)
		if again && p.release().AtLeast("1.1.5") {
			return nil, errorAt(dependency.at, "Refused by the strict control duplicate-dependency-labels",
				"Another dependency names %s too. Keep one of them.", found.dir)
		}
		targets = append(targets, found)
	}
	return targets, nil
}

// predecessors are what a unit runs after, by whether its own configuration names them or a file that it reads.
type predecessors struct{ own, read []*target }

// orderTargets lists everything that the pass's unit runs after. If a file that it reads cannot be evaluated, the
// error comes with the targets that are known.
func (p *pass) orderTargets() (predecessors, error) {
	targets, document, err := p.targets()
	if err != nil {
		return predecessors{}, err
	}
	d, b := &decoder{pass: p}, document.one("dependencies")
	for _, path := range d.texts(b, "paths") {
		targets = append(targets, p.pathTarget(files.From(p.root.dir, path), b.fields["paths"].at))
	}
	if d.err != nil {
		return predecessors{}, d.err
	}
	read, err := p.readTargets(p.root, map[string]bool{p.root.path: true})
	return predecessors{slices.Concat(targets, p.unmergedTargets(targets)), read}, err
}

// pathTarget finds what an item of dependencies.paths points to. Discovery finds the units of a stack.
func (p *pass) pathTarget(dir string, at hcl.Range) *target {
	unit, err := p.dependencyUnit(dir)
	switch {
	case err == nil:
		return &target{dir: unit.Dir}
	case files.Exists(filepath.Join(dir, StackFile)):
		return &target{dir: dir}
	}
	return &target{dir: dir, missing: errorAt(at, "Dependency not found", "%s. The paths are relative to %s.", err, p.root.dir)}
}

func dirsOf(targets []*target) []string {
	var dirs []string
	for _, found := range targets {
		dirs = append(dirs, found.dirs()...)
	}
	return sortedSet(dirs)
}

// checkEdges reports each edge that leads to no unit.
func (p *pass) checkEdges() error {
	targets, err := p.orderTargets()
	for _, found := range slices.Concat(targets.own, targets.read) {
		err = also(err, found.missing)
		for _, member := range found.members {
			if _, missing := p.dependencyUnit(member.dir); missing != nil {
				err = also(err, errorAt(found.at, "Dependency not found", "%s. Generate the stack in %s first.", missing, found.dir))
			}
		}
	}
	return err
}

// unmergedTargets lists the other units that the dependency blocks name before merging replaces or disables some.
// Before 1.2.2 Terragrunt still runs those first, except for what a deep merge replaces, and repositories may rely on that.
func (p *pass) unmergedTargets(merged []*target) []*target {
	parents, _ := p.parents(p.root) // merging has reported any mistake
	inherits := func(parent parent) bool { return len(parent.scope.file.root.all("dependency")) > 0 }
	if !slices.ContainsFunc(parents, inherits) {
		return nil
	}
	scopes := []*scope{p.root.own}
	for _, parent := range parents {
		if parent.strategy == shallowMerge {
			scopes = append(scopes, parent.scope)
		}
	}
	var targets []*target
	for _, s := range scopes {
		document, _ := p.document(s, edgeSelection())
		for _, dependency := range document.dependencies() {
			// A block that is meant to be replaced may hold any placeholder.
			found, _ := p.target(p.root, dependency)
			if found != nil && found.unit != nil && found.unit != p.unit && !slices.ContainsFunc(merged, found.isAt) {
				targets = append(targets, found)
			}
		}
	}
	if len(targets) > 0 && p.release().AtLeast("1.2.2") {
		return nil
	}
	return targets
}

// readTargets lists the units whose outputs a tree gets through read_terragrunt_config, at any depth. It evaluates the
// paths of the calls and the dependency blocks of the files that they name, and nothing else of those files.
func (p *pass) readTargets(t *tree, seen map[string]bool) ([]*target, error) {
	scopes, err := p.scopes(t)
	var targets []*target
	for _, s := range scopes {
		for _, read := range s.file.readCalls() {
			paths, callErr := p.pathsRead(s, read)
			for _, path := range paths {
				if !seen[path] {
					seen[path] = true
					found, fileErr := p.targetsInFile(path, seen)
					targets, callErr = append(targets, found...), also(callErr, fileErr)
				}
			}
			if !read.mayFail || p.fatal != nil {
				err = also(err, callErr)
			}
		}
	}
	return targets, err
}

// targetsInFile lists the units whose outputs are fetched when the file at path is read.
func (p *pass) targetsInFile(path string, seen map[string]bool) ([]*target, error) {
	path, err := p.loader.lookups.Try(lookupKey{path, StackFile}, func() (string, error) {
		return findConfig(path, UnitFileJSON, UnitFile, StackFile)
	})
	if errors.Is(err, fs.ErrNotExist) || err == nil && schemaOf(path) != unitSchema() {
		return nil, nil // a missing file has a default, or is written by a dependency
	} else if err != nil {
		return nil, err
	}
	f, err := p.loader.parse(path, unitSchema())
	if err != nil || !f.mayHaveDependencies() {
		return nil, err
	}
	t := p.treeOf(path)
	document, err := p.merged(t, selection{names: []string{"dependency"}, attrs: []string{"config_path", "enabled", "skip_outputs"}})
	if err != nil {
		return nil, err
	}
	// A block that waits for outputs itself cannot be placed, and the units that it waits for are edges already.
	fetched := slices.DeleteFunc(document.dependencies(), func(b *block) bool { return unknownSetting(b) != "" || skipsOutputs(b) })
	targets, err := p.targetsOf(t, fetched)
	nested, nestedErr := p.readTargets(t, seen)
	return p.withoutSelf(append(targets, nested...)), also(err, nestedErr)
}

// withoutSelf handles a shared file that depends on the very unit that reads it, as when every unit reads a file that
// names both vpc and db. Those two cannot wait for each other, so each waits only for the outputs that it uses.
func (p *pass) withoutSelf(targets []*target) []*target {
	isSelf := func(found *target) bool { return slices.Contains(found.dirs(), p.root.dir) }
	if !slices.ContainsFunc(targets, isSelf) {
		return targets
	}
	targets = slices.DeleteFunc(targets, isSelf)
	t := newTree(p.root.path, unitSchema())
	inner := p.loader.newPass(p.ctx, nil, t, question{})
	document, err := inner.merged(t, selection{})
	if err != nil {
		return targets
	}
	used := value.AwaitedBy(documentValue(document, nil))
	return slices.DeleteFunc(targets, func(found *target) bool {
		return !slices.ContainsFunc(used, func(output value.Awaited) bool { return output.Unit == found.dir })
	})
}

// pathsRead evaluates the absolute paths that a call reads. It leaves out a path that waits for outputs.
func (p *pass) pathsRead(s *scope, read readCall) (paths []string, err error) {
	note := func(path cty.Value) {
		if path = value.Plain(path); path.IsKnown() && !path.IsNull() && path.Type() == cty.String {
			paths = append(paths, files.From(s.tree.dir, path.AsString()))
		}
	}
	if read.inParents != "" {
		if path := p.findAbove(s.tree.dir, read.inParents, maxParentFolders); path != "" {
			return []string{path}, nil
		}
	}
	if read.isPath {
		path, err := p.value(s, read.expression)
		if err == nil {
			note(path)
		}
		return paths, err
	}
	noteFirst := noting(func(args []cty.Value) {
		for _, path := range args[:min(len(args), 1)] {
			note(path)
		}
	})
	_, err = p.evaluateWith(s, read.expression, map[string]function.Function{readFunction: noteFirst})
	return paths, err
}

// A readCall is a place where a file calls a function that reads, such as read_terragrunt_config.
type readCall struct {
	name  string      // of the function; empty in JSON syntax
	whole *expression // the call, or the outermost for expression around it
	// expression is the call's path if isPath is set. Otherwise the path cannot be evaluated alone, as in a for
	// expression, and this is an expression around the call.
	expression *expression
	isPath     bool
	mayFail    bool // the call is in try(), can() or a conditional, so its failure need not be the unit's
	// inParents is NAME if the path is find_in_parent_folders("NAME"). Nearly every unit reads several files that way,
	// and searching directly costs a listing much less than evaluating the call.
	inParents string
}

// searchedName returns NAME if expr is find_in_parent_folders("NAME"), and otherwise "".
func searchedName(expr hclsyntax.Expression) string {
	if call, ok := expr.(*hclsyntax.FunctionCallExpr); ok && call.Name == "find_in_parent_folders" && len(call.Args) == 1 {
		if name, ok := call.Args[0].(*hclsyntax.TemplateExpr); ok && name.IsStringLiteral() {
			v, _ := name.Value(nil) // a literal cannot fail
			return v.AsString()
		}
	}
	return ""
}

// readCalls finds the file's calls of read_terragrunt_config, once.
func (f *file) readCalls() []readCall {
	f.readsFound.Do(func() {
		if !f.mentions(readFunction) {
			return
		}
		for e := range f.root.expressions() {
			if e.json == nil || (&file{source: e.json}).mentions(readFunction) {
				f.reads = append(f.reads, findCalls(e, func(name string) bool { return name == readFunction })...)
			}
		}
	})
	return f.reads
}

// findCalls finds an attribute's calls of some functions. In JSON syntax the whole attribute stands for them.
func findCalls(attribute *expression, wanted func(name string) bool) []readCall {
	native, ok := attribute.syntax.(hclsyntax.Expression)
	if !ok {
		whole := attribute.part(attribute.syntax)
		return []readCall{{expression: whole, whole: whole}}
	}
	finder := &readFinder{attribute: attribute, wanted: wanted}
	_ = hclsyntax.Walk(native, finder)
	return finder.found
}

// mayHaveDependencies is false for the usual file of shared values, which need not be evaluated to place a unit.
func (f *file) mayHaveDependencies() bool {
	leads := func(d *declaration) bool { return d.schema.name == "dependency" || d.schema.name == "include" }
	return slices.ContainsFunc(f.root.blocks, leads) || len(f.readCalls()) > 0 || filepath.Base(f.path) == UnitFile
}

// A readFinder walks one attribute, and collects its calls of some functions.
type readFinder struct {
	attribute *expression
	wanted    func(name string) bool
	path      []hclsyntax.Node
	found     []readCall
}

func (r *readFinder) Enter(node hclsyntax.Node) hcl.Diagnostics {
	r.path = append(r.path, node)
	call, ok := node.(*hclsyntax.FunctionCallExpr)
	if !ok || !r.wanted(call.Name) || len(call.Args) == 0 {
		return nil
	}
	read := readCall{expression: r.attribute.part(call.Args[0]), isPath: true, inParents: searchedName(call.Args[0])}
	if call.ExpandFinal {
		read = readCall{expression: r.attribute.part(call)}
	}
	read.name, read.whole = call.Name, r.attribute.part(call)
	for _, outer := range slices.Backward(r.path) {
		switch outer := outer.(type) {
		case *hclsyntax.ForExpr:
			read.expression, read.isPath = r.attribute.part(outer), false
			read.whole = read.expression
		case *hclsyntax.ConditionalExpr:
			read.mayFail = true
		case *hclsyntax.FunctionCallExpr:
			read.mayFail = read.mayFail || outer.Name == "try" || outer.Name == "can"
		}
	}
	r.found = append(r.found, read)
	return nil
}

func (r *readFinder) Exit(hclsyntax.Node) hcl.Diagnostics {
	r.path = r.path[:len(r.path)-1]
	return nil
}

// checkPaths insists that each of dependencies.paths is a directory.
func checkPaths(t *tree, document *block) error {
	b := document.one("dependencies")
	for _, path := range b.textsIfKnown("paths") {
		if !files.IsDir(files.From(t.dir, path)) {
			return errorAt(b.fields["paths"].at, "Dependency not found", "%s is not a directory. The paths are relative to %s.", path, t.dir)
		}
	}
	return nil
}
