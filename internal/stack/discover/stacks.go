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
	return (changed || files.Within(c.Dir, dir)) && c.filters.ForStacks().Admits(c.Dir, Place{Path: dir, Stack: true})
}
