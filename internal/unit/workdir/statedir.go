package workdir

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
)

// This file keeps a unit's local state, selected workspace and backend record in one place when its working directory
// changes. All three move together, from the one earlier directory that has them.

// borrowLock is held, in a working directory, while a run uses state that it will put back elsewhere.
const borrowLock = ".furrow-borrow.lock"

// A stateDir is a directory in which the engine has run for the unit, or is about to.
type stateDir struct {
	path string
	set  copySet

	states    map[string][]byte // the live local states, by their paths from path
	hasRecord bool              // of a backend
	elsewhere bool              // that backend keeps no state in path
	workspace string            // empty if none was ever selected
	selected  time.Time         // when that was
	used      time.Time         // when any of these last changed
}

func readStateDir(dir string, set copySet, env proc.Env) (stateDir, error) {
	data := files.From(dir, module.Root{Env: env}.DataDir())
	d := stateDir{
		path: dir, set: set, states: map[string][]byte{}, workspace: selectedWorkspace(data),
		hasRecord: files.Exists(filepath.Join(data, state.RecordFile)), elsewhere: stateIsElsewhere(dir, env),
		selected: modified(filepath.Join(data, selectionFile)),
	}
	times := []time.Time{d.selected, modified(filepath.Join(data, state.RecordFile))}
	if !d.elsewhere {
		for _, name := range liveStates(dir, env) {
			content, err := readIfExists(physicalPath(dir, name))
			if err != nil {
				return d, err
			}
			if content != nil {
				d.states[name], times = content, append(times, modified(physicalPath(dir, name)))
			}
		}
	}
	d.used = slices.MaxFunc(times, time.Time.Compare)
	return d, nil
}

