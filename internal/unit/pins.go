package unit

import (
	"context"
	"os"
	"path/filepath"

	"furrow/internal/sys/files"
	"furrow/internal/sys/git"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
)

// impliedProviders names the providers that the blocks of a module's templates use.
func impliedProviders(m *module.Module) (names []string) {
	for _, block := range m.TemplateBlocks() {
		if name := module.ImpliedProvider(block); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// keepUnseenPins puts back what an init with -upgrade has dropped from the lock file while some blocks were not rendered.
func (p *Prepared) keepUnseenPins(init workdir.Init, lock []byte) error {
	seen := len(module.ReadPins(p.call.Dir))
	if err := module.RestorePins(p.call.Dir, lock); err != nil {
		return err
	}
	kept := module.ReadPins(p.call.Dir)[seen:]
	if len(kept) == 0 {
		return nil
	}
	for _, pin := range kept {
		p.log().Warn(pin.Source + " keeps its version, since only a block that is not rendered yet could need it. " +
			"To upgrade it, run init -upgrade after a plan. If nothing needs it, delete its entry in " + module.LockFile)
	}
	return init.Outdate()
}

// On a new checkout Terragrunt runs init before the hook has rendered anything. That init drops the lock file's entries
// for the providers that only templates use, also from the unit's own copy, so the hook has to find them elsewhere.

// lockCopy is a copy of the lock file, for a unit that is in no git repository.
const lockCopy = ".furrow.lock.hcl"

// hookedUnit is the folder of the unit in whose hook furrow runs, or "" if that cannot be told.
func (p *Prepared) hookedUnit() string {
	if root := p.bare.copyRoot(); root != "" {
		return workdir.Owner(root, p.env["PWD"])
	}
	return p.bare.Dir
}

// restoreHookedPins puts back the entries that Terragrunt's init has dropped.
func (p *Prepared) restoreHookedPins(ctx context.Context) error {
	unitDir := p.hookedUnit()
	if unitDir == "" {
		return nil
	}
	lock := files.Resolve(filepath.Join(unitDir, module.LockFile)) // units often link to one lock file
	if committed, err := git.New(p.env).Run(ctx, filepath.Dir(lock), "show", ":./"+filepath.Base(lock)); err == nil {
		return module.RestorePins(p.call.Dir, []byte(committed))
	}
	kept, _ := os.ReadFile(filepath.Join(unitDir, lockCopy)) // there may be none
	return module.RestorePins(p.call.Dir, kept)
}

// keepHookedPins writes the copy of the lock file where git cannot stand in for it.
func (p *Prepared) keepHookedPins(ctx context.Context, unitDir string, lock []byte) error {
	if _, err := git.New(p.env).Run(ctx, unitDir, "rev-parse", "--git-dir"); err == nil {
		return nil
	}
	_, err := files.Update(filepath.Join(unitDir, lockCopy), lock, 0o644)
	return err
}
