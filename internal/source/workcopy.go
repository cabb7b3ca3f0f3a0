package source

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/proc"
	"furrow/internal/tfmodule"
)

// A plan is what a working copy should hold. No name is in two of its trees.
type plan struct {
	module tree // from the source
	unit   tree // from the unit's folder, which wins over the source
	states tree // from either; never removed, and never listed in a manifest
}

func newPlan(module, unit tree, subdir string) plan {
	inModule := module.names()
	_, unit = unit.under(subdir).split(func(e entry) bool { return e.mode.IsDir() && inModule[e.name] })
	shadowed := unit.names()
	_, module = module.split(func(e entry) bool { return shadowed[e.name] })
	hasTemplates := slices.ContainsFunc(slices.Concat(module, unit), func(e entry) bool {
		return path.Dir(e.name) == subdir && tfmodule.IsTemplate(path.Base(e.name))
	})
	// A render that someone committed would replace the fresh one, and is about to be written again anyway.
	rendered := func(e entry) bool { return hasTemplates && e.rendered && path.Dir(e.name) == subdir }
	_, module = module.split(rendered)
	_, unit = unit.split(rendered)
	isState := func(e entry) bool { return e.state }
	moduleStates, module := module.split(isState)
	unitStates, unit := unit.split(isState)
	return plan{module: module, unit: unit, states: slices.Concat(moduleStates, unitStates)}
}

// A workCopy is a unit's folder under the download directory, while this process holds its lock.
type workCopy struct {
	layout Layout
	addr   address
	spec   Spec
	log    *slog.Logger
	root   *os.Root
	stamp  stamp
}

// edit runs change on the copy while no other process syncs it, and then saves the stamp.
func (c *workCopy) edit(ctx context.Context, change func() error) error {
	if err := os.MkdirAll(c.layout.Root, 0o777); err != nil {
		return err
	}
	unlock, err := lock(ctx, filepath.Join(c.layout.Root, syncLock))
	if err != nil {
		return err
	}
	defer unlock()
	if c.root, err = os.OpenRoot(c.layout.Root); err != nil {
		return err
	}
	defer func() { _ = c.root.Close() }()
	c.stamp = readStamp(c.root)
	return errors.Join(change(), c.stamp.write(c.root))
}

// hasModule reports whether the copy needs nothing from the source.
func (c *workCopy) hasModule(p plan) bool {
	if c.stamp.Digest != p.module.digest() || c.stamp.Terragrunt != terragruntVersion(c.root) {
		return false
	}
	return !slices.ContainsFunc(p.module, func(e entry) bool {
		if c.spec.Hooked || path.Base(e.name) == lockFile { // init adds to the module's lock file
			return !isPresent(c.root, e)
		}
		return !isCurrent(c.root, e)
	})
}

// copyModule brings the source's files up to date. Wherever it stops, both tools copy again at their next run.
func (c *workCopy) copyModule(ctx context.Context, p plan) error {
	listed := readManifest(c.root, ".", sourceManifest)
	cloned := c.clonedFiles(ctx)
	stale := c.stale(p, slices.Concat(listed, cloned, readManifest(c.root, c.addr.subdir, unitManifest)))
	changed := slices.ContainsFunc(p.module, func(e entry) bool { return !isCurrent(c.root, e) }) ||
		slices.ContainsFunc(stale, func(name string) bool { return !isBookkeeping(path.Base(name)) })
	version := terragruntVersion(c.root)
	if changed {
		version = ""
	}
	if _, local := c.addr.localDir(); !local {
		version = hashName(c.addr.root.Query().Encode())
	}

	c.stamp.Digest = ""
	for _, name := range []string{stampFile, versionFile} {
		if err := c.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := c.replace(".", sourceManifest, stale, p.module, p.module); err != nil {
		return err
	}
	if c.spec.Hooked && changed { // hooks of init may have edited what was just replaced
		if err := updateFile(c.root, path.Join(c.addr.subdir, InitRequiredFile), nil); err != nil {
			return err
		}
	}
	if len(cloned) > 0 {
		if err := c.root.RemoveAll(".git"); err != nil {
			return err
		}
	}
	if version != "" {
		if err := updateFile(c.root, versionFile, []byte(version)); err != nil {
			return err
		}
	}
	c.stamp.Digest, c.stamp.Terragrunt = p.module.digest(), version
	return nil
}

// copyUnit brings the files from the unit's folder up to date, and offers its state.
func (c *workCopy) copyUnit(p plan) error {
	for _, e := range p.states {
		if err := c.seed(e); err != nil {
			return err
		}
	}
	stale := c.stale(p, readManifest(c.root, c.addr.subdir, unitManifest))
	return c.replace(c.addr.subdir, unitManifest, stale, p.unit, p.unit)
}

// stale returns the listed names that the plan no longer has.
func (c *workCopy) stale(p plan, listed []string) []string {
	wanted := slices.Concat(p.module, p.unit, p.states).names()
	return slices.DeleteFunc(listed, func(name string) bool { return wanted[name] })
}

// replace works in an order that leaves no copied file unlisted, wherever it stops. Each wanted file is compared
// only when its turn comes: where names ignore case, it may just have been removed as a stale one.
func (c *workCopy) replace(dir, manifest string, stale []string, listed, wanted tree) error {
	if err := removeFiles(c.root, stale); err != nil {
		return err
	}
	if err := writeManifest(c.root, dir, manifest, listed); err != nil {
		return err
	}
	for _, e := range wanted {
		if isCurrent(c.root, e) {
			continue
		}
		if err := place(c.root, e); err != nil {
			return err
		}
	}
	return nil
}

// clonedFiles lists the files of a clone that Terragrunt made here. No manifest names them.
func (c *workCopy) clonedFiles(ctx context.Context) []string {
	if _, local := c.addr.localDir(); local || !exists(filepath.Join(c.layout.Root, ".git")) {
		return nil
	}
	env := gitEnv(c.spec.Env).With(proc.Env{"GIT_DIR": ".git"})
	listing, err := git(ctx, c.layout.Root, env, "ls-files", "-z", "--recurse-submodules")
	if err != nil {
		c.log.Warn("Files that left the source may remain in " + c.layout.Root + "; --source-update removes them: " + err.Error())
		return nil
	}
	return strings.FieldsFunc(listing, func(r rune) bool { return r == 0 })
}
