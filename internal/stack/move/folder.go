package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/sys/files"
	"furrow/internal/unit"
	"furrow/internal/unit/workdir"
)

// unitPath is what a loader takes for the unit in a folder.
func (m Move) unitPath(dir string) string { return filepath.Join(dir, m.Settings.Config.Name) }

func (m Move) isUnit(dir string) bool {
	return slices.ContainsFunc([]string{cmp.Or(m.Settings.Config.Name, config.UnitFile), config.UnitFileJSON}, func(name string) bool {
		return files.Exists(filepath.Join(dir, name))
	})
}

// allUnits lists the units of the repository, whatever the filter files say. Outside git, that is the folder which holds
// the start directory, both places of the unit, and the files that it includes.
func (r *run) allUnits(ctx context.Context, repository *stack.Repository) ([]*discover.Component, error) {
	dir := r.From
	if !r.isUnit(dir) {
		dir = r.To
	}
	u, err := repository.Loader.Unit(r.unitPath(dir))
	if err != nil {
		return nil, err
	}
	root := repository.RootOf(ctx, u)
	for !files.Within(root, filepath.Dir(r.From)) || !files.Within(root, filepath.Dir(r.To)) {
		if files.Exists(filepath.Join(root, ".git")) || root == filepath.Dir(root) {
			return nil, fmt.Errorf("%s and %s do not both lie within the repository %s", r.name(r.From), r.name(r.To), root)
		}
		root = filepath.Dir(root)
	}
	selection, err := repository.Discover(ctx, discover.Query{
		Dir: root, ConfigName: r.Settings.Config.Name, Purpose: discover.Naming, Aliases: discover.Aliases{NoFiltersFile: true}, Env: r.Settings.Env,
	})
	if err != nil {
		return nil, err
	}
	return selection.Remaining(ctx)
}

// checkFolders refuses a move that is no renaming of one unit.
func (r *run) checkFolders(all []*discover.Component) error {
	from, to := r.name(r.From), r.name(r.To)
	declared := false
	for _, c := range all {
		if declared = declared || c.Dir == r.From; c.Dir != r.From && files.Within(r.From, c.Dir) && r.isUnit(r.From) {
			return fmt.Errorf("%s holds the unit %s, whose state would be left behind: move that out first", from, r.name(c.Dir))
		}
	}
	entries, err := os.ReadDir(r.To)
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return strings.Contains(entry.Name(), unit.MoveRecord) }) // also its temporary file
	switch info, _ := os.Lstat(r.From); {
	case info != nil && info.Mode()&fs.ModeSymlink != 0:
		return fmt.Errorf("%s is a symbolic link: rename it, and then run this command", from)
	case declared && isGenerated(r.From):
		return fmt.Errorf("a stack generates %s: change its path in the stack file, run `furrow stack generate`, and then run this command", from)
	case declared && r.isUnit(r.To) && !r.record.Copied:
		return fmt.Errorf("%s is a unit already; to move resources to it, name them with --resource", to)
	case !r.isUnit(r.To) && len(entries) > 0:
		return fmt.Errorf("%s is not empty; name the unit's new folder itself, as in %s", to, filepath.ToSlash(filepath.Join(to, filepath.Base(r.From))))
	}
	return err
}

func isGenerated(dir string) bool { return files.Exists(filepath.Join(dir, workdir.StackManifest)) }

// copyFolder copies the unit without its caches. Local state in those moves as any state does.
func (r *run) copyFolder() error {
	r.record.Copied = true
	if err := r.writeRecord(); err != nil {
		return err
	}
	r.step("copy the folder")
	return filepath.WalkDir(r.From, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(r.To, files.Relative(r.From, path))
		info, err := entry.Info()
		switch {
		case err != nil || entry.Name() == unit.MoveRecord:
			return err
		case entry.IsDir() && entry.Name() != ".git" && (discover.IsToolDir(entry.Name()) || workdir.CopyRoot(path) == path):
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(target, info.Mode().Perm()|0o700)
		case entry.Type()&fs.ModeSymlink != 0:
			return r.copyLink(path, target)
		case !entry.Type().IsRegular():
			return nil
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return files.Write(target, content, info.Mode().Perm())
	})
}

// copyLink makes a link that leads where the original does.
func (r *run) copyLink(original, link string) error {
	text, err := os.Readlink(original)
	if err != nil {
		return err
	}
	target := relocation{r.From, r.To}.of(files.From(filepath.Dir(original), text))
	if !filepath.IsAbs(text) {
		target = filepath.FromSlash(files.Relative(filepath.Dir(link), target))
	}
	return os.Symlink(target, link)
}

// retireFolder takes the old folder away in one step. It joins the backups, since its cache may hold more than caches.
func (r *run) retireFolder() error {
	dir, err := r.backupDir()
	if err != nil {
		return err
	}
	r.step("put the old folder aside")
	kept := filepath.Join(dir, "folder")
	if err := os.Rename(r.From, kept); err != nil {
		return fmt.Errorf("the old folder cannot be put aside, so delete it yourself: %w", err)
	}
	removeEmpty(filepath.Dir(r.From))
	return errors.Join(files.Remove(filepath.Join(kept, unit.MoveRecord)), filepath.WalkDir(kept, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == "providers" && filepath.Base(filepath.Dir(path)) == ".terraform" {
			return cmp.Or(os.RemoveAll(path), fs.SkipDir)
		}
		return nil // what cannot be read only takes up room
	}))
}
