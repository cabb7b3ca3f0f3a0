package discover

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"furrow/config"
	"furrow/internal/sys/files"
)

// mostFoldersSampled bounds the search for a first unit, which every command pays for.
const mostFoldersSampled = 200

// NeedsOtherInterface reports whether the terragrunt_version_constraint of every unit at or below path rules out the
// interface that compat prefers, and allows the other: that of Terragrunt 0.67, or that of the later releases. One run
// has one interface. Usually the first unit answers the question.
func NeedsOtherInterface(ctx context.Context, invocation config.Invocation, path string) bool {
	compat, loader := invocation.Compat, config.NewQuietLoader(invocation)
	needsOther := func(path string) bool {
		u, err := loader.Unit(path)
		return err == nil && u.Release(ctx).IsLegacy() != compat.Preferred().IsLegacy()
	}
	if compat.IsPinned() {
		return false
	}
	if _, err := loader.Unit(path); err == nil {
		return needsOther(path)
	}
	if first := firstUnit(path); first == "" || !needsOther(first) {
		return false
	}
	folders, err := Walker{ConfigName: invocation.ConfigName}.Walk(ctx, path)
	for _, folder := range folders {
		if folder.UnitFile != "" && !needsOther(filepath.Join(folder.Dir, folder.UnitFile)) {
			return false
		}
	}
	return err == nil
}

// firstUnit returns the directory of some unit below dir, or "" if it does not soon find one.
func firstUnit(dir string) (found string) {
	folders := 0
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return nil
		case IsToolDir(entry.Name()):
			return fs.SkipDir
		case files.Exists(filepath.Join(dir, name, config.UnitFile)):
			found = filepath.Join(dir, name)
		}
		if folders++; found != "" || folders > mostFoldersSampled {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
