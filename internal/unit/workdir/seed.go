package workdir

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"furrow/internal/sys/files"
)

// seed copies a state file from the unit's folder or its source, as Terragrunt does, but only where nothing can
// be lost. The copy may have moved on since: it is where the engine writes.
func (c *workCopy) seed(e entry) error {
	target := filepath.Join(c.layout.Root, e.Name)
	if c.spec.root != "" && strings.HasPrefix(files.Relative(c.layout.WorkDir, target), "terraform.tfstate") {
		return nil // init would migrate it to the backend of the scratch copy
	}
	offered, offeredErr := readIfExists(e.Path)
	held, heldErr := readIfExists(target)
	if err := errors.Join(offeredErr, heldErr); err != nil {
		return err
	}
	if len(offered) == 0 || bytes.Equal(offered, held) {
		return nil
	}
	// A file that is still as furrow copied it holds nothing of its own.
	if len(held) > 0 && c.stamp.Seeds[e.Name] != checksum(held) {
		if replace, err := c.supersedes(e, offered, held); err != nil || !replace {
			return err
		}
		if err := files.Write(keptName(target, held), held, 0o600); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	c.stamp.Seeds[e.Name] = checksum(offered)
	return files.Write(target, offered, e.Mode.Perm())
}

// supersedes reports whether the offered state continues the one that the copy holds.
func (c *workCopy) supersedes(e entry, offered, held []byte) (bool, error) {
	target := filepath.Join(c.layout.Root, e.Name)
	live := c.isLive(e.Name)
	switch relation := compareStates(offered, held); {
	case relation == newer:
		return true, nil
	case relation == unrelated && live:
		return false, conflict(e.Path, target)
	}
	return false, nil
}

// setAsideSeeds makes way for files that held state when they were last copied, and hold something else now. It moves
// only a copy that is untouched and that the engine does not use: any other is left for place to refuse.
func (c *workCopy) setAsideSeeds(files tree) error {
	for _, e := range files {
		seeded, ok := c.stamp.Seeds[e.Name]
		if !ok {
			continue
		}
		held, err := c.root.ReadFile(e.Name)
		if err != nil || checksum(held) != seeded || c.isLive(e.Name) {
			continue
		}
		if err := c.root.Rename(e.Name, keptName(e.Name, held)); err != nil {
			return err
		}
		delete(c.stamp.Seeds, e.Name)
	}
	return nil
}

// isLive reports whether the engine keeps state in a file of the copy.
func (c *workCopy) isLive(name string) bool {
	return !stateIsElsewhere(c.layout.WorkDir, c.spec.Env) &&
		slices.Contains(liveStates(c.layout.WorkDir, c.spec.Env), strings.TrimPrefix(name, c.addr.Subdir()+"/"))
}

// updateSeeds brings each state file in the unit's folder up to date with its copy in the working directory. Terragrunt
// would copy an old file over the newer state, and so would furrow once the cache is deleted.
//
// With keep, the old content is kept in the working directory, because it may not be what that state grew from.
func (l Layout) updateSeeds(keep bool) error {
	if l.InPlace || stateIsElsewhere(l.WorkDir, l.spec.Env) {
		return nil
	}
	for _, name := range liveStates(l.WorkDir, l.spec.Env) {
		original, copied := filepath.Join(l.spec.UnitDir, name), filepath.Join(l.WorkDir, name)
		old, err := readIfExists(original)
		if err != nil || len(old) == 0 || !filepath.IsLocal(name) {
			continue // seed reports a file that it cannot read.
		}
		current, err := readIfExists(copied)
		if err != nil || compareStates(old, current) != older {
			continue
		}
		if keep {
			if err := files.Write(keptName(copied, old), old, 0o600); err != nil {
				return err
			}
		}
		if err := copyEngineFile(copied, files.Resolve(original), true); err != nil && !isReadOnly(err) {
			return err
		}
	}
	return nil
}

// isReadOnly reports whether an error comes from writing to a checkout that allows no writing.
func isReadOnly(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}
