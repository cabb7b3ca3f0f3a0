package workdir

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
)

// A Syncer fills the working directories of one run. It is safe for concurrent use.
type Syncer struct {
	fetcher *source.Fetcher
	scanner scanner
	cleaned sync.Map // the roots that --source-update has cleaned
	loans   sync.Map // the *loan of each working directory that holds borrowed state
}

// NewSyncer returns a Syncer that gets sources from fetcher.
func NewSyncer(fetcher *source.Fetcher) *Syncer { return &Syncer{fetcher: fetcher} }

// Synced is a working directory that is up to date.
type Synced struct {
	Layout
	// Revision is the commit of a git source, a digest of any other download, and empty for a local source.
	Revision string

	copied tree
	syncer *Syncer // nil for a copy in a scratch folder
}

// Origin returns the file from which an absolute path in the copy was copied, or "" if it was not copied. That file
// is in the source, the download cache or the unit's folder. For a unit that runs in place it is path itself.
func (s Synced) Origin(path string) string {
	if s.InPlace {
		return path
	}
	name := files.Relative(s.Root, path)
	if i := slices.IndexFunc(s.copied, func(e entry) bool { return e.Name == name }); i >= 0 {
		return s.copied[i].Path
	}
	return ""
}

// Release ends a run in the working directory. It returns state that was only borrowed, and updates state files in
// the unit's folder. Call it while the unit's lock is held. If a killed run does not, the next run finds the state.
func (s Synced) Release() error {
	if s.syncer == nil {
		return nil
	}
	if err := s.updateSeeds(false); err != nil {
		return fmt.Errorf("cannot update the state in %s from %s: %w", s.spec.UnitDir, s.WorkDir, err)
	}
	if borrowed, ok := s.syncer.loans.LoadAndDelete(s.WorkDir); ok {
		if err := borrowed.(*loan).end(); err != nil {
			return fmt.Errorf("cannot put the state in %s back: %w", s.WorkDir, err)
		}
	}
	return nil
}

// Scratch copies the unit's module below dir, only to be read. The unit's own working directory and state stay as
// they are. A unit that runs in place is not copied.
func (s *Syncer) Scratch(ctx context.Context, spec Spec, dir string, log *slog.Logger) (Synced, error) {
	spec.DownloadDir, spec.scratch = dir, true
	update, err := s.Start(ctx, spec, log)
	if err == nil && update.NeedsSource {
		err = update.CopySource(ctx)
	}
	if err != nil {
		return Synced{}, err
	}
	return update.Finish(ctx)
}

// An Update makes a unit's working directory hold its source, with the unit's own files on top. Files that left either
// are removed, unchanged ones are not written, and state is kept.
//
// It has three steps, so that hooks can run before and after the second: Start, then CopySource if NeedsSource, then
// Finish. Without Finish, the next Update needs the source again. The caller holds the unit's lock.
type Update struct {
	// NeedsSource says that the copy lacks files of the source.
	NeedsSource bool

	syncer *Syncer
	workCopy
	cleanFirst bool      // for --source-update
	plan       *copyPlan // nil until it is read, and after hooks ran, which may write to both folders
	dirs       stateDirs
	revision   string
	digest     string // of the source's files in the copy
}

// Start begins an Update. It leaves a first download to CopySource, because a hook may create the source or log in
// to its host.
func (s *Syncer) Start(ctx context.Context, spec Spec, log *slog.Logger) (*Update, error) {
	layout, addr, err := locate(spec)
	if err != nil {
		return nil, err
	}
	u := &Update{syncer: s, workCopy: workCopy{layout: layout, addr: addr, spec: *layout.spec, log: log}}
	if !spec.scratch {
		if u.dirs, err = layout.findState(); err != nil { // Refuse before a hook runs or a file is written.
			return nil, err
		}
	}
	if layout.InPlace {
		return u, nil
	}
	if spec.Update {
		_, again := s.cleaned.LoadOrStore(layout.Root, true)
		u.cleanFirst = !again
	}
	u.NeedsSource = true
	// A hook may be what makes the source readable. If it does not, CopySource reports the failure.
	if u.cleanFirst || !u.isStamped() || spec.Hooked && u.readPlan(ctx) != nil {
		return u, nil
	}
	return u, u.withPlan(ctx, func(p copyPlan) error {
		u.NeedsSource, u.digest = !u.hasModule(p), u.stamp.Digest
		return nil
	})
}

// CopySource fetches the source and copies it.
func (u *Update) CopySource(ctx context.Context) error {
	u.forgetPlan()
	return u.withPlan(ctx, func(p copyPlan) error {
		if u.cleanFirst {
			if err := u.clean(); err != nil {
				return err
			}
		}
		u.digest = p.module.digest()
		return u.copyModule(ctx, p)
	})
}

