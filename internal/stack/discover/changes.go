package discover

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/unit/workdir"
)

// A change lists the components that a git range affects.
type change struct {
	ref      string
	tree     *tree        // where the range's end is: the user's checkout if that holds the same files
	all      []*Component // those of tree, and the removed ones
	affected []*Component
	// isPast says that the range removes units and is part of the checkout's history. A unit that it removes and that the
	// checkout has was then brought back. After a rollback, the checkout has such a unit still.
	isPast bool
	// failures are the components of which it is not known whether they are affected.
	failures []failure
	findings
}

// findings are what a comparison notes on its way.
type findings struct {
	causes  map[string]string // under Explain, by home: a changed file that bears on the component
	renames []Rename
}

// A comparison holds the two ends of a range while it is worked out.
type comparison struct {
	*search
	from, to revision
	files    map[string]fileStatus // that differ, as git spells them
	findings
}

// A fileStatus is what a range did to a file.
type fileStatus int

const (
	written fileStatus = iota + 1 // added or edited
	deleted
)

type revision struct{ ref, commit string }

// compare works out a git range, once however many queries name it.
func (s *search) compare(ctx context.Context, target Target) (*change, error) {
	key := Target{From: target.From, To: target.To, Direct: target.Direct}
	if known := s.ranges[key]; known != nil {
		return known, nil
	}
	c, err := s.newComparison(ctx, target)
	if err != nil {
		return nil, err
	}
	s.ranges[key], err = c.run(ctx)
	return s.ranges[key], err
}

func (s *search) newComparison(ctx context.Context, target Target) (*comparison, error) {
	repo, err := s.repository(ctx)
	if err != nil {
		return nil, err
	}
	c := &comparison{search: s, from: revision{ref: target.From}, to: revision{ref: target.To}, files: map[string]fileStatus{}}
	c.causes = map[string]string{}
	if c.from.ref == "" {
		if c.from.ref, err = repo.defaultBranch(ctx); err != nil {
			return nil, err
		}
	}
	for _, end := range []*revision{&c.from, &c.to} {
		if end.commit, err = repo.commit(ctx, end.ref); err != nil {
			return nil, err
		}
	}
	if !target.Direct {
		if c.from.commit, err = repo.mergeBase(ctx, c.from, c.to); err != nil {
			return nil, err
		}
	}
	fields, err := repo.git.List(ctx, repo.root, "diff-tree", "-r", "-z", "--name-status", "--no-renames", c.from.commit, c.to.commit)
	for i := 0; i+1 < len(fields); i += 2 {
		status, file := fields[i], fields[i+1]
		c.files[file] = written
		if status == "D" {
			c.files[file] = deleted
		}
	}
	return c, err
}

func (c *comparison) run(ctx context.Context) (*change, error) {
	hasStacks, err := c.compareStacks(ctx)
	if err != nil {
		return nil, err
	}
	checkedOut, err := c.repo.isCheckedOut(ctx, c.to.commit)
	if err != nil {
		return nil, err
	}
	// The checkout's generated units may be absent or stale, so stacks are compared in a worktree.
	newer := c.checkout
	if hasStacks || !checkedOut {
		if newer, err = c.repo.worktree(ctx, c.to.commit, c.to.ref); err != nil {
			return nil, err
		}
	}
	all, err := c.everything(ctx, newer)
	if err != nil {
		return nil, err
	}
	affected, failures := c.affected(ctx, all)
	affected, removed, err := c.compareWithOlder(ctx, all, affected, len(failures) > 0)
	if err != nil {
		return nil, err
	}
	if checkedOut && c.Purpose == Running && newer != c.checkout {
		newer = c.checkout
		own, err := c.everything(ctx, newer)
		if err != nil {
			return nil, err
		}
		all = distinct(slices.Concat(intersect(own, all), all))
	}
	certain := byHome(affected)
	return &change{
		ref: c.to.ref, tree: newer, all: slices.Concat(all, removed), affected: slices.Concat(affected, removed),
		isPast:   len(removed) > 0 && c.repo.isAncestor(ctx, c.from.commit, c.to.commit) && c.repo.isAncestor(ctx, c.to.commit, "HEAD"),
		failures: slices.DeleteFunc(failures, func(f failure) bool { return certain[f.home] != nil }), findings: c.findings,
	}, nil
}

// compareWithOlder adds to the affected components those that only the older commit shows to be affected, and returns
// the components that only the older commit has.
func (c *comparison) compareWithOlder(ctx context.Context, newer, affected []*Component, someFailed bool) (_, removed []*Component, _ error) {
	if !slices.Contains(slices.Collect(maps.Values(c.files)), deleted) && !someFailed {
		return affected, nil, nil
	}
	t, err := c.repo.worktree(ctx, c.from.commit, c.from.ref)
	if err != nil {
		return nil, nil, err
	}
	older, err := c.everything(ctx, t)
	if err != nil {
		return nil, nil, err
	}
	// Only the older commit knows who read a deleted file, or what a unit read before the change broke it.
	before, _ := c.affected(ctx, older)
	affected = distinct(slices.Concat(affected, intersect(newer, before)))
	removed = keep(subtract(older, newer), c.wasDeleted)
	users := affected
	if slices.ContainsFunc(removed, func(old *Component) bool { return old.generated }) {
		users = newer // a unit that depends on the whole stack need not have changed
	}
	c.markRemoved(ctx, removed, intersect(older, users))
	if len(removed) > 0 {
		c.renames = pairRenames(removed, subtract(newer, older))
	}
	return affected, removed, nil
}

