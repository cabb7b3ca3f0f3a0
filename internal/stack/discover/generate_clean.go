package discover

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/unit/workdir"
)

// CleanStacks deletes the generated stack directories under dir. It keeps state files and selected workspaces where they are, so that the units
// find them when they are generated again, and warns of each.
func CleanStacks(ctx context.Context, dir string, log *slog.Logger) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("looking for generated stacks in %s: %w", dir, err)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !d.IsDir():
			return nil
		case IsToolDir(d.Name()):
			return fs.SkipDir
		case d.Name() != config.StackDir:
			return nil
		}
		log.Info("Deleting " + path)
		states, err := workdir.RemoveAllButState(filepath.Join(dir, path))
		if err != nil {
			return err
		}
		for i, state := range states {
			states[i] = files.Relative(dir, state)
		}
		if len(states) > 0 {
			log.Warn("These state files were kept, with the files that select workspaces. Delete them yourself if nothing that they describe exists:\n  " + strings.Join(states, "\n  "))
		}
		return fs.SkipDir
	})
}
