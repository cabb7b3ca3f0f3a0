package unit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"

	"furrow/internal/sys/files"
	"furrow/internal/tf/plan"
)

// Several instances of local_file or local_sensitive_file may write one path. The engine lets them race, the last one
// wins, and every later plan wants to write the others again.

// checkCollisions fails if an apply with these arguments has a collision among expanded blocks, and warns of any other.
// Where one is possible at all, that costs a show, and for an apply without a saved plan also a plan without refresh.
func (p *Prepared) checkCollisions(ctx context.Context, args engine.Args) error {
	if args.Destroys() || args.Has("-refresh-only") || !p.mayCollide() {
		return nil
	}
	file := args.SavedPlan()
	dir, err := p.runner.services.Vault.Dir()
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if file == "" {
		file = filepath.Join(dir, "tfplan")
		planning := args.Only(append(engine.TargetingFlags(), "-var", "-var-file", "-state")...).WithCommand("plan")
		_, err = p.call.With(planning.With("-refresh=false", "-lock=false", "-input=false", "-out="+file)).Output(ctx)
	}
	var shown *plan.Plan
	if err == nil {
		shown, err = plan.Show(ctx, p.call, file, p.lastRender().Groups)
	}
	if err != nil { // the call itself will say what is wrong, and better
		p.log().Debug("Not checked for files with several writers: " + err.Error())
		return context.Cause(ctx)
	}
	return p.reportCollisions(shown)
}

// reportCollisions is checkCollisions for a plan that has been made.
func (p *Prepared) reportCollisions(shown *plan.Plan) error {
	var errs []error
	for _, found := range findCollisions(shown, p.call.Dir) {
		if found.involves(p.lastRender().Expanded) {
			errs = append(errs, errors.New(found.String()))
		} else {
			p.log().Warn(found.String())
		}
	}
	return errors.Join(errs...)
}

// collision is a path with more than one writer.
type collision struct {
	path      string   // as the first instance spells it; empty if that is sensitive
	addresses []string // sorted
}

func (c collision) String() string {
	const maxListed = 20
	listed := strings.Join(c.addresses[:min(len(c.addresses), maxListed)], ", ")
	if len(c.addresses) > maxListed {
		listed += fmt.Sprintf(" and %d more", len(c.addresses)-maxListed)
	}
	return fmt.Sprintf("%d instances would write %s, and only the last would count: %s. "+
		"Give each its own filename, or write the file once, from the outputs of all",
		len(c.addresses), cmp.Or(c.path, "one file, whose name is sensitive"), listed)
}

// involves reports whether one of the instances lies in one of these blocks, whose addresses have no keys.
func (c collision) involves(blocks []string) bool {
	return slices.ContainsFunc(c.addresses, func(address string) bool {
		steps := strings.Split(plan.Resource(address), ".")
		for end := 2; end <= len(steps); end += 2 {
			if slices.Contains(blocks, strings.Join(steps[:end], ".")) {
				return true
			}
		}
		return false
	})
}

func writesFile(resourceType string) bool {
	return resourceType == "local_file" || resourceType == "local_sensitive_file"
}

// findCollisions takes relative paths to start at dir. A path that is not known yet collides with none.
func findCollisions(shown *plan.Plan, dir string) []collision {
	byPath := map[string]collision{}
	for _, change := range slices.Concat(shown.Changes, shown.Unchanged) {
		path, sensitive := writtenPath(change)
		if path == "" {
			continue
		}
		key := files.From(dir, path)
		found, seen := byPath[key]
		if sensitive {
			found.path = ""
		} else if !seen {
			found.path = path
		}
		found.addresses = append(found.addresses, change.Address)
		byPath[key] = found
	}
	var collisions []collision
	for _, key := range slices.Sorted(maps.Keys(byPath)) {
		if found := byPath[key]; len(found.addresses) > 1 {
			slices.Sort(found.addresses)
			collisions = append(collisions, found)
		}
	}
	return collisions
}

// writtenPath is the path that an instance will have written after the apply, or "".
func writtenPath(change plan.Change) (path string, sensitive bool) {
	if change.Deposed || !writesFile(change.Type) || change.After.IsNull() {
		return "", false
	}
	name, marks := attribute(change.MarkedAfter(), "filename").Unmark()
	if name.Type() != cty.String || !name.IsKnown() || name.IsNull() {
		return "", false
	}
	return name.AsString(), len(marks) > 0
}

// mayCollide reports whether the initialized module may have two writers of one path.
func (p *Prepared) mayCollide() bool {
	lock, _ := os.ReadFile(filepath.Join(p.call.Dir, module.LockFile))
	if !bytes.Contains(lock, []byte(`/local"`)) {
		return false
	}
	tree, err := p.module()
	return err == nil && hasRivalWriters(tree)
}

// hasRivalWriters spares most units the plan that would tell for sure: those with one writer, with paths that plainly
// differ, or with plans that are made on another machine, whose files are not the user's.
func hasRivalWriters(tree *module.Tree) bool {
	if plansOnServer(tree) {
		return false
	}
	writers, paths := 0, map[string]bool{} // a repeated block counts as two writers
	count := func(m *module.Module, repeated bool) (repeatsCalls bool) {
		repeated = repeated || slices.ContainsFunc(m.Overrides, repeats) // whichever block that overrides
		for _, block := range m.Blocks {
			if block.Type != "resource" || len(block.Labels) != 2 || !writesFile(block.Labels[0]) {
				continue
			}
			if writers++; repeated || repeats(block) {
				writers++
			} else if path, ok := plainPath(block, m.Dir); ok && len(m.Overrides) == 0 {
				paths[files.From(tree.Dir, path)] = true
			}
		}
		return repeated
	}
	repeated := map[*module.Child]bool{nil: count(tree.Rendered, false)}
	for _, child := range tree.Children {
		if child.Installed != nil {
			repeated[child] = count(child.Installed, repeated[child.Parent] || repeats(child.Block))
		}
	}
	return writers > 1 && len(paths) < writers
}

func repeats(block *hcl.Block) bool {
	return module.Attribute(block.Body, "count") != nil || module.Attribute(block.Body, "for_each") != nil
}

func plainPath(block *hcl.Block, moduleDir string) (string, bool) {
	attr := module.Attribute(block.Body, "filename")
	if attr == nil {
		return "", false
	}
	paths := cty.ObjectVal(map[string]cty.Value{"module": cty.StringVal(moduleDir), "root": cty.StringVal(".")})
	value, diags := attr.Expr.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"path": paths}})
	if diags.HasErrors() || value.Type() != cty.String || value.IsNull() || !value.IsKnown() {
		return "", false
	}
	return value.AsString(), true
}
