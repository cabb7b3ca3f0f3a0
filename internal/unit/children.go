package unit

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// The templates of a downloaded module come to light only after init, and what they render may call further modules. So
// rendering and init take turns until no called module lacks its render.

// maxModuleDepth bounds those turns.
const maxModuleDepth = 32

// lacksChildRender reports whether the engine would read a called module's own files where it needs their render.
func (p *Prepared) lacksChildRender() bool {
	tree, err := p.module()
	return err == nil && (p.rendered == nil || !p.rendered.Kept) && render.IsLacking(tree.Children)
}

// hidesTemplates reports whether a root module without templates calls one that is not downloaded yet, and may have some.
func (p *Prepared) hidesTemplates() bool {
	tree, err := p.module()
	return err == nil && len(tree.Written.Templates) == 0 &&
		slices.ContainsFunc(tree.Children, func(child *module.Child) bool { return !child.Local && child.Module == nil })
}

// watchInit returns a function to call when an init has succeeded. If that init met templates without their render, it
// has not seen their providers. It then has to run again, and must not have dropped their entries from the lock file.
func (p *Prepared) watchInit(init workdir.Init, args engine.Args) func() error {
	lock, _ := os.ReadFile(filepath.Join(p.call.Dir, module.LockFile)) // there may be none
	return func() error {
		p.tree = nil
		switch lacks, upgrades := p.lacksChildRender(), args.Has("-upgrade"); {
		case upgrades && !lacks && p.renderIsPartial():
			return p.keepUnseenPins(init, lock)
		case !lacks:
			return nil
		case upgrades:
			return init.Outdate()
		}
		return errors.Join(init.Outdate(), module.RestorePins(p.call.Dir, lock))
	}
}
