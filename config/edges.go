package config

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// A target is what a dependency's config_path names: a unit, or the units of a stack.
type target struct {
	dir     string
	unit    *Unit
	isStack bool
	members []member
	missing error // why nothing is there
}

// A member is a unit of a stack, at any depth.
type member struct {
	names []string // of its block, after those of the stack blocks around it
	dir   string
}

// target finds what a dependency block points to. It is nil for a block that is switched off.
func (p *pass) target(t *tree, dependency *block) (*target, error) {
	d := &decoder{pass: p, strict: true}
	if !d.flag(dependency, "enabled", true) {
		return nil, d.err
	}
	path := d.text(dependency, "config_path")
	if d.err != nil {
		return nil, d.err
	}
	if path == "" || dependency.get("config_path").Type() != cty.String {
		return nil, errorAt(dependency.fields["config_path"].at, "Invalid config_path",
			"Set it to the directory of the unit that dependency %q stands for, or set enabled = false.", dependency.label)
	}
	path = resolve(t.dir, path)
	if filepath.Base(path) == StackFile {
		return p.stackTarget(path)
	}
	unit, err := p.loader.dependencyUnit(path)
	switch {
	case err == nil:
		return &target{dir: unit.Dir, unit: unit}, nil
	case onDisk(filepath.Join(path, StackFile)):
		return p.stackTarget(filepath.Join(path, StackFile))
	case strings.HasSuffix(path, ".hcl") || strings.HasSuffix(path, ".hcl.json"):
		path = filepath.Dir(path)
	}
	return &target{dir: path, missing: missingDependency(dependency, err)}, nil
}

func missingDependency(dependency *block, cause error) error {
	return errorAt(dependency.fields["config_path"].at, "Dependency not found",
		"Dependency %q: %s. config_path is relative to the unit's directory.", dependency.label, cause)
}

// dependencyUnit prefers the default names to that of --config, as Terragrunt does for dependencies.
func (l *Loader) dependencyUnit(path string) (*Unit, error) {
	unit, err := l.findUnit(path, UnitFileJSON, UnitFile)
	if errors.Is(err, fs.ErrNotExist) && l.invocation.ConfigName != "" {
		return l.Unit(path)
	}
	return unit, err
}

func (p *pass) stackTarget(path string) (*target, error) {
	members, err := p.members(path, nil)
	return &target{dir: filepath.Dir(path), isStack: true, members: members}, err
}

func edgeSelection() selection {
	return selection{names: []string{"dependency", "dependencies"}, attrs: []string{"config_path", "enabled", "paths"}}
}

// targets lists what the enabled dependency blocks of the pass's unit point to.
func (p *pass) targets() ([]*target, *block, error) {
	document, err := p.merged(p.root, edgeSelection())
	if err != nil {
		return nil, nil, err
	}
	var targets []*target
	for _, dependency := range document.all("dependency") {
		found, err := p.target(p.root, dependency)
		if err != nil {
			return nil, nil, err
		}
		if found != nil {
			targets = append(targets, found)
		}
	}
	return targets, document, nil
}

func (p *pass) edges() ([]string, error) {
	targets, document, err := p.targets()
	if err != nil {
		return nil, err
	}
	d := &decoder{pass: p}
	var dirs []string
	for _, path := range d.texts(document.one("dependencies"), "paths") {
		dirs = append(dirs, resolve(p.root.dir, path))
	}
	for _, found := range targets {
		if !found.isStack {
			dirs = append(dirs, found.dir)
		}
		for _, member := range found.members {
			dirs = append(dirs, member.dir)
		}
	}
	if d.err != nil {
		return nil, d.err
	}
	return sortedSet(append(dirs, p.unmergedEdges()...)), nil
}

// unmergedEdges lists the other units that the dependency blocks name before merging replaces
// or disables some. Terragrunt still runs those first, except for what a deep merge replaces,
// and repositories may rely on that.
func (p *pass) unmergedEdges() []string {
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
	var dirs []string
	for _, s := range scopes {
		document, _ := p.document(s, edgeSelection())
		for _, dependency := range document.all("dependency") {
			// A block that is meant to be replaced may hold any placeholder.
			if found, _ := p.target(p.root, dependency); found != nil && found.unit != nil && found.unit != p.unit {
				dirs = append(dirs, found.dir)
			}
		}
	}
	return dirs
}

// checkPaths insists that each of dependencies.paths is a directory.
func (p *pass) checkPaths(t *tree, document *block) error {
	b := document.one("dependencies")
	for _, path := range (&decoder{}).texts(b, "paths") {
		if info, err := os.Stat(resolve(t.dir, path)); err != nil || !info.IsDir() {
			return errorAt(b.fields["paths"].at, "Dependency not found", "%s is not a directory. The paths are relative to %s.", path, t.dir)
		}
	}
	return nil
}

// unitsOf returns the units of a target that exist.
func (l *Loader) unitsOf(found *target) []*Unit {
	if found.unit != nil {
		return []*Unit{found.unit}
	}
	var units []*Unit
	for _, member := range found.members {
		if unit, err := l.dependencyUnit(member.dir); err == nil {
			units = append(units, unit)
		}
	}
	return units
}

// checkAcyclic follows dependency blocks from u, visiting each unit once in an invocation.
// It passes over a unit that cannot be evaluated, which fails when its outputs are read. Render
// forgives a failed read, so there it reports such a unit itself, as Terragrunt does.
func (u *Unit) checkAcyclic(ctx context.Context, path []*Unit) error {
	if u.acyclic.Load() {
		return nil
	}
	if i := slices.Index(path, u); i >= 0 {
		return dependencyCycle(append(slices.Clone(path[i:]), u))
	}
	strict := len(path) > 0 && isRender(u.loader.invocation.Command)
	targets, err := ask(ctx, u, nil, func(p *pass) ([]*target, error) {
		targets, _, err := p.targets()
		if err != nil || !strict {
			return targets, err
		}
		for _, found := range targets {
			err = also(err, found.missing)
		}
		return targets, also(err, p.allLocals(p.root))
	})
	if strict && err != nil && !errors.Is(err, ErrNeedsOutputs) {
		return err
	}
	path = append(path, u)
	for _, found := range targets {
		for _, next := range u.loader.unitsOf(found) {
			if err := next.checkAcyclic(ctx, path); err != nil {
				return err
			}
		}
	}
	u.acyclic.Store(true)
	return nil
}

func dependencyCycle(units []*Unit) error {
	names := make([]string, len(units))
	for i, unit := range units {
		var err error
		if names[i], err = filepath.Rel(filepath.Dir(units[0].Dir), unit.Dir); err != nil {
			names[i] = unit.Dir
		}
	}
	return fmt.Errorf("%s: dependency cycle: %s; remove one of these dependency blocks",
		units[0].Path, filepath.ToSlash(strings.Join(names, " -> ")))
}
