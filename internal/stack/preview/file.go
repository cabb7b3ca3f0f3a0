package preview

import (
	"os"
	"path/filepath"

	"furrow/internal/engine"
	"furrow/internal/tfmodule"
	"furrow/internal/unit"
)

// chooseFile decides where the engine saves the plan, if anywhere, and returns the arguments that say so.
func (a *attempt) chooseFile(s *unit.Session) (engine.Args, error) {
	args, named := s.Args, a.given.Values("-out")
	if len(named) > 0 {
		path := tfmodule.Root{Dir: s.Dir}.Path(named[len(named)-1])
		switch {
		case a.tentative:
			if err := withhold(s, path); err != nil {
				return args, err
			}
		case a.task.Wants == (Wants{}) || isWithin(s.Dir, path) || isWithin(s.Config.Dir, path):
			a.file = path
			return args, nil
		default: // other units may be writing there too, and their plan must not be read for this one
			a.copyTo = path
		}
		args = args.Without("-out")
	}
	if a.task.Wants == (Wants{}) && !a.mayCollide && len(named) == 0 { // one from the environment can only be overridden
		return args, nil
	}
	dir, err := a.Vault.Dir()
	a.plan.dir, a.file = dir, filepath.Join(dir, "tfplan")
	return args.With("-out=" + a.file), err
}

func withhold(s *unit.Session, path string) error {
	s.Out.Log.Warn("This plan rests on unknown or mock outputs, so it is not saved for -out. " +
		"Use --out-dir to approve it, or --upstream=state to plan against applied outputs.")
	s.SkipAfterHooks()
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() { // an older plan must not pass for this one
		return os.Remove(path)
	}
	return nil
}

func isWithin(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
