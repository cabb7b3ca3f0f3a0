package source

import (
	"context"
	"errors"
	"fmt"

	"furrow/internal/tf/module"
)

// Sync makes the unit's working directory hold its source, with the unit's own files on top. Files that left
// either are removed, unchanged ones are not written, and state is kept.
//
// If the source has to be copied, around (unless nil) is called to run the download, so that init-from-module
// hooks can surround it. Sync may be called again, for instance to restore a file that was removed.
func (f *Fetcher) Sync(ctx context.Context, spec Spec, around func(download func() error) error) (Layout, error) {
	layout, addr, err := locate(spec)
	if err != nil || layout.InPlace {
		return layout, err
	}
	for _, state := range statesLeftBehind(spec, layout) {
		f.log.Warn("This run does not see the state in " + state + ": each source (--source and --source-map included) and each " +
			"path to the checkout has a working directory of its own. If the change is to stay, move that file to " + layout.WorkDir)
	}
	if around == nil {
		around = func(download func() error) error { return download() }
	}
	s := syncer{fetcher: f, workCopy: workCopy{layout: layout, addr: addr, spec: spec, log: f.log}}
	if err := s.run(ctx, around); err != nil {
		return Layout{}, err
	}
	return layout, nil
}

// A syncer is one call of Sync.
type syncer struct {
	fetcher *Fetcher
	workCopy
	plan *plan // nil until read, and after hooks ran, which may write to both folders
}

func (s *syncer) run(ctx context.Context, around func(download func() error) error) error {
	clean := s.isFirstUpdate()
	// A first download is left to happen inside the hooks, which may create the source or log in to its host.
	if !clean && s.isStamped() {
		if done, err := s.refresh(ctx); done || err != nil {
			return err
		}
	}
	err := around(func() error {
		s.forgetPlan()
		return s.withPlan(ctx, func(p plan) error {
			if clean {
				if err := s.clean(); err != nil {
					return err
				}
			}
			return s.copyModule(ctx, p)
		})
	})
	if err != nil {
		// The hooks have not done their part, so the next run must call them again.
		return errors.Join(err, s.markIncomplete(ctx))
	}
	s.forgetPlan()
	return s.withPlan(ctx, s.copyUnit)
}

// isFirstUpdate reports, once in a run, that --source-update is to clean the copy.
func (s *syncer) isFirstUpdate() bool {
	if !s.spec.Update {
		return false
	}
	_, again := s.fetcher.updated.LoadOrStore(s.layout.Root, true)
	return !again
}

// refresh finishes the job if the copy needs nothing from the source.
func (s *syncer) refresh(ctx context.Context) (done bool, err error) {
	if s.spec.Hooked && s.readPlan(ctx) != nil {
		return false, nil // the hooks may be what makes the source readable; if not, the download fails again
	}
	err = s.withPlan(ctx, func(p plan) error {
		if done = s.hasModule(p); done {
			return s.copyUnit(p)
		}
		return nil
	})
	return done, err
}

func (s *syncer) markIncomplete(ctx context.Context) error {
	if !s.isStamped() {
		return nil
	}
	return s.edit(context.WithoutCancel(ctx), func() error {
		s.stamp.Digest = ""
		return nil
	})
}

func (s *syncer) forgetPlan() {
	if s.spec.Hooked {
		s.plan = nil
	}
}

func (s *syncer) withPlan(ctx context.Context, change func(plan) error) error {
	if err := s.readPlan(ctx); err != nil {
		return err
	}
	if err := s.edit(ctx, func() error { return change(*s.plan) }); err != nil {
		return fmt.Errorf("cannot update the working directory %s: %w", s.layout.WorkDir, err)
	}
	return nil
}

func (s *syncer) readPlan(ctx context.Context) error {
	if s.plan != nil {
		return nil
	}
	mod, err := s.readModule(ctx)
	if err != nil {
		return err
	}
	keep, err := newFilter(s.spec, ".tflint.hcl")
	if err != nil {
		return err
	}
	unit, err := s.fetcher.scanner.local(s.spec.UnitDir, keep)
	if err != nil {
		return fmt.Errorf("cannot copy the unit's folder: %w", err)
	}
	if s.isOwnSource() {
		// Its files count as the module's, so that editing one calls the hooks. Init's lock file does not.
		inModule := mod.names()
		unit = unit.without(func(e entry) bool { return inModule[e.name] && e.name != module.LockFile })
	}
	s.plan = new(newPlan(mod, unit, s.addr.subdir))
	return nil
}

func (s *syncer) isOwnSource() bool {
	dir, local := s.addr.localDir()
	return s.spec.Source == "" || local && dir == s.spec.UnitDir && s.addr.subdir == "."
}

func (s *syncer) readModule(ctx context.Context) (tree, error) {
	dir, local := s.addr.localDir()
	if !local {
		got, err := s.fetcher.download(ctx, request{
			addr: s.addr, dir: s.spec.UnitDir, env: s.spec.Env, openTofu: s.spec.OpenTofu, update: s.spec.Update,
		})
		if err != nil {
			return nil, err
		}
		return got.files, s.addr.checkSubdir(got.dir)
	}
	if err := s.addr.checkSubdir(dir); err != nil {
		return nil, err
	}
	keep, err := newFilter(s.spec)
	if err != nil {
		return nil, err
	}
	files, err := s.fetcher.scanner.local(dir, keep)
	if err != nil {
		return nil, fmt.Errorf("cannot copy the source: %w", err)
	}
	return files, nil
}