// wasDeleted reports whether git saw a unit's file deleted. A unit that a scan misses for any other reason must not be
// destroyed.
func (c *comparison) wasDeleted(old *Component) bool {
	return c.files[c.repo.name(old.File())] == deleted
}

// markRemoved marks units as removed, and notes which units depended on them. users are the older versions of the units that may have.
func (c *comparison) markRemoved(ctx context.Context, removed, users []*Component) {
	if len(removed) == 0 {
		return
	}
	for _, old := range removed {
		old.Removed, old.Ref = true, c.from.ref
	}
	c.noteFormerUsers(ctx, slices.Concat(removed, users))
}

// noteFormerUsers adds each of the users to the removed units that it depends on.
func (s *search) noteFormerUsers(ctx context.Context, users []*Component) {
	for _, user := range s.link(ctx, users, 1) {
		for _, dependency := range user.Dependencies {
			if dependency.Removed {
				dependency.formerUsers = append(dependency.formerUsers, user.home)
			}
		}
	}
}

// compareStacks generates the stacks of both commits, each in its worktree, and counts the generated files that
// differ as changed. It reports whether there were any stacks.
func (c *comparison) compareStacks(ctx context.Context) (bool, error) {
	if c.Generator == nil || len(c.files) == 0 {
		return false, nil
	}
	older, err := c.generate(ctx, c.from)
	if err != nil {
		return false, err
	}
	newer, err := c.generate(ctx, c.to)
	if err != nil {
		return false, err
	}
	for _, dir := range slices.Sorted(maps.Keys(newer.failed)) {
		err := newer.failed[dir]
		if c.Purpose == Running && files.Within(c.Dir, c.repo.homeOf(dir)) {
			return false, fmt.Errorf("at %s: %w", c.to.ref, err)
		}
		c.Log.Warn(fmt.Sprintf("Cannot generate the stack %s at %s, so its units are not compared: %v", dir, c.to.ref, err))
	}
	for file, sum := range newer.files {
		if !newer.failedAt(file) && (sum != older.files[file] || older.failedAt(file)) {
			c.files[file] = written
		}
	}
	for file := range older.files {
		// A unit that a failure left ungenerated has not been removed.
		if _, kept := newer.files[file]; !kept && !newer.failedAt(file) && !newer.tracked[file] {
			c.files[file] = deleted
		}
	}
	return len(older.files)+len(newer.files) > 0, nil
}

// A generation is the result of generating the stacks of one commit. Keys are paths as git spells them.
type generation struct {
	files   map[string][sha256.Size]byte
	failed  map[string]error // by the stack's directory
	tracked map[string]bool
}

func (g generation) failedAt(file string) bool {
	for dir := range g.failed {
		if dir == "." || strings.HasPrefix(file, dir+"/") {
			return true
		}
	}
	return false
}

func (c *comparison) generate(ctx context.Context, at revision) (generation, error) {
	g := generation{files: map[string][sha256.Size]byte{}, failed: map[string]error{}, tracked: map[string]bool{}}
	tracked, err := c.repo.git.List(ctx, c.repo.root, "ls-tree", "-r", "-z", "--name-only", at.commit)
	for _, file := range tracked {
		g.tracked[file] = true
	}
	stacks := slices.DeleteFunc(tracked, func(file string) bool { return !c.isLiveStack(file) })
	if err != nil || len(stacks) == 0 {
		return g, err
	}
	t, err := c.repo.worktree(ctx, at.commit, at.ref)
	if err != nil {
		return g, err
	}
	for _, file := range stacks {
		if err := c.Generator.Stack(ctx, filepath.Join(t.root, path.Dir(file))); err != nil {
			g.failed[path.Dir(file)] = err
		}
	}
	delete(c.scans, t.root)
	generated, err := c.repo.untracked(ctx, t)
	for _, file := range generated {
		if base := path.Base(file); strings.HasPrefix(base, ".furrow") || base == workdir.StackManifest {
			continue
		}
		content, err := os.ReadFile(filepath.Join(t.root, file))
		if err != nil {
			return g, err
		}
		// Values may hold the worktree's own path.
		g.files[file] = sha256.Sum256(bytes.ReplaceAll(content, []byte(filepath.ToSlash(t.root)), nil))
	}
	return g, err
}

// isLiveStack reports whether a tracked file is a stack to generate. One outside the start directory is more
// likely a template for other stacks, so it counts only if it changed.
func (c *comparison) isLiveStack(file string) bool {
	if path.Base(file) != config.StackFile {
		return false
	}
	_, changed := c.files[file]
	dir := c.repo.homeOf(path.Dir(file))
	return (changed || files.Within(c.Dir, dir)) && c.filters.ForStacks().Admits(c.Dir, Place{Path: dir, Stack: true}) &&
		c.filters.Encloses(c.Aliases.Boundary, dir)
}
