package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

const readFunction = "read_terragrunt_config"

// maxReadDepth is how deep read_terragrunt_config, and stacks within stacks, may nest.
const maxReadDepth = 100

// A reading is a file as read_terragrunt_config returns it. Its reads are all that the file read in turn.
type reading struct {
	result
	secret bool
}

func readConfigFunction(c *call) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "path", Type: cty.String}},
		VarParam: &function.Parameter{
			Name: "default", Type: anyKind, AllowNull: true, AllowUnknown: true, AllowDynamicType: true, AllowMarked: true,
		},
		Type: function.StaticReturnType(anyKind),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if len(args) > 2 {
				return cty.NilVal, errors.New("it takes a path and at most one default")
			}
			return c.readConfig(files.From(c.scope.tree.dir, args[0].AsString()), args[1:])
		},
	})
}

func (c *call) readConfig(path string, fallback []cty.Value) (cty.Value, error) {
	p := c.pass
	if p.loader.sharedReading(path) == nil {
		found, err := findConfig(path, UnitFileJSON, UnitFile, StackFile)
		if errors.Is(err, fs.ErrNotExist) && len(fallback) > 0 {
			p.reach |= onFiles
			c.scope.tree.markRead(path) // creating the file would change the unit
			return fallback[0], nil
		}
		if err != nil {
			return cty.NilVal, err
		}
		path = found
	}
	r := p.read(path)
	c.scope.tree.markRead(path)
	for _, read := range r.reads {
		c.scope.tree.markRead(read)
	}
	c.gaveSecret = c.gaveSecret || r.secret
	return r.value, r.err
}

// read evaluates a file in full, once for all units unless it depends on the one that asks.
func (p *pass) read(path string) *reading {
	r := p.readings[path]
	if r == nil {
		if r = p.loader.sharedReading(path); r == nil || !p.mayReuse(r.reach) {
			r = p.readAnew(path)
		}
	}
	p.reach |= r.reach
	return r
}

// sharedReading returns the reading of a file that is the same for every unit, or nil.
func (l *Loader) sharedReading(path string) *reading {
	stored, _ := l.readings.Load(path)
	r, _ := stored.(*reading)
	return r
}

func (p *pass) readAnew(path string) *reading {
	leave, err := p.enter(path)
	if err != nil {
		return &reading{result: result{err: err, reach: onPass}}
	}
	defer leave()
	t := p.treeOf(path)
	r := &reading{result: p.measure(func() (cty.Value, error) { return p.fileValue(t) })}
	r.reach &^= onUnit // the file is its own unit
	r.reads = slices.Collect(maps.Keys(t.reads))
	r.secret = r.err == nil && value.IsSecret(r.value)
	if r.err == nil && r.reach&^onFiles == 0 {
		p.loader.readings.Store(path, r)
		delete(p.root.loaded, path)
	}
	if p.readings == nil {
		p.readings = map[string]*reading{}
	}
	p.readings[path] = r
	return r
}

// enter refuses a file that is already being read, or that lies too deep.
func (p *pass) enter(path string) (leave func(), err error) {
	chain := append([]string{p.root.path}, p.reading...)
	if i := slices.Index(chain, path); i >= 0 {
		return nil, fmt.Errorf("a file reads itself: %s", strings.Join(append(chain[i:], path), " -> "))
	}
	if len(p.reading) >= maxReadDepth {
		return nil, p.abort(fmt.Errorf("%s: files read each other more than %d levels deep, ending at %s", p.root.path, maxReadDepth, path))
	}
	p.reading = append(p.reading, path)
	return func() { p.reading = p.reading[:len(p.reading)-1] }, nil
}

// treeOf returns the tree in which the pass's unit evaluates another file.
func (p *pass) treeOf(path string) *tree {
	if t, ok := p.root.loaded[path]; ok {
		return t
	}
	if p.root.loaded == nil {
		p.root.loaded = map[string]*tree{}
	}
	p.root.loaded[path] = newTree(path, schemaOf(path))
	return p.root.loaded[path]
}

func schemaOf(path string) *blockSchema {
	switch filepath.Base(path) {
	case StackFile:
		return stackSchema()
	case ValuesFile:
		return valuesSchema()
	}
	return unitSchema()
}

func (p *pass) fileValue(t *tree) (cty.Value, error) {
	own, err := p.own(t)
	switch {
	case err != nil:
		return cty.NilVal, err
	case t.schema == stackSchema():
		return p.stackValue(t)
	case t.schema == valuesSchema():
		if err := syntax.Err(own.file.root.mistakes); err != nil {
			return cty.NilVal, err
		}
		return p.object(own, own.file.root.attrs)
	}
	document, err := p.whole(t)
	if err != nil {
		return cty.NilVal, err
	}
	for _, parent := range t.parents {
		t.markRead(parent.file.path)
	}
	outputs, err := p.outputsByLabel(own, document.all("dependency"), everyName())
	if err != nil {
		return cty.NilVal, err
	}
	return p.shown(document, outputs), nil
}

// stackValue shows a stack file to read_terragrunt_config.
func (p *pass) stackValue(t *tree) (cty.Value, error) {
	entries, err := p.declaredEntries(t)
	if err != nil {
		return cty.NilVal, err
	}
	object := map[string]cty.Value{}
	locals, err := p.locals(t.own, everyName())
	if err != nil {
		return cty.NilVal, err
	}
	if !locals.IsNull() {
		object["local"] = value.Loose(locals)
	}
	byKind := map[string][]*block{}
	for _, declared := range entries {
		b, err := p.block(t.own, declared, nil)
		if err != nil {
			return cty.NilVal, err
		}
		byKind[b.schema.name] = append(byKind[b.schema.name], b)
	}
	for kind, blocks := range byKind {
		object[kind] = byLabel(blocks, func(b *block) cty.Value {
			set := named(b, nil)
			maps.DeleteFunc(set, func(_ string, v cty.Value) bool { return v.IsNull() })
			return cty.ObjectVal(set)
		})
	}
	return cty.ObjectVal(object), nil
}
