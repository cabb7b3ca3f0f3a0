package config

import (
	"cmp"
	"path/filepath"
	"slices"

	"furrow/internal/lang/syntax"
)

// A tree is a file together with the files that it includes. That file is a unit's own, a stack file, or a file that
// read_terragrunt_config loaded. The lock of the unit that is being evaluated guards the tree.
type tree struct {
	path, dir string
	schema    *blockSchema
	outline   bool // its own file is read by [Loader.parseOutline]

	own         *scope
	parents     map[*declaration]*scope
	autoinclude *scope
	searched    bool // for an autoinclude file

	reads  map[string]bool
	loaded map[string]*tree // the files read for this unit whose values other units cannot share
}

// A scope is one file of a tree, with what has been evaluated in it.
type scope struct {
	tree     *tree
	file     *file
	isParent bool
	shares   bool // other units evaluate this file too
	results  map[*expression]result
}

func newTree(path string, schema *blockSchema) *tree {
	return &tree{path: path, dir: filepath.Dir(path), schema: schema}
}

func (t *tree) markRead(path string) {
	if t.reads == nil {
		t.reads = map[string]bool{}
	}
	t.reads[path] = true
}

// own returns the scope of the file that a tree starts from.
func (p *pass) own(t *tree) (*scope, error) {
	if t.own == nil {
		parse := func(path string) (*file, error) { return p.loader.parse(path, t.schema) }
		if t.outline {
			parse = p.loader.parseOutline
		}
		f, err := parse(t.path)
		if err != nil {
			return nil, err
		}
		t.own = &scope{tree: t, file: f, shares: t != p.root && t.schema == unitSchema()}
	}
	return t.own, nil
}

// scopes lists every file of a unit's tree, its own first.
func (p *pass) scopes(t *tree) ([]*scope, error) {
	parents, err := p.parents(t)
	if err != nil {
		return nil, err
	}
	scopes := []*scope{t.own}
	for _, parent := range parents {
		scopes = append(scopes, parent.scope)
	}
	auto, err := p.autoinclude(t)
	if auto != nil {
		scopes = append(scopes, auto)
	}
	return scopes, err
}

// merged evaluates a selection in each file of a unit's tree, and merges the results.
func (p *pass) merged(t *tree, want selection) (*block, error) {
	parents, err := p.parents(t)
	if err != nil {
		return nil, err
	}
	auto, err := p.autoinclude(t)
	if err != nil {
		return nil, err
	}
	merged, err := p.document(t.own, want)
	for i := len(parents) - 1; i >= 0; i-- {
		if parents[i].strategy == noMerge && !want.all() {
			continue
		}
		inherited, inheritedErr := p.document(parents[i].scope, want)
		if err = also(err, inheritedErr); err == nil && parents[i].strategy != noMerge {
			merged, err = merge(inherited, merged, parents[i].strategy)
		}
	}
	if err != nil || auto == nil {
		return merged, err
	}
	generated, err := p.document(auto, want)
	if err != nil {
		return nil, err
	}
	return merge(merged, generated, overlay)
}

// whole evaluates everything in a unit's tree, used or not, in Terragrunt's order.
func (p *pass) whole(t *tree) (*block, error) {
	own, err := p.own(t)
	if err != nil {
		return nil, err
	}
	if err := syntax.Err(own.file.root.mistakes); err != nil {
		return nil, err
	}
	scopes, err := p.scopes(t)
	if err != nil {
		return nil, err
	}
	p.runPrograms(slices.Concat(scopes[1:], scopes[:1]))
	for _, s := range scopes {
		err = also(err, p.prelude(s))
	}
	if err != nil {
		return nil, err
	}
	if err := p.fetchDependencies(t); err != nil {
		return nil, err
	}
	document, err := p.merged(t, selection{})
	if err != nil {
		return nil, err
	}
	if document.locals, err = p.locals(own, everyName()); err != nil {
		return nil, err
	}
	document.locals = p.blankIdle(document.locals)
	return document, checkPaths(t, document)
}

// runPrograms evaluates the locals that call run_cmd. Terragrunt evaluates a file several times, so in the end every
// other local sees the files that those programs write.
func (p *pass) runPrograms(scopes []*scope) {
	for _, s := range scopes {
		if len(s.file.locals) == 0 || s.file.root.mistakes.HasErrors() {
			continue
		}
		for _, local := range s.file.root.all("locals")[0].attrs {
			if local.inspect(p.loader.bindings); slices.Contains(local.calls, "run_cmd") {
				_, _ = p.value(s, local) // the pass remembers a failure, for prelude to report
			}
		}
	}
}

// prelude evaluates the parts of a file that cannot use dependencies: its values, features and locals.
func (p *pass) prelude(s *scope) error {
	if err := cmp.Or(syntax.Err(s.file.root.mistakes), p.loader.refuseOutdated(s.file)); err != nil {
		return err
	}
	if _, _, err := p.valuesBeside(s.file); err != nil {
		return err
	}
	if len(s.file.root.all("feature")) > 0 {
		if _, err := p.fileFeatures(s); err != nil {
			return err
		}
	}
	_, err := p.locals(s, everyName())
	return err
}
