package config

import (
	"slices"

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
		dirs = append(dirs, files.From(p.root.dir, path))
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
func checkPaths(t *tree, document *block) error {
	b := document.one("dependencies")
	for _, path := range b.textsIfKnown("paths") {
		if !files.IsDir(files.From(t.dir, path)) {
			return errorAt(b.fields["paths"].at, "Dependency not found", "%s is not a directory. The paths are relative to %s.", path, t.dir)
		}
	}
	return nil
}