// modified returns when a file was last written, or the zero time.
func modified(file string) time.Time {
	info, err := os.Stat(file)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (d stateDir) isUnused() bool { return len(d.states) == 0 && !d.hasRecord && d.workspace == "" }

func (d stateDir) workspaceName() string { return cmp.Or(d.workspace, state.DefaultWorkspace) }

// lacks returns a state of other that would be lost if d were used in its place, or "".
func (d stateDir) lacks(other stateDir) string {
	for _, name := range slices.Sorted(maps.Keys(other.states)) {
		own, _ := readIfExists(physicalPath(d.path, name))
		switch relation := compareStates(other.states[name], own); {
		case relation == unrelated && isEmptyState(other.states[name]):
		case relation == newer && len(own) == 0 && isEmptyState(other.states[name]):
		case relation == newer || relation == unrelated:
			return name
		}
	}
	return ""
}

// stateDirs are the directories that hold something for one unit.
type stateDirs struct {
	target  stateDir   // where the next run takes place
	earlier []stateDir // the others
	current stateDir   // the one that counts now: target, or one of earlier
}

// StateDir returns the directory that holds the unit's local state, backend record and selected workspace right now.
// That is WorkDir, unless the next run would first bring them there. It writes nothing, and fails where that run would
// refuse to choose.
func (l Layout) StateDir() (string, error) {
	dirs, err := l.findState()
	if err != nil || l.InPlace || dirs.current.elsewhere {
		return dirs.current.path, err
	}
	// A state file in the unit's folder or in a local source is copied in, if it is newer.
	for _, dir := range []string{l.spec.UnitDir, source.LocalDir(l.spec.Source, l.spec.UnitDir)} {
		if dir == "" || dir == dirs.current.path || len(liveStates(dir, l.spec.Env)) == 0 {
			continue
		}
		offered, err := readStateDir(dir, copySet{}, l.spec.Env)
		if err != nil {
			return "", err
		}
		switch name := dirs.current.lacks(offered); {
		case name == "":
		case offered.lacks(dirs.current) == "" && offered.workspaceName() == dirs.current.workspaceName():
			return dir, nil
		default:
			return "", fmt.Errorf("%s has not been copied to %s yet; run `furrow init` in the unit", filepath.Join(dir, name), l.WorkDir)
		}
	}
	return dirs.current.path, nil
}

// findState reads the unit's working directories, present and past, and chooses the one that counts.
func (l Layout) findState() (dirs stateDirs, err error) {
	spec := *l.spec
	if dirs.target, err = readStateDir(l.WorkDir, copySet{}, spec.Env); err != nil {
		return dirs, err
	}
	// Once the target has a backend, another subfolder of its copy has nothing to add. That spares most runs a search.
	skip := ""
	if dirs.target.elsewhere {
		skip = l.Root
	}
	for _, set := range copySets(spec) {
		for _, dir := range workDirsIn(set.dir, spec.Env, skip) {
			if dir == l.WorkDir {
				continue
			}
			set, own := set.holding(dir, spec)
			if !own {
				continue
			}
			found, err := readStateDir(dir, set, spec.Env)
			if err != nil {
				return dirs, err
			}
			if usable, err := dirs.admits(found, spec); err != nil {
				return dirs, err
			} else if usable {
				dirs.earlier = append(dirs.earlier, found)
			}
		}
	}
	// A unit that ran in place has gained a source. Later on, the state files in its folder are left to seed.
	if !l.InPlace && dirs.target.isUnused() && len(dirs.earlier) == 0 && files.Exists(ownDataDir(spec.UnitDir, spec.Env)) &&
		!spec.sharesFolder() {
		if dirs.current, err = readStateDir(spec.UnitDir, copySet{}, spec.Env); err != nil || !dirs.current.isUnused() {
			return dirs, cmp.Or(err, dirs.checkPaths())
		}
	}
	if dirs.current, err = dirs.choose(); err != nil {
		return dirs, err
	}
	return dirs, cmp.Or(dirs.checkWorkspace(spec.Env), dirs.checkPaths())
}

// admits reports whether an earlier directory is a candidate. One that may belong to another deployment never is, and
// stops the run if going on without it could create everything a second time.
func (dirs stateDirs) admits(d stateDir, spec Spec) (bool, error) {
	if d.isUnused() || d.set.doubt == "" {
		return !d.isUnused(), nil
	}
	what := "local state"
	switch {
	case len(dirs.target.states) > 0 || dirs.target.elsewhere:
		return false, nil
	case dirs.target.lacks(d) != "":
	case d.workspaceName() == state.DefaultWorkspace || dirs.target.workspace != "" || spec.Env["TF_WORKSPACE"] != "":
		return false, nil
	case d.set.twin && len(d.states) == 0:
		return true, nil
	default:
		what = "the selected workspace " + d.workspace
	}
	from, to := d.set.dir, filepath.Join(spec.downloadDir(), unitHash(spec.UnitDir))
	if from == to {
		from, to = d.path, dirs.target.path
	}
	return false, fmt.Errorf("%s holds %s, and furrow cannot tell whether that is meant for this run: %s.\n"+
		"If it is, move the contents of %s, hidden files included, to %s.\nIf it is not, create the empty file %s",
		d.path, what, d.set.doubt, from, to, filepath.Join(dirs.target.path, "terraform.tfstate"))
}

// choose returns the directory whose states make those of all others superfluous. Of several it prefers one with a
// backend record, then one with a selected workspace, then the target, and then the one that was used last.
func (dirs stateDirs) choose() (stateDir, error) {
	if dirs.target.elsewhere || len(dirs.earlier) == 0 {
		return dirs.target, nil
	}
	slices.SortStableFunc(dirs.earlier, func(a, b stateDir) int { return b.used.Compare(a.used) })
	all := append([]stateDir{dirs.target}, dirs.earlier...)
	var lost [2]string
	complete := slices.DeleteFunc(slices.Clone(all), func(d stateDir) bool {
		return slices.ContainsFunc(all, func(other stateDir) bool {
			name := d.lacks(other)
			if name != "" && lost[0] != physicalPath(other.path, name) {
				lost = [2]string{physicalPath(other.path, name), lost[0]}
			}
			return name != ""
		})
	})
	if len(complete) == 0 {
		return stateDir{}, conflict(lost[1], lost[0])
	}
	for _, preferred := range []func(stateDir) bool{
		func(d stateDir) bool { return d.hasRecord },
		func(d stateDir) bool { return d.workspace != "" },
		func(d stateDir) bool { return len(d.states) > 0 },
	} {
		if i := slices.IndexFunc(complete, preferred); i >= 0 {
			return complete[i], nil
		}
	}
	return complete[0], nil
}

// checkWorkspace fails if another directory selects another workspace. A selection that is older than the last use of
// the target was given up, by a Terragrunt that went on without it.
func (dirs stateDirs) checkWorkspace(env proc.Env) error {
	for _, other := range append([]stateDir{dirs.target}, dirs.earlier...) {
		switch {
		case other.workspaceName() == dirs.current.workspaceName() || other.isUnused() || env["TF_WORKSPACE"] != "":
		case other.workspace == "" && (!other.hasRecord || other.used.Before(dirs.current.selected)):
		case dirs.current.path == dirs.target.path && (other.workspace == "" || other.selected.Before(dirs.target.used)):
		default:
			return fmt.Errorf("the unit has had two working directories, and they select different workspaces:\n  %s: %s\n  %s: %s\n"+
				"Delete %s in the one that is out of use",
				dirs.current.path, dirs.current.workspaceName(), other.path, other.workspaceName(), module.Root{Env: env}.DataDir())
		}
	}
	return nil
}

// checkPaths fails if the backend's relative path leaves the working directory, and leads elsewhere from the new one.
func (dirs stateDirs) checkPaths() error {
	for name := range dirs.current.states {
		from, to := physicalPath(dirs.current.path, name), physicalPath(dirs.target.path, name)
		if !filepath.IsLocal(name) && from != to {
			return fmt.Errorf("the unit's state is %s, but from its new working directory the backend's path leads to %s. "+
				"Go back to the former source, make that path absolute, and run `furrow init -migrate-state` first", from, to)
		}
	}
	return nil
}

// A loan is state that was copied to a working directory for one run.
type loan struct {
	from, to string
	env      proc.Env
	lock     *flock.Flock
}

// gather brings what the current directory holds to the target, and leaves no state in the others.
//
// A run with --source, or through a second path to the unit, only borrows the state. It belongs where the next
// ordinary run looks for it, since that may be Terragrunt's.
func (dirs stateDirs) gather(spec Spec) (*loan, error) {
	from, to := dirs.current, dirs.target.path
	if from.path != to {
		if err := copyState(from.path, to, spec.Env); err != nil {
			return nil, err
		}
		if spec.Replaced || from.set.inUse {
			lock := flock.New(filepath.Join(to, borrowLock))
			if locked, err := lock.TryLock(); !locked {
				return nil, err // The run whose hook started this one returns the state.
			}
			return &loan{from: from.path, to: to, env: spec.Env, lock: lock}, nil
		}
	}
	for _, d := range dirs.earlier {
		// With a backend in the target, nothing has shown that a local state is superfluous.
		if spec.Replaced || dirs.target.elsewhere || isBorrowing(d.path) {
			continue
		}
		var err error
		if d.path == from.path {
			err = clearState(d.path, to, spec.Env)
		} else { // Its workspace and backend stay, for a Terragrunt that still runs there.
			superfluous := engineFiles{states: slices.Collect(maps.Keys(d.states))}
			err = removeEngineFiles(d.path, to, superfluous, func(string) bool { return true })
		}
		if err != nil {
			return nil, err
		}
	}
	// A new unit at the former path would use the same folder of a shared download directory.
	if record := from.set.oldRecord; record != "" && !spec.Replaced && spec.downloadDir() != spec.cacheDir() {
		return nil, files.Remove(record)
	}
	return nil, nil
}

func isBorrowing(dir string) bool {
	lock := flock.New(filepath.Join(dir, borrowLock), flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	_ = lock.Unlock()
	return !locked && err == nil
}

// end puts the state back, as the run has left it.
func (l *loan) end() error {
	defer func() { _ = l.lock.Unlock() }()
	if err := copyState(l.to, l.from, l.env); err != nil {
		return err
	}
	return clearState(l.to, l.from, l.env)
}

// engineFiles are the files that make up a unit's state in a directory, by their paths from it.
type engineFiles struct {
	selections, states, records []string
	workspaces                  []string // folders; an empty one is a workspace too
}

// listEngineFiles covers every data directory in dir, since runs with another TF_DATA_DIR may have others.
func listEngineFiles(dir string, env proc.Env) (list engineFiles) {
	names := []string{dataDir}
	for _, pattern := range []string{"*/", "*/*/"} {
		stamps, _ := fs.Glob(os.DirFS(dir), pattern+initStampName)
		for _, stamp := range stamps {
			names = append(names, path.Dir(stamp))
		}
	}
	add := func(to *[]string, name string) {
		if !filepath.IsAbs(name) && !slices.Contains(*to, name) && files.Exists(physicalPath(dir, name)) {
			*to = append(*to, name)
		}
	}
	own := path.Clean(filepath.ToSlash(module.Root{Env: env}.DataDir()))
	for _, data := range append(slices.DeleteFunc(names, func(name string) bool { return name == own }), own) {
		if data != own && !files.Exists(filepath.Join(dir, data)) {
			continue
		}
		add(&list.selections, path.Join(data, selectionFile))
		add(&list.records, path.Join(data, state.RecordFile))
		if env := (proc.Env{"TF_DATA_DIR": data}); !stateIsElsewhere(dir, env) {
			for _, name := range liveStates(dir, env) {
				add(&list.states, name+".backup")
				add(&list.states, name)
			}
		}
		workspaces := workspaceDir(recordedBackend(files.From(dir, data)))
		entries, _ := os.ReadDir(files.From(dir, workspaces))
		for _, found := range entries {
			if found.IsDir() {
				add(&list.workspaces, path.Join(workspaces, found.Name()))
			}
		}
	}
	return list
}

// copyState makes to hold the same states, selection and record as from. The record comes last, so that until all is
// there, choose prefers from. No state in to is lost: one that the copy does not continue is kept under another name.
func copyState(from, to string, env proc.Env) error {
	list, old := listEngineFiles(from, env), listEngineFiles(to, env)
	for _, name := range list.workspaces {
		if err := os.MkdirAll(physicalPath(to, name), 0o777); err != nil {
			return err
		}
	}
	for _, name := range slices.Concat(list.selections, list.states, list.records) {
		if err := copyEngineFile(physicalPath(from, name), physicalPath(to, name), slices.Contains(list.states, name)); err != nil {
			return err
		}
	}
	data := module.Root{Env: env}.DataDir()
	return removeEngineFiles(to, from, old, func(name string) bool {
		// Another data directory serves other runs.
		return !files.Exists(physicalPath(from, name)) &&
			(files.Within(data, name) || slices.ContainsFunc(old.workspaces, func(w string) bool { return files.Within(w, name) }) && !stateIsElsewhere(from, env))
	})
}

func copyEngineFile(from, to string, isState bool) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	held, err := readIfExists(to)
	if err != nil || held != nil && bytes.Equal(held, content) {
		return err
	}
	if isState && isWorthKeeping(to, held, content) {
		if err := files.Write(keptName(to, held), held, 0o600); err != nil {
			return err
		}
	}
	info, err := os.Stat(from)
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(to), 0o777)); err != nil {
		return err
	}
	if err := files.Write(to, content, info.Mode().Perm()); err != nil {
		return err
	}
	return cmp.Or(os.Chtimes(to, time.Time{}, info.ModTime()), files.SyncDir(filepath.Dir(to)))
}

