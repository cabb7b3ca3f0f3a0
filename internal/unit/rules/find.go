package rules

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"furrow/internal/lang/syntax"
	"furrow/internal/sys/files"
	"furrow/internal/sys/memo"
)

// A Finder finds the rules of units, and reads each file once. It is safe for concurrent use.
type Finder struct {
	StartDir string   // from which files are named
	Allowed  []string // the names of the rules that this run may break

	folders memo.Map[string, folder]
	loaded  memo.Map[string, *File]
}

// folder is what one directory means for a search upwards.
type folder struct{ hasRules, isLast bool }

// A Set is the rules that hold for one unit. It is empty in a repository without rules.
type Set struct {
	bindings []binding
	allowed  []string
}

// A binding is a file of rules above a unit.
type binding struct {
	*File
	name string // of the file, from the start directory
	// units are the unit's paths from the file's folder. Through a symbolic link it has two, and a rule holds for both.
	units []string
}

// IsEmpty reports whether there are no rules.
func (s Set) IsEmpty() bool { return len(s.Names()) == 0 }

// Names lists the names of the rules.
func (s Set) Names() (names []string) {
	for _, b := range s.bindings {
		for _, r := range b.rules {
			names = append(names, r.name)
		}
	}
	return names
}

// CanRefuse reports whether there is a rule that the run does not allow.
func (s Set) CanRefuse() bool {
	return slices.ContainsFunc(s.Names(), func(name string) bool { return !slices.Contains(s.allowed, name) })
}

// For returns the rules of the unit in dir. If that is in a worktree of another commit, home is its place in the user's
// checkout, and otherwise home is dir. The checkout's files count, and the worktree's where the checkout has none: a
// commit that removes a folder with its rules does not free the units in it.
func (f *Finder) For(dir, home string) (Set, error) {
	s := Set{allowed: f.Allowed}
	for _, found := range f.search(dir, home) {
		file, err := f.loaded.Do(found.path, func() (*File, error) {
			file, diags := Load(found.path)
			return file, syntax.Err(diags)
		})
		if err != nil {
			return Set{}, err
		}
		name := files.Relative(files.Resolve(f.StartDir), filepath.Join(files.Resolve(found.home), FileName))
		if i := slices.IndexFunc(s.bindings, func(b binding) bool { return b.name == name }); i < 0 {
			s.bindings = append(s.bindings, binding{file, name, []string{found.unit}})
		} else if !slices.Contains(s.bindings[i].units, found.unit) {
			s.bindings[i].units = append(s.bindings[i].units, found.unit)
		}
	}
	return s, nil
}

// Paths lists the files of rules that hold for a directory.
func (f *Finder) Paths(dir string) (paths []string) {
	for _, found := range f.search(dir, dir) {
		paths = append(paths, found.path)
	}
	return paths
}

// A place is a file of rules, the folder that it stands for in the user's checkout, and a unit's path from there.
type place struct{ path, home, unit string }

func (f *Finder) search(dir, home string) []place {
	found := f.climb(dir, home)
	if resolved := files.Resolve(dir); dir == home && resolved != dir {
		found = append(found, f.climb(resolved, resolved)...)
	}
	return found
}

func (f *Finder) climb(dir, home string) (found []place) {
	for unit := home; ; dir, home = filepath.Dir(dir), filepath.Dir(home) {
		if f.look(home).hasRules {
			found = append(found, place{filepath.Join(home, FileName), home, files.Relative(home, unit)})
		} else if f.look(dir).hasRules {
			found = append(found, place{filepath.Join(dir, FileName), home, files.Relative(home, unit)})
		}
		if f.look(home).isLast || f.look(dir).isLast && dir != home {
			return found
		}
	}
}

// look takes a file that it cannot see for one that is there, so that reading it fails and the run is refused. The search
// ends at a folder such as /tmp, in which any user could put a policy for furrow to run.
func (f *Finder) look(dir string) folder {
	found, _ := f.folders.Do(dir, func() (folder, error) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&fs.ModeSticky != 0 && info.Mode().Perm()&0o002 != 0 && !isRepositoryRoot(dir) {
			return folder{isLast: true}, nil
		}
		_, err := os.Lstat(filepath.Join(dir, FileName))
		absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		return folder{hasRules: !absent, isLast: isRepositoryRoot(dir) || filepath.Dir(dir) == dir}, nil
	})
	return found
}

// isRepositoryRoot is false for a submodule, whose units are subject to the rules of the repository around it.
func isRepositoryRoot(dir string) bool {
	marker := filepath.Join(dir, ".git")
	link, err := os.ReadFile(marker)
	if err != nil {
		return files.IsDir(marker)
	}
	gitDir := files.From(dir, strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:")))
	isWorktree := files.Exists(filepath.Join(gitDir, "commondir"))
	return isWorktree || !strings.Contains(filepath.ToSlash(gitDir), "/modules/")
}
