package expand

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"

	"furrow/hooks"
	"furrow/internal/engine"
	"furrow/internal/hclfile"
	"furrow/internal/initstamp"
	"furrow/internal/ledger"
	"furrow/internal/plugincache"
	"furrow/internal/proc"
	"furrow/internal/source"
	"furrow/internal/tfmodule"
)

// Module is a root module that furrow knows nothing about but its directory. Someone else initializes it: Terragrunt,
// before it runs the hook, or the user.
type Module struct {
	Hook hooks.PreRender // InPlace is worked out

	// Hooked says that a wrapper is about to run the engine here.
	Hooked     bool
	NoAutoInit bool
	// KeepsLockFile reports whether the unit in this folder wants the lock file copied there.
	KeepsLockFile func(ctx context.Context, unitDir string) bool
}

// Folder returns the module as something to render. Alone, a module that was never initialized stays so if it can.
func (m Module) Folder() Folder {
	m.Hook.InPlace = m.copyRoot() == ""
	folder := Folder{Hook: m.Hook, Init: m.install}
	folder.Eager = m.Hooked || initialized(folder.root())
	return folder
}

func (m Module) copyRoot() string {
	if resolved, err := filepath.EvalSymlinks(m.Hook.Dir); err != nil || source.CopyRoot(resolved) == "" {
		return "" // a link out of a working copy leads to the user's files
	}
	return source.CopyRoot(m.Hook.Dir)
}

// install runs init if the render needs more than the handwritten files do, and no init has seen to that yet.
func (m Module) install(ctx context.Context, rendered *hooks.Rendered, _ map[string]cty.Value) error {
	if m.NoAutoInit {
		return nil
	}
	hook := m.Hook
	handwritten, whole, err := loadBoth(hook.Dir, hook.Engine.OpenTofu)
	if err != nil {
		return err
	}
	init := initstamp.Init{
		Dir: hook.Dir, Engine: hook.Engine.Path, Env: hook.Env, Needs: initstamp.Read(whole, hook.Engine.OpenTofu),
		Args: engine.ParseArgs([]string{"init", "-input=false", "-no-color"}),
	}
	_, patches := rendered.Written()
	firstProbe := len(rendered.Probes) > 0 && !m.Hooked && !initialized(Folder{Hook: hook}.root())
	if !firstProbe && len(patches) == 0 && init.Needs == initstamp.Read(handwritten, hook.Engine.OpenTofu) {
		return nil
	}
	// The backend stays as it was initialized, with -backend-config arguments that furrow cannot see.
	if rendersBackend := whole.Backend() != nil && handwritten.Backend() == nil; !rendersBackend && !firstProbe {
		init.Args = init.Args.With("-backend=false")
	}
	if init.Done() {
		return nil
	}
	return m.runInit(ctx, init, rendered)
}

// loadBoth reads what the engine would in dir, without the files that furrow wrote and with them.
func loadBoth(dir string, openTofu bool) (handwritten, whole *tfmodule.Module, err error) {
	written, err := ledger.Open(dir)
	if err != nil {
		return nil, nil, err
	}
	whole, diags := tfmodule.LoadRendered(dir, openTofu)
	if diags.HasErrors() {
		return nil, nil, hclfile.Err(diags)
	}
	handwritten, diags = whole.With(written.Pristine())
	return handwritten, whole, hclfile.Err(diags)
}

func (m Module) runInit(ctx context.Context, init initstamp.Init, rendered *hooks.Rendered) error {
	m.Hook.Log.Info("Installing the modules and providers that the templates need")
	lockFile := filepath.Join(init.Dir, initstamp.LockFile)
	before, _ := os.ReadFile(lockFile) // there may be none
	// Terragrunt's other units take no lock, so nothing that they may be running is installed over.
	cache, env := init.Env["TF_PLUGIN_CACHE_DIR"], init.Env
	if cache != "" && m.Hooked && !plugincache.Holds(cache, lockFile) {
		cache, env = "", env.With(map[string]string{"TF_PLUGIN_CACHE_DIR": ""})
	}
	run := func() error {
		stderr := rendered.Explain(m.Hook.Stderr)
		err := proc.Run(ctx, proc.Command{Path: init.Engine, Args: init.Args.List(), Dir: init.Dir, Env: env, Stderr: stderr, Durable: true})
		return errors.Join(err, stderr.Close())
	}
	err := init.Forget()
	if err == nil && cache != "" && init.Needs.Providers != "" {
		err = new(plugincache.Guard).Do(ctx, plugincache.Request{Cache: cache, LockFile: lockFile, Needs: init.Needs.Providers}, run)
	} else if err == nil {
		err = run()
	}
	if err != nil {
		return fmt.Errorf("init: %w", err)
	}
	if after, err := os.ReadFile(lockFile); err == nil && !bytes.Equal(before, after) {
		if err := m.handBack(ctx, after); err != nil {
			return err
		}
	}
	return init.Record()
}

// handBack copies the lock file from a working copy to its unit. Terragrunt does so only after an init of its own, and
// before the next command it would put the unit's old lock file over the new one.
func (m Module) handBack(ctx context.Context, lock []byte) error {
	root := m.copyRoot()
	if root == "" {
		return nil
	}
	unitDir := source.Owner(root, m.Hook.Env["PWD"])
	if unitDir == "" {
		m.Hook.Log.Warn("Cannot tell which unit this working copy belongs to. Run terragrunt init to update its " + initstamp.LockFile)
		return nil
	}
	if !m.KeepsLockFile(ctx, unitDir) {
		return nil
	}
	return initstamp.KeepLockFile(unitDir, lock)
}
