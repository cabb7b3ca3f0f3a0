package stack

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/stack/discover"
	"furrow/internal/sys/files"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit/workdir"
)

const stateExtension = ".tfstate"

// inFolders searches the folders in which some units keep local states.
func (s *orphanSearch) inFolders(ctx context.Context, units []*discover.Component, places []state.Location) (strays []backend.Stray) {
	depths, extensions := map[string]int{}, []string{stateExtension}
	for i, place := range places {
		if place.Kind() != state.Local {
			continue
		}
		place.Workspace = state.DefaultWorkspace
		file := place.Identity()
		folder, depth := s.folderOf(files.Resolve(units[i].Dir), file), math.MaxInt
		if root := files.Resolve(s.root); folder != root && files.Within(folder, root) { // such as a home, which holds other projects
			depth = len(steps(file)) - len(steps(folder))
		}
		depths[folder], extensions = max(depths[folder], depth), append(extensions, filepath.Ext(file))
	}
	var paths []string
	for _, folder := range slices.Sorted(maps.Keys(depths)) {
		found, err := stateFiles(folder, depths[folder], extensions)
		if paths = append(paths, found...); err != nil {
			s.fail(fmt.Errorf("%s cannot be searched: %w", folder, err))
		}
	}
	return s.unusedFiles(ctx, paths)
}

// folderOf returns the folder in which a unit's local state lies together with those of other units. That is the start
// directory for a state in the unit's own folder. For the unit live/prod/db and the state states/prod/db/tofu.tfstate, it
// is states.
func (s *orphanSearch) folderOf(unitDir, file string) string {
	if download := s.Settings.Unit.Source.DownloadDir; download != "" && files.Within(files.Resolve(download), file) {
		return files.Resolve(download)
	}
	if start := files.Resolve(s.Settings.Unit.StartDir); files.Within(unitDir, file) && files.Within(start, unitDir) {
		return start
	}
	folder, name := filepath.Dir(file), filepath.Base(unitDir)
	if strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) == name {
		unitDir = filepath.Dir(unitDir)
	}
	if files.Within(unitDir, file) {
		return folder
	}
	for filepath.Base(folder) == filepath.Base(unitDir) && filepath.Dir(folder) != folder {
		folder, unitDir = filepath.Dir(folder), filepath.Dir(unitDir)
	}
	return folder
}

func steps(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == filepath.Separator })
}

// unusedFiles reads the files that are no unit's state.
func (s *orphanSearch) unusedFiles(ctx context.Context, paths []string) (strays []backend.Stray) {
	users := map[string]state.Location{} // by the file of the default workspace, and by the folder of the others
	for _, place := range s.used {
		if place.Kind() == state.Local {
			place.Workspace = state.DefaultWorkspace
			users[place.Identity()] = place
			place.Workspace = "any"
			users[files.Resolve(filepath.Dir(filepath.Dir(place.Address())))] = place
		}
	}
	// A state with a relative path has copies, as when the one in a unit's folder is taken to its working directory.
	serials := map[string]uint64{} // of those states, by lineage
	for _, path := range paths {
		user, used := users[path]
		if !used {
			user, used = users[filepath.Dir(filepath.Dir(path))]
		}
		if !used {
			if stray := backend.LocalStray(ctx, path); stray.Place != "" {
				strays = append(strays, stray)
			}
		} else if !filepath.IsAbs(user.Setting("path")) {
			if file, err := readStateFile(path); err == nil && file.Lineage != "" {
				serials[file.Lineage] = max(serials[file.Lineage], file.Serial)
			}
		}
	}
	return slices.DeleteFunc(strays, func(stray backend.Stray) bool {
		serial, copied := serials[cmp.Or(stray.File, state.None()).Lineage]
		return copied && stray.File.Serial <= serial
	})
}

// stateFiles lists the files with one of some extensions, down to a depth below dir. It leaves out backups, the engine's
// own files and other git checkouts. After an error it returns the rest.
func stateFiles(dir string, depth int, extensions []string) (paths []string, failure error) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			if files.Exists(path) {
				failure = cmp.Or(failure, err)
			}
		case !entry.IsDir():
			if slices.Contains(extensions, filepath.Ext(path)) && entry.Type().IsRegular() && !workdir.IsBackendRecord(path) {
				paths = append(paths, path)
			}
		case path == dir:
		case entry.Name() == ".git", entry.Name() == ".terraform", files.Exists(filepath.Join(path, ".git")),
			path == workdir.BackupDir(filepath.Dir(filepath.Dir(path))), len(steps(path))-len(steps(dir)) >= depth:
			return fs.SkipDir
		}
		return nil
	})
	return paths, failure
}