// isWorthKeeping reports whether a state file says anything that its successor does not.
func isWorthKeeping(name string, content, successor []byte) bool {
	relation := compareStates(content, successor)
	return (relation == newer || relation == unrelated) && !isEmptyState(content) && !strings.HasSuffix(name, ".backup")
}

// clearState removes from dir what successor now holds. The record goes first, so that choose prefers the successor.
func clearState(dir, successor string, env proc.Env) error {
	list := listEngineFiles(dir, env)
	data := module.Root{Env: env}.DataDir()
	return removeEngineFiles(dir, successor, list, func(name string) bool {
		// What only another data directory knows of waits for a run that uses it.
		content, _ := readIfExists(physicalPath(dir, name))
		return files.Exists(physicalPath(successor, name)) || files.Within(data, name) || content != nil && slices.Contains(list.states, name) && isEmptyState(content)
	})
}

// removeEngineFiles deletes the chosen files of dir. A state that successor does not continue is only renamed.
func removeEngineFiles(dir, successor string, list engineFiles, chosen func(name string) bool) error {
	for _, name := range slices.Concat(list.records, list.states, list.selections) {
		file, next := physicalPath(dir, name), physicalPath(successor, name)
		if !chosen(name) || file == next || files.Resolve(file) == files.Resolve(next) {
			continue
		}
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if continued, _ := readIfExists(next); slices.Contains(list.states, name) && isWorthKeeping(name, content, continued) {
			err = os.Rename(file, keptName(file, content))
		} else {
			err = os.Remove(file)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range list.workspaces {
		if folder := physicalPath(dir, name); chosen(name) && !files.Same(folder, physicalPath(successor, name)) {
			_ = os.Remove(folder) // It stays if it is not empty.
		}
	}
	return nil
}