// Finish brings the unit's state from an earlier working directory, copies the unit's own files, and records that the
// copy is complete. Call Release on the result when the run ends.
func (u *Update) Finish(ctx context.Context) (Synced, error) {
	synced := Synced{Layout: u.layout}
	if !u.spec.scratch {
		synced.syncer = u.syncer
		if err := u.gatherState(); err != nil {
			return Synced{}, err
		}
	}
	if u.layout.InPlace {
		return synced, nil
	}
	if u.NeedsSource {
		u.forgetPlan()
	}
	err := u.withPlan(ctx, func(p copyPlan) error {
		u.stamp.Digest, u.stamp.Terragrunt = u.digest, terragruntVersion(u.root)
		return u.copyUnit(p)
	})
	if err == nil && !u.spec.scratch {
		err = u.layout.updateSeeds(true)
	}
	if err != nil {
		return Synced{}, errors.Join(err, synced.Release())
	}
	synced.Revision, synced.copied = u.revision, slices.Concat(u.plan.module, u.plan.unit, u.plan.states)
	return synced, nil
}

// gatherState runs only once the source is known to exist, so that a mistyped address moves nothing.
func (u *Update) gatherState() error {
	if _, borrowing := u.syncer.loans.Load(u.layout.WorkDir); borrowing {
		return nil
	}
	dirs := u.dirs
	if u.NeedsSource && u.spec.Hooked { // A hook may have run the engine since.
		var err error
		if dirs, err = u.layout.findState(); err != nil {
			return err
		}
	}
	if !u.layout.InPlace {
		if err := recordUnit(u.layout); err != nil && !isReadOnly(err) {
			return err
		}
	}
	borrowed, err := dirs.gather(u.spec)
	switch {
	case err != nil:
		return fmt.Errorf("cannot bring the unit's state from %s to %s: %w", dirs.current.path, u.layout.WorkDir, err)
	case borrowed != nil:
		u.syncer.loans.Store(u.layout.WorkDir, borrowed)
	case dirs.current.path != u.layout.WorkDir:
		u.log.Info("The unit has a new working directory. Its local state, workspace and backend settings came along from " + dirs.current.path)
	}
	return nil
}

func (u *Update) forgetPlan() {
	if u.spec.Hooked {
		u.plan = nil
	}
}

func (u *Update) withPlan(ctx context.Context, change func(copyPlan) error) error {
	if err := u.readPlan(ctx); err != nil {
		return err
	}
	if err := u.edit(ctx, func() error { return change(*u.plan) }); err != nil {
		return fmt.Errorf("cannot update the working directory %s: %w", u.layout.WorkDir, err)
	}
	return nil
}

func (u *Update) readPlan(ctx context.Context) error {
	if u.plan != nil {
		return nil
	}
	mod, err := u.readModule(ctx)
	if err != nil {
		return err
	}
	keep, err := newFilter(u.spec, ".tflint.hcl")
	if err != nil {
		return err
	}
	unit, err := u.syncer.scanner.local(u.spec.UnitDir, keep)
	if err != nil {
		return fmt.Errorf("cannot copy the unit's folder: %w", err)
	}
	if u.isOwnSource() {
		// The unit's files count as the module's, so that editing one runs the hooks. The lock file does not, since
		// init writes it.
		inModule := mod.names()
		unit = unit.without(func(e entry) bool { return inModule[e.Name] && e.Name != module.LockFile })
	}
	u.plan = new(newPlan(mod, unit, u.addr.Subdir()))
	return nil
}

func (u *Update) isOwnSource() bool {
	dir, local := u.addr.LocalRoot()
	return u.spec.Source == "" || local && dir == u.spec.UnitDir && u.addr.Subdir() == "."
}

func (u *Update) readModule(ctx context.Context) (tree, error) {
	got, err := u.syncer.fetcher.FetchRoot(ctx, source.Request{
		Address: u.addr, Dir: u.spec.UnitDir, Env: u.spec.Env, OpenTofu: u.spec.OpenTofu, Update: u.spec.Update,
	})
	if err != nil {
		return nil, err
	}
	u.revision = got.Revision
	if _, local := u.addr.LocalRoot(); !local {
		return u.syncer.scanner.download(got), nil
	}
	keep, err := newFilter(u.spec)
	if err != nil {
		return nil, err
	}
	found, err := u.syncer.scanner.local(got.Dir, keep)
	if err != nil {
		return nil, fmt.Errorf("cannot copy the source: %w", err)
	}
	return found, nil
}
