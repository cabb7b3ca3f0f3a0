package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/unit/workdir"
)

// A Walker finds configuration files without reading them.
type Walker struct {
	ConfigName string // preferred to the default names
	NoHidden   bool   // skip hidden directories, except generated stacks
	Symlinks   bool   // follow links to directories

	innerLinks bool // follow at least the links that lead to a directory of the walk
}

// A Folder is a directory that has a configuration, or that cannot be read.
type Folder struct {
	Dir      string
	UnitFile string // a base name; empty if the folder holds no unit
	Stack    bool   // it has a stack file

	err       error // why it cannot be read
	generated bool  // a stack has copied a source to it
	hasModule bool  // it has Terraform files
	onlyJSON  bool  // its unit file is the JSON form, with no native one beside it
}

// Walk returns the folders under dir, itself included, sorted. dir may be a symbolic link, and stays unresolved.
func (w Walker) Walk(ctx context.Context, dir string) ([]Folder, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	walk := &walk{Walker: w, group: group, top: dir}
	group.Go(func() error { return walk.visit(ctx, dir, nil) })
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("looking for units: %w", err)
	}
	slices.SortFunc(walk.found, func(a, b Folder) int { return cmp.Compare(a.Dir, b.Dir) })
	return walk.found, nil
}

type walk struct {
	Walker
	group *errgroup.Group
	top   string

	mu    sync.Mutex
	found []Folder
}

// visit reads dir and what is below it. left holds the real directories from which links were followed to get here.
func (w *walk) visit(ctx context.Context, dir string, left []string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	entries, err := os.ReadDir(dir)
	if dir != w.top && (errors.Is(err, fs.ErrNotExist) || isWorkingCopy(entries)) {
		return nil
	}
	if err != nil && dir == w.top {
		return err
	}
	folder := w.classify(dir, entries)
	if folder.err = err; folder.UnitFile != "" || folder.Stack || err != nil {
		w.mu.Lock()
		w.found = append(w.found, folder)
		w.mu.Unlock()
	}
	for _, entry := range entries {
		isLink := entry.Type()&fs.ModeSymlink != 0 &&
			(w.Symlinks || w.innerLinks && files.Within(files.Resolve(w.top), files.Resolve(filepath.Join(dir, entry.Name()))))
		if !entry.IsDir() && !isLink || w.skips(entry.Name()) {
			continue
		}
		child, left := filepath.Join(dir, entry.Name()), left
		if isLink {
			var ok bool
			if left, ok = follow(child, left); !ok {
				continue
			}
		}
		visit := func() error { return w.visit(ctx, child, left) }
		if w.group.TryGo(visit) {
			continue
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return nil
}

// IsToolDir reports whether a directory of this name belongs to git, an engine or a cache, and so is never searched.
func IsToolDir(name string) bool {
	return name == ".git" || name == ".terraform" || name == ".terragrunt-cache"
}

func (w Walker) skips(name string) bool {
	return IsToolDir(name) || w.NoHidden && name[0] == '.' && name != config.StackDir
}

// isWorkingCopy recognizes a copy of a unit in a download directory of any name.
func isWorkingCopy(entries []fs.DirEntry) bool {
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name() == ".terragrunt-source-version" || e.Name() == ".furrow-source"
	})
}

// follow reports whether link leads to a directory from which the walk would not come round to the link again.
func follow(link string, left []string) ([]string, bool) {
	if !files.IsDir(link) {
		return nil, false
	}
	target := files.Resolve(link)
	left = append(slices.Clip(left), files.Resolve(filepath.Dir(link)))
	return left, !slices.ContainsFunc(left, func(dir string) bool { return files.Within(target, dir) })
}

func (w Walker) classify(dir string, entries []fs.DirEntry) Folder {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name && !e.IsDir() })
	}
	folder := Folder{Dir: dir, Stack: has(config.StackFile), generated: has(workdir.StackManifest), hasModule: slices.ContainsFunc(entries, isModuleFile)}
	for _, name := range [...]string{config.UnitFile, config.UnitFileJSON, w.ConfigName} {
		// Naming the default changes nothing: the JSON form still wins.
		if has(name) && (name != config.UnitFile || folder.UnitFile == "") {
			folder.UnitFile = name
		}
	}
	folder.onlyJSON = folder.UnitFile == config.UnitFileJSON && !has(config.UnitFile)
	return folder
}

func isModuleFile(e fs.DirEntry) bool {
	name := strings.TrimSuffix(e.Name(), ".json")
	return strings.HasSuffix(name, ".tf") || strings.HasSuffix(name, ".tofu") || strings.HasSuffix(name, ".furrow.hcl")
}
