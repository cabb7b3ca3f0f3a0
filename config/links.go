package config

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

// Canonical returns the unit that u is another name for, as with a link db -> db-v2, or else u. Links in the directory
// from, where the path to u started, are left as they are spelled.
//
// A link may also make a second unit of one folder, such as prod/vpc -> ../shared/vpc, which finds other files above it
// and has a state of its own. So u is another name only if both have the same remote_state, or if they include and read
// the same files. The experiment "symlinks" runs a linked folder as a unit, so under it only the remote_state counts.
func (l *Loader) Canonical(ctx context.Context, u *Unit, from string) *Unit {
	dir := l.respell(u.Dir, from)
	if dir == u.Dir {
		return u
	}
	path := filepath.Join(dir, filepath.Base(u.Path))
	canonical, _ := l.canonical.Try([2]string{u.Path, path}, func() (*Unit, error) {
		linked, linkedErr := l.identify(ctx, u.Path)
		actual, actualErr := l.identify(ctx, path)
		sameState := !linked.state.IsNull() && linked.state.IsWhollyKnown() && linked.state.RawEquals(actual.state)
		sameFiles := slices.Equal(linked.files, actual.files) && !slices.Contains(l.invocation.Experiments, "symlinks")
		if actualErr == nil && (linkedErr != nil || sameState || sameFiles) {
			if found, err := l.findUnit(path, UnitFile); err == nil {
				return found, ctx.Err()
			}
		}
		return u, ctx.Err()
	})
	return canonical
}

// A unitIdentity is what tells apart two units that are made of one folder.
type unitIdentity struct {
	state cty.Value // the remote_state block, or null
	files []string  // the real paths of what it includes and reads
}

// identify evaluates a copy of the unit at path, so that it needs no unit's lock.
func (l *Loader) identify(ctx context.Context, path string) (unitIdentity, error) {
	t := newTree(path, unitSchema())
	p := l.newPass(ctx, nil, t, question{validating: true})
	id := unitIdentity{state: cty.NullVal(anyKind)}
	document, err := p.merged(t, selecting("remote_state"))
	if err != nil {
		return id, err
	}
	if b := document.one("remote_state"); b != nil {
		id.state = value.Plain(remoteStateValue(b))
	}
	_ = p.allLocals(t) // a local that fails is reported when the unit runs
	for _, parent := range t.parents {
		t.markRead(parent.file.path)
	}
	for file := range maps.Keys(t.reads) {
		id.files = append(id.files, realPath(file))
	}
	id.files = sortedSet(id.files)
	return id, nil
}

// respell follows the links in dir, and spells the result through the nearest directory at or above from that holds it.
func (l *Loader) respell(dir, from string) string {
	actual := l.realDir(dir)
	if actual == dir && l.realDir(from) == from {
		return dir
	}
	for ; filepath.Dir(from) != from; from = filepath.Dir(from) {
		if rest, ok := files.Below(l.realDir(from), actual); ok {
			return filepath.Join(from, rest)
		}
	}
	return actual
}

// realDir follows the links in a directory's path, and examines each directory only once.
func (l *Loader) realDir(dir string) string {
	actual, _ := l.realDirs.Do(dir, func() (string, error) {
		parent := filepath.Dir(dir)
		if info, err := os.Lstat(dir); parent == dir || err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return files.Resolve(dir), nil
		}
		if above := l.realDir(parent); above != parent {
			return filepath.Join(above, filepath.Base(dir)), nil
		}
		return dir, nil
	})
	return actual
}
