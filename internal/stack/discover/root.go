package discover

import (
	"context"
	"path/filepath"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// Root returns the top of the git repository that holds dir, spelled through the same symbolic links where that is
// possible. Outside a repository it returns dir.
func Root(ctx context.Context, dir string, env proc.Env) string {
	repo, err := openRepository(ctx, dir, env)
	if err != nil {
		return dir
	}
	return repo.root
}

// RootOf is Root for a unit. Outside a repository, the outermost directory of the files that it includes stands in.
func RootOf(ctx context.Context, unit *config.Unit, env proc.Env) string {
	if repo, err := openRepository(ctx, unit.Dir, env); err == nil {
		return repo.root
	}
	root := unit.Dir
	includes, _ := unit.Includes(ctx) // a faulty include is reported when the unit runs
	for _, file := range includes {
		if dir := filepath.Dir(file); files.Within(dir, root) {
			root = dir
		}
	}
	return root
}
