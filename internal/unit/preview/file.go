package preview

import (
	"os"
	"path/filepath"

	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit"
)

// chooseFile decides where the engine saves the plan, if anywhere, and returns the arguments that say so.
func (t *try) chooseFile() (engine.Args, error) {
	args, named := t.session.Args, t.given.Values("-out")
	if len(named) > 0 {
		path := module.Root{Dir: t.session.Dir}.Path(named[len(named)-1])
		switch {
		case t.tentative:
			if err := withhold(t.session, path); err != nil {
				return args, err
			}
		case t.task.Wants == (Wants{}) || files.Within(t.session.Dir, path) || files.Within(t.session.Config.Dir, path):
			t.file = path
			return args, nil
		default: // other units may be writing there too, and their plan must not be read for this one
			t.copyTo = path
		}
		args = args.Without("-out")
	}
	if t.task.Wants == (Wants{}) && !t.mayCollide && len(named) == 0 { // one from the environment can only be overridden
		return args, nil
	}
	dir, err := t.Vault.Dir()
	t.plan.dir, t.file = dir, filepath.Join(dir, "tfplan")
	return args.With("-out=" + t.file), err
}

// withhold says that the user's -out gets no plan, and sees to it that nothing reads an older one.
func withhold(s *unit.Prepared, path string) error {
	s.Out.Log.Warn("This plan rests on unknown or mock outputs, so it is not saved for -out. " +
		"Use --out-dir to approve it, or --upstream=state to plan against applied outputs.")
	s.SkipAfterHooks()
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() { // an older plan must not pass for this one
		return os.Remove(path)
	}
	return nil
}
