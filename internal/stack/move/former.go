package move

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/stack/discover"
	"furrow/internal/sys/files"
	"furrow/internal/sys/git"
	"furrow/internal/unit"
)

// openFormerState opens the state that the unit has at its old place. The place of a state can depend on anything about
// that of its unit, so a unit that is gone is put back for a moment: from git, or else as a copy of what it has become.
func (r *run) openFormerState(ctx context.Context) (_ *unit.Store, err error) {
	if !r.isUnit(r.From) {
		defer func() {
			if err = errors.Join(err, r.removeStandIns()); err == nil {
				err = r.writeRecord()
			}
		}()
		if err := r.writeStandIns(ctx); err != nil {
			return nil, err
		}
	}
	r.step("find the former state")
	repository := r.open()
	u, err := repository.Loader.Unit(r.unitPath(r.From))
	if err != nil {
		return nil, err
	}
	return repository.Runner.OpenToMove(ctx, u, nil)
}

func (r *run) writeStandIns(ctx context.Context) error {
	contents, err := r.committedFiles(ctx)
	copied := len(contents) == 0
	if copied && err == nil {
		contents, err = r.copiedFiles()
	}
	if err != nil {
		return err
	}
	maps.DeleteFunc(contents, func(path string, _ []byte) bool { _, err := os.Lstat(path); return err == nil })
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		r.record.StandIns = append(r.record.StandIns, files.Relative(r.To, path))
	}
	if err := r.writeRecord(); err != nil {
		return err
	}
	for path, content := range contents {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content, 0o700)); err != nil {
			return err
		}
	}
	if !copied {
		return nil
	}
	u, err := r.open().Loader.Unit(r.unitPath(r.From))
	if err != nil {
		return err
	}
	back := links{}
	back.addUnit(ctx, u, relocation{r.To, r.From}, true)
	for path, replacements := range back.agreed() {
		if content := contents[path]; content != nil {
			content, _ = replace(path, content, replacements)
			err = errors.Join(err, os.WriteFile(path, content, 0o700))
		}
	}
	return err
}

// committedFiles returns, by their paths, the unit's files from the last commit that had them, and those of the folders
// above it that it has left. It returns none if git does not know the unit.
func (r *run) committedFiles(ctx context.Context) (map[string][]byte, error) {
	client, root := git.New(r.Settings.Env).With(map[string]string{"GIT_LITERAL_PATHSPECS": "1"}), discover.Root(ctx, r.To, r.Settings.Env)
	old := files.Relative(root, r.From)
	names := []string{old + "/" + config.UnitFile, old + "/" + config.UnitFileJSON}
	if name := r.Settings.Config.Name; name != "" {
		names = []string{old + "/" + name}
	}
	last, _ := client.Run(ctx, root, append([]string{"rev-list", "-1", "HEAD", "--"}, names...)...) // there may be no repository
	commits := []string{"HEAD", last + "^"}
	i := slices.IndexFunc(commits, func(commit string) bool {
		found, _ := client.List(ctx, root, append([]string{"ls-tree", "-z", commit, "--"}, names...)...) // a shallow clone may lack the commit
		return len(found) > 0
	})
	if i < 0 {
		return nil, context.Cause(ctx)
	}
	entries, err := client.List(ctx, root, "ls-tree", "-r", "-z", commits[i])
	contents := map[string][]byte{}
	for _, entry := range entries {
		about, name, _ := strings.Cut(entry, "\t")
		path, fields := filepath.Join(root, name), strings.Fields(about)
		left := files.Within(filepath.Dir(path), r.From) && !files.Within(filepath.Dir(path), r.To)
		if strings.HasPrefix(about, "100") && (left || files.Within(r.From, path)) { // a regular file
			content, blobErr := client.Run(ctx, root, "cat-file", "blob", fields[2])
			contents[path], err = []byte(content+"\n"), errors.Join(err, blobErr)
		}
	}
	return contents, err
}

// copiedFiles returns the files of the new folder itself, by the paths that they had in the old one.
func (r *run) copiedFiles() (map[string][]byte, error) {
	entries, err := os.ReadDir(r.To)
	contents := map[string][]byte{}
	for _, entry := range entries {
		if content, readErr := os.ReadFile(filepath.Join(r.To, entry.Name())); readErr == nil && entry.Name() != unit.MoveRecord { // reading a folder fails, which leaves it out
			contents[filepath.Join(r.From, entry.Name())] = content
		}
	}
	return contents, err
}

func (r *run) removeStandIns() error {
	for _, name := range r.record.StandIns {
		path := files.From(r.To, name)
		if err := files.Remove(path); err != nil {
			return err
		}
		removeEmpty(filepath.Dir(path))
	}
	r.record.StandIns = nil
	return nil
}
