package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/files"
)

// A target is what a dependency's config_path names: a unit, or the units of a stack.
type target struct {
	dir     string
	unit    *Unit
	isStack bool
	members []member
	missing error     // the error to report if no unit is there
	at      hcl.Range // of the config_path that names a stack
}

// isAt reports whether two targets are one unit or stack.
func (t *target) isAt(other *target) bool { return t.dir == other.dir && t.unit == other.unit }

// dirs lists the directories of the target's units.
func (t *target) dirs() []string {
	if !t.isStack {
		return []string{t.dir}
	}
	dirs := make([]string, len(t.members))
	for i, member := range t.members {
		dirs[i] = member.dir
	}
	return dirs
}

// A member is a unit of a stack, at any depth.
type member struct {
	names []string // the address of its block, after those of the stack blocks around it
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
	path = files.From(t.dir, path)
	if p.loader.IsStrict("dependency-config-path-file") && files.Exists(path) && !files.IsDir(path) {
		return nil, errorAt(dependency.fields["config_path"].at, "Refused by the strict control dependency-config-path-file",
			"Set config_path to the directory of that file.")
	}
	if filepath.Base(path) == StackFile {
		return p.stackTarget(dependency, path)
	}
	unit, err := p.dependencyUnit(path)
	switch {
	case err == nil:
		return &target{dir: unit.Dir, unit: unit}, nil
	case files.Exists(filepath.Join(path, StackFile)):
		return p.stackTarget(dependency, filepath.Join(path, StackFile))
	case strings.HasSuffix(path, ".hcl") || strings.HasSuffix(path, ".hcl.json"):
		path = filepath.Dir(path)
	}
	return &target{dir: path, missing: missingDependency(dependency, err)}, nil
}

func missingDependency(dependency *block, cause error) error {
	return errorAt(dependency.fields["config_path"].at, "Dependency not found",
		"Dependency %q: %s. config_path is relative to the unit's directory.", dependency.label, cause)
}

// dependencyUnit returns the unit that a dependency's path names, however the path is spelled. It prefers the default
// file names to that of --config, as Terragrunt does for dependencies.
func (p *pass) dependencyUnit(path string) (*Unit, error) {
	unit, err := p.loader.findUnit(path, UnitFileJSON, UnitFile)
	if errors.Is(err, fs.ErrNotExist) && p.loader.invocation.ConfigName != "" {
		unit, err = p.loader.Unit(path)
	}
	if err != nil {
		return nil, err
	}
	return p.loader.Canonical(p.ctx, unit, p.root.dir), nil
}

func (p *pass) stackTarget(dependency *block, path string) (*target, error) {
	members, err := p.members(path, nil)
	for i, member := range members {
		if unit, err := p.dependencyUnit(member.dir); err == nil {
			members[i].dir = unit.Dir
		}
	}
	return &target{dir: filepath.Dir(path), isStack: true, members: members, at: dependency.fields["config_path"].at}, err
}

// unitsOf returns the units of a target that exist.
func (p *pass) unitsOf(found *target) []*Unit {
	if found.unit != nil {
		return []*Unit{found.unit}
	}
	var units []*Unit
	for _, member := range found.members {
		if unit, err := p.dependencyUnit(member.dir); err == nil {
			units = append(units, unit)
		}
	}
	return units
}

// members lists the units of a stack file, and of those of its stacks that are generated.
func (p *pass) members(path string, names []string) ([]member, error) {
	if len(names) > maxReadDepth {
		return nil, fmt.Errorf("%s: stacks nest more than %d levels deep", path, maxReadDepth)
	}
	t := p.treeOf(path)
	entries, err := p.entries(t)
	if err != nil {
		return nil, err
	}
	var members []member
	for _, declared := range entries {
		dir, err := p.entryDir(t.own, declared)
		if err != nil {
			return nil, err
		}
		address := slices.Concat(names, declared.address())
		if declared.schema.name == "unit" {
			members = append(members, member{names: address, dir: dir})
		} else if nested := filepath.Join(dir, StackFile); files.Exists(nested) {
			more, err := p.members(nested, address)
			if err != nil {
				return nil, err
			}
			members = append(members, more...)
		}
	}
	return members, nil
}

// mayBeGenerated reports whether dir lies where a stack generates its units.
func (p *pass) mayBeGenerated(dir string) bool {
	if slices.Contains(strings.Split(filepath.ToSlash(dir), "/"), StackDir) {
		return true
	}
	stack := p.findAbove(dir, StackFile, maxParentFolders)
	if stack == "" {
		return false
	}
	members, err := p.members(stack, nil)
	return err != nil || slices.ContainsFunc(members, func(m member) bool { return m.dir == dir })
}
