package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"furrow/internal/hclfile"
)

// A tree is a file that stands in the place of a unit, with the files that it includes:
// a unit's own file, a stack file, or one that read_terragrunt_config loaded.
// Its unit's lock guards it.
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

// A parent is an evaluated include block.
type parent struct {
	label    string
	scope    *scope
	exposed  bool
	strategy strategy
}

// newTree takes a file as a unit's unless a schema is given.
func newTree(path string, schema *blockSchema) *tree {
	if schema == nil {
		schema = unitSchema()
	}
	return &tree{path: path, dir: filepath.Dir(path), schema: schema}
}

func (t *tree) markRead(path string) {
	if t.reads == nil {
		t.reads = map[string]bool{}
	}
	t.reads[path] = true
}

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

// parents evaluates a tree's include blocks, in order.
func (p *pass) parents(t *tree) ([]parent, error) {
	own, err := p.own(t)
	if err != nil || t.schema != unitSchema() {
		return nil, err
	}
	var parents []parent
	for _, include := range own.file.root.blocks {
		if include.schema.name != "include" {
			continue
		}
		found, err := p.parent(own, include)
		if err != nil {
			return nil, err
		}
		parents = append(parents, found)
	}
	return parents, nil
}

func (p *pass) parent(own *scope, include *declaration) (parent, error) {
	b, err := p.block(own, include, nil)
	if err != nil {
		return parent{}, err
	}
	d := &decoder{pass: p, strict: true}
	path, exposed := d.text(b, "path"), d.flag(b, "expose", false)
	name := d.choice(b, "merge_strategy", "shallow", "deep", "no_merge")
	if d.err != nil {
		return parent{}, d.err
	}
	s, err := p.parentScope(own.tree, include, path)
	found := parent{label: include.label, scope: s, exposed: exposed}
	switch name {
	case "deep":
		found.strategy = deepMerge
	case "no_merge":
		found.strategy = noMerge
	}
	return found, err
}

func (p *pass) parentScope(t *tree, include *declaration, path string) (*scope, error) {
	if path == "" {
		return nil, errorAt(include.at, "Empty include path", "Set path to the file to include.")
	}
	path = resolve(t.dir, path)
	if s, ok := t.parents[include]; ok && s.file.path == path {
		return s, nil
	}
	if path == t.path {
		return nil, errorAt(include.at, "A file includes itself", "Set path to another file.")
	}
	f, err := p.loader.parse(path, unitSchema())
	if err != nil {
		return nil, cmp.Or(checkIncluded(include, path, t.dir), err)
	}
	if nested := f.root.all("include"); len(nested) > 0 {
		return nil, errorAt(nested[0].at, "Only one level of include is allowed",
			"%s includes this file, so it cannot include another. Include both from there, or use read_terragrunt_config.", t.path)
	}
	if t.parents == nil {
		t.parents = map[*declaration]*scope{}
	}
	t.parents[include] = &scope{tree: t, file: f, isParent: true, shares: true}
	return t.parents[include], nil
}

func checkIncluded(include *declaration, path, base string) error {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || (err == nil && info.IsDir()) {
		return errorAt(include.at, "Included file not found", "There is no file %s. The path is relative to %s.", path, base)
	}
	return nil
}

// autoinclude returns the scope of the file that a stack generated beside a unit's own, or nil.
func (p *pass) autoinclude(t *tree) (*scope, error) {
	if t.searched {
		return t.autoinclude, nil
	}
	path := filepath.Join(t.dir, AutoincludeFile)
	name := filepath.Base(t.path)
	if isUnit := t == p.root || name == UnitFile || name == UnitFileJSON; isUnit && path != t.path && onDisk(path) {
		f, err := p.loader.parse(path, unitSchema())
		if err != nil {
			return nil, err
		}
		if nested := f.root.all("include"); len(nested) > 0 {
			return nil, errorAt(nested[0].at, "Include in an autoinclude file", "Move this block to %s.", t.path)
		}
		t.autoinclude = &scope{tree: t, file: f}
	}
	t.searched = true
	return t.autoinclude, nil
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
	if err := hclfile.Err(own.file.root.mistakes); err != nil {
		return nil, err
	}
	scopes, err := p.scopes(t)
	if err != nil {
		return nil, err
	}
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
	return document, p.checkPaths(t, document)
}

// prelude evaluates what a file holds that comes before its dependencies.
func (p *pass) prelude(s *scope) error {
	if err := cmp.Or(hclfile.Err(s.file.root.mistakes), p.loader.refuseOutdated(s.file)); err != nil {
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
