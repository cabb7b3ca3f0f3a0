package workdir

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"

	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/sys/git"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
)

// A workCopy is a unit's folder under the download directory.
type workCopy struct {
	layout Layout
	addr   source.Address
	spec   Spec
	log    *slog.Logger

	// Valid only inside edit.
	root  *os.Root
	stamp stamp
}

// edit runs change on the copy while no other process syncs it, and then saves the stamp.
func (c *workCopy) edit(ctx context.Context, change func() error) error {
	return editFolder(ctx, c.log, c.layout.Root, syncLock, func(root *os.Root) error {
		c.root, c.stamp = root, readStamp(c.layout.Root)
		return errors.Join(change(), c.stamp.write(c.layout.Root))
	})
}

// isStamped reports whether furrow has made the copy before.
func (c *workCopy) isStamped() bool { return files.Exists(filepath.Join(c.layout.Root, stampFile)) }

// hasModule reports whether the copy needs nothing from the source.
func (c *workCopy) hasModule(p copyPlan) bool {
	if c.stamp.Digest != p.module.digest() || c.stamp.Terragrunt != terragruntVersion(c.root) {
		return false
	}
	return !slices.ContainsFunc(p.module, func(e entry) bool {
		if c.spec.Hooked || path.Base(e.Name) == module.LockFile { // init adds to the module's lock file
			info, err := c.root.Lstat(e.Name)
			return err != nil || info.Size() == 0 && len(e.Head) > 0 // Copies are not synced, so a power cut may empty them.
		}
		return !isCurrent(c.root, e)
	})
}

// copyModule brings the source's files up to date. If it is interrupted, furrow and Terragrunt both copy again.
func (c *workCopy) copyModule(ctx context.Context, p copyPlan) error {
	listed := readManifest(c.root, ".", sourceManifest)
	cloned, err := c.clonedFiles(ctx)
	if err != nil {
		return err
	}
	stale := p.stale(slices.Concat(listed, cloned, readManifest(c.root, c.addr.Subdir(), unitManifest)))
	changed := slices.ContainsFunc(p.module, func(e entry) bool { return !isCurrent(c.root, e) }) ||
		slices.ContainsFunc(stale, func(name string) bool { return !isBookkeeping(path.Base(name)) })
	version := c.nextVersion(changed)

	c.stamp.Digest = ""
	for _, name := range []string{stampFile, versionFile} {
		if err := removeIfExists(c.root, name); err != nil {
			return err
		}
	}
	if err := c.replace(".", sourceManifest, stale, p.module); err != nil {
		return err
	}
	if c.spec.Hooked && changed { // hooks of init may have edited what was just replaced
		if err := updateFile(c.root, path.Join(c.addr.Subdir(), InitRequiredFile), nil); err != nil {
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
	return nil
}

// nextVersion returns what Terragrunt's version file is to hold after a copy, or "" for no such file. For a local
// source only Terragrunt can work it out, so its own stays for as long as nothing changes.
func (c *workCopy) nextVersion(changed bool) string {
	if _, local := c.addr.LocalRoot(); !local {
		return c.addr.VersionName()
	}
	if changed {
		return ""
	}
	return terragruntVersion(c.root)
}

// copyUnit brings the files from the unit's folder up to date, and seeds the copy with their state files.
func (c *workCopy) copyUnit(p copyPlan) error {
	for _, e := range p.states {
		if err := c.seed(e); err != nil {
			return err
		}
	}
	stale := p.stale(readManifest(c.root, c.addr.Subdir(), unitManifest))
	return c.replace(c.addr.Subdir(), unitManifest, stale, p.unit)
}

// replace puts files in place of the stale ones, and lists them in the manifest in dir.
func (c *workCopy) replace(dir, manifest string, stale []string, files tree) error {
	if err := c.setAsideSeeds(files); err != nil {
		return err
	}
	return replaceListed(c.root, dir, manifest, stale, files, files)
}

// clonedFiles lists the files of a clone that Terragrunt made here. No manifest names them, and one that has left the
// source would otherwise stay in the module.
func (c *workCopy) clonedFiles(ctx context.Context) ([]string, error) {
	if _, local := c.addr.LocalRoot(); local || !files.Exists(filepath.Join(c.layout.Root, ".git")) {
		return nil, nil
	}
	listing, err := git.New(c.spec.Env).With(proc.Env{"GIT_DIR": ".git"}).List(ctx, c.layout.Root, "ls-files", "-z", "--recurse-submodules")
	if err != nil {
		return nil, fmt.Errorf("the files of the earlier download in %s cannot be listed, so run once with --source-update to remove them: %w", c.layout.Root, err)
	}
	return listing, nil
}

// A copyPlan is what a working copy should hold. No name is in two of its trees.
type copyPlan struct {
	module tree // from the source
	unit   tree // from the unit's folder, which wins over the source
	states tree // from either; never removed, and never listed in a manifest
}

func newPlan(mod, unit tree, subdir string) copyPlan {
	inModule := mod.names()
	unit = unit.under(subdir).without(func(e entry) bool { return e.Mode.IsDir() && inModule[e.Name] })
	shadowed := unit.names()
	mod = mod.without(func(e entry) bool { return shadowed[e.Name] })
	hasTemplates := slices.ContainsFunc(slices.Concat(mod, unit), func(e entry) bool {
		return path.Dir(e.Name) == subdir && module.IsTemplate(path.Base(e.Name))
	})
	// A render that someone committed would replace the fresh one, and is about to be written again anyway.
	rendered := func(e entry) bool { return hasTemplates && e.rendered && path.Dir(e.Name) == subdir }
	moduleStates, mod := mod.without(rendered).split(entry.isState)
	unitStates, unit := unit.without(rendered).split(entry.isState)
	return copyPlan{module: mod, unit: unit, states: slices.Concat(moduleStates, unitStates)}
}

// stale returns the listed names that the plan no longer has.
func (p copyPlan) stale(listed []string) []string {
	wanted := slices.Concat(p.module, p.unit, p.states).names()
	return slices.DeleteFunc(listed, func(name string) bool { return wanted[name] })
}

var stampFormat = files.Format[stamp]{Version: 1, Mode: 0o644}

// A stamp records the last complete copy of the source.
type stamp struct {
	Digest string `json:"digest"` // of the files copied; empty while a copy is under way
	// Terragrunt is the content of Terragrunt's version file. Another one shows that Terragrunt has fetched since.
	Terragrunt string            `json:"terragrunt"`
	Seeds      map[string]string `json:"seeds"` // the checksum of each state file when it was copied in
}

// readStamp returns an empty stamp for one that is missing, damaged or of another version.
func readStamp(root string) stamp {
	s, _ := stampFormat.Read(filepath.Join(root, stampFile))
	if s.Seeds == nil {
		return stamp{Seeds: map[string]string{}}
	}
	return s
}

// write leaves no file for a stamp that says nothing.
func (s stamp) write(root string) error {
	if s.Digest == "" && len(s.Seeds) == 0 {
		return files.Remove(filepath.Join(root, stampFile))
	}
	return stampFormat.Write(filepath.Join(root, stampFile), s)
}

func terragruntVersion(root *os.Root) string {
	data, _ := root.ReadFile(versionFile) // most copies have none
	return string(data)
}
