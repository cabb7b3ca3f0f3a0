package stack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/stack/discover"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit"
	"furrow/internal/unit/workdir"
)

// checkRenames refuses to apply a unit that a git range renamed while its resources are still in its former state. The
// apply would create them all again, or destroy them with the former unit.
func (r *Repository) checkRenames(ctx context.Context, selection *discover.Selection) error {
	if !r.args.Is(engine.Applies) {
		return nil
	}
	var errs []error
	for _, renamed := range selection.Renames() {
		if !renamed.To.Selected && (!renamed.From.Selected || !r.Settings.Select.AllowDestroy) {
			continue
		}
		from, to := files.Relative(r.Settings.Unit.StartDir, renamed.From.Home()), files.Relative(r.Settings.Unit.StartDir, renamed.To.Home())
		switch left, err := r.leftBehind(ctx, renamed); {
		case err != nil:
			errs = append(errs, fmt.Errorf("%s looks like %s under a new name, and it is not known whether its state has moved: %w", to, from, err))
		case left:
			errs = append(errs, fmt.Errorf("%s looks like %s under a new name, but its state has not moved, so nothing was applied. Run: furrow move %s %s\n"+
				"If it is another unit, apply it once without a git filter", to, from, proc.ShellWord(from), proc.ShellWord(to)))
		}
	}
	return errors.Join(errs...)
}

// leftBehind reports whether the new unit has no resources, and the former one has some in another state.
func (r *Repository) leftBehind(ctx context.Context, renamed discover.Rename) (bool, error) {
	to, err := r.openState(ctx, renamed.To)
	if err != nil {
		return false, err
	}
	from, formerErr := r.openState(ctx, renamed.From)
	if formerErr == nil && from.Location.Address() == to.Location.Address() {
		return false, nil
	}
	if has, err := hasResources(ctx, to); has || err != nil {
		return false, err
	}
	if formerErr != nil {
		return false, formerErr
	}
	has, err := hasResources(ctx, from)
	if place := from.Location; err == nil && place.Kind() == state.Local && !filepath.IsAbs(place.Setting("path")) { // git leaves that in the old folder
		has = has || holdsLocalState(renamed.From.Home())
	}
	return has, err
}

// openState opens the state of a unit. For a unit in a worktree, a local path into that counts from the user's checkout.
func (r *Repository) openState(ctx context.Context, c *discover.Component) (*unit.Store, error) {
	store, err := r.Runner.OpenStore(ctx, c.Unit, func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	place := store.Location
	if path := place.Setting("path"); place.Kind() == state.Local && c.Worktree() != "" && files.Within(c.Worktree(), path) {
		place.Config = maps.Clone(place.Config)
		place.Config["path"] = cty.StringVal(filepath.Join(c.Home(), files.Relative(c.Dir, path)))
		return store.At(ctx, place)
	}
	return store, nil
}

func hasResources(ctx context.Context, store *unit.Store) (bool, error) {
	file, err := store.Peek(ctx)
	if errors.Is(err, backend.ErrNoBucket) { // the apply may be about to create it
		return false, nil
	}
	return err == nil && file.HasResources(), err
}

// holdsLocalState reports whether a file below dir is a state with resources.
func holdsLocalState(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if path == workdir.BackupDir(dir) {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(path, ".tfstate") && filepath.Base(filepath.Dir(path)) != ".terraform" {
			content, _ := os.ReadFile(path) // a folder has none
			file, err := state.Parse(content)
			found = found || err == nil && file.HasResources()
		}
		return nil
	})
	return found
}
