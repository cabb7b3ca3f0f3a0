package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// maxParentFolders is how far find_in_parent_folders climbs.
const maxParentFolders = 100

// includeDir returns the directory of the parent that a function means. That is the unit's
// own where there is no parent, or while the include blocks are still being evaluated.
func (c *call) includeDir(args []string) (string, error) {
	t := c.scope.tree
	if c.scope.isParent {
		return c.scope.file.dir, nil
	}
	if c.expression.inInclude {
		return t.dir, nil
	}
	parents, err := c.pass.parents(t)
	switch {
	case err != nil || len(parents) == 0:
		return t.dir, err
	case len(parents) == 1:
		return parents[0].scope.file.dir, nil
	case len(args) == 0:
		return "", errors.New("this file has several include blocks: pass the label of one")
	}
	for _, parent := range parents {
		if parent.label == args[0] {
			return parent.scope.file.dir, nil
		}
	}
	return "", fmt.Errorf("there is no include block with the label %q", args[0])
}

func (c *call) parentDir(args []string) (string, error) { return slashed(c.includeDir(args)) }

func (c *call) pathToInclude(args []string) (string, error) {
	dir, err := c.includeDir(args)
	if err != nil {
		return "", err
	}
	return slashed(filepath.Rel(dir, c.scope.tree.dir))
}

func (c *call) pathFromInclude(args []string) (string, error) {
	dir, err := c.includeDir(args)
	if err != nil {
		return "", err
	}
	return slashed(filepath.Rel(c.scope.tree.dir, dir))
}

func (c *call) findInParents(args []string) (string, error) {
	name, dir := "", c.scope.tree.dir
	if len(args) > 0 {
		name = args[0]
	}
	if cmp.Or(name, UnitFile) == UnitFile && c.pass.loader.IsStrict("root-terragrunt-hcl") {
		return "", errors.New("the strict control root-terragrunt-hcl refuses a shared terragrunt.hcl: rename it, to root.hcl for example, and pass that name")
	}
	if path := c.pass.findAbove(dir, name, maxParentFolders); path != "" {
		return slashed(path, nil)
	}
	if len(args) == 2 {
		return args[1], nil
	}
	return "", fmt.Errorf("there is no %s in any directory above %s", cmp.Or(name, UnitFile), dir)
}

type searchKey struct {
	dir, name string
	levels    int
}

// findAbove returns the nearest file or directory of that name above dir, or "". No name
// means a unit's file. Neighbours search the same directories, so they share the answers as [pass.exists] does.
func (p *pass) findAbove(dir, name string, levels int) string {
	above := filepath.Dir(dir)
	if above == dir || levels == 0 {
		return ""
	}
	search := func() (string, error) {
		names := []string{name}
		if name == "" {
			names = []string{UnitFileJSON, UnitFile}
		}
		for _, name := range names {
			if path := filepath.Join(above, name); files.Exists(path) {
				return path, nil
			}
		}
		return p.findAbove(above, name, levels-1), nil
	}
	var path string
	if p.fresh {
		path, _ = search()
	} else {
		path, _ = p.loader.searches.Do(searchKey{above, name, levels}, search)
	}
	return path
}

func (c *call) workDir([]string) (string, error) {
	p, t := c.pass, c.scope.tree
	if t.schema != unitSchema() {
		return slashed(t.dir, nil)
	}
	want := sourceSelection()
	want.names = append(want.names, "download_dir")
	type place struct{ source, downloadDir string }
	written, err := decodePart(p, t, want, func(d *decoder, document *block) place {
		return place{d.source(document), d.text(document, "download_dir")}
	})
	if err != nil {
		return "", err
	}
	return slashed(p.loader.services.WorkDir(t.dir, written.source, cmp.Or(p.loader.invocation.DownloadDir, written.downloadDir)))
}

// startDir is the directory that Terragrunt works in while it evaluates the file. That is
// the unit's, except for stacks and the file of --config, for which it stays where it started.
func (c *call) startDir() string {
	p, t := c.pass, c.scope.tree
	if (t.schema == stackSchema() || t.path == p.loader.invocation.ConfigFile) && !slices.Contains(p.reading, t.path) {
		return cmp.Or(p.loader.invocation.StartDir, t.dir)
	}
	return t.dir
}

func (c *call) repoRoot([]string) (string, error) { return c.pass.repoRoot(c.scope.tree.dir) }

// repoRoot asks git, once for each repository.
func (p *pass) repoRoot(dir string) (string, error) {
	start, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	marked := false
	for above := start; ; above = filepath.Dir(above) {
		if p.exists(filepath.Join(above, ".git")) {
			start, marked = above, true
			break
		}
		if above == filepath.Dir(above) {
			break
		}
	}
	root, err := p.loader.repoRoots.Try(start, func() (string, error) {
		out, err := proc.Output(p.ctx, proc.Command{
			Path: "git", Args: []string{"rev-parse", "--show-toplevel"}, Dir: start, Env: p.loader.invocation.Env,
		})
		return strings.TrimRight(string(out), "\r\n"), err
	})
	if p.unlessCancelled(err) != nil {
		p.reach |= onFiles                          // so that what try() makes of the failure does not last
		if marked && p.release().AtLeast("1.1.5") { // it needs no git, which refuses a checkout of another user
			return filepath.ToSlash(start), nil
		}
	}
	var exit *proc.ExitError
	if errors.As(err, &exit) {
		return "", fmt.Errorf("git finds no repository at %s: %s", dir, strings.TrimSpace(exit.Stderr))
	}
	return root, err
}

func (c *call) pathFromRepoRoot([]string) (string, error) {
	root, err := c.pass.repoRoot(c.startDir())
	if err != nil {
		return "", err
	}
	return slashed(filepath.Rel(root, c.startDir()))
}

func (c *call) pathToRepoRoot([]string) (string, error) {
	root, err := c.pass.repoRoot(c.startDir())
	if err != nil {
		return "", err
	}
	return slashed(filepath.Rel(c.startDir(), root))
}
