package unit

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"

	"furrow/hooks"
	"furrow/internal/lang/syntax"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// BareModule is a root module that furrow knows nothing about but its directory. Someone else initializes it: Terragrunt,
// before it runs the hook, or the user.
type BareModule struct {
	Dir string
	// Engine, Env and Args describe the engine call whose variables count.
	Engine engine.Engine
	Env    proc.Env
	Args   engine.Args

	Log    *slog.Logger
	Stderr io.Writer // of init and of preprocess programs

	// Hooked says that a wrapper is about to run the engine here.
	Hooked     bool
	NoAutoInit bool
	// KeepsLockFile reports whether the unit in this folder wants the lock file copied there.
	KeepsLockFile func(ctx context.Context, unitDir string) bool
}

// Folder returns the module as something to render. Alone, a module that was never initialized stays so if it can.
func (m BareModule) Folder() Folder {
	return Folder{
		hook: hooks.PreRender{
			Dir: m.Dir, InPlace: m.copyRoot() == "", OpenTofu: m.Engine.OpenTofu, Env: m.Env, Args: m.Args.List(),
			Log: m.Log, Stderr: m.Stderr,
		},
		engine: m.Engine.Path, args: m.Args, init: m.install, eager: m.Hooked || initialized(m.root()),
	}
}

func (m BareModule) root() module.Root {
	return module.Root{Dir: m.Dir, Env: m.Env, OpenTofu: m.Engine.OpenTofu}
}

func initialized(root module.Root) bool { return files.Exists(workdir.DataPath(root, ".")) }

// copyRoot is the top of the working copy that the module lies in, or "".
func (m BareModule) copyRoot() string {
	if resolved, err := filepath.EvalSymlinks(m.Dir); err != nil || workdir.CopyRoot(resolved) == "" {
		return "" // a link out of a working copy leads to the user's files
	}
	return workdir.CopyRoot(m.Dir)
}

// install runs init if the render needs more than the handwritten files do, and no init has seen to that yet.
func (m BareModule) install(ctx context.Context, rendered *hooks.Rendered, _ map[string]cty.Value) error {
	if m.NoAutoInit {
		return nil
	}
	handwritten, whole, err := loadBoth(m.Dir, m.Engine.OpenTofu)
	if err != nil {
		return err
	}
	init := workdir.Init{
		Root: m.root(), Engine: m.Engine, Args: engine.ParseArgs([]string{"init", "-input=false", "-no-color"}),
		Needs: workdir.ReadNeeds(whole),
	}
	firstProbe := len(rendered.Probes) > 0 && !m.Hooked && !initialized(init.Root)
	if !firstProbe && len(rendered.Patches) == 0 && init.Needs.Equal(workdir.ReadNeeds(handwritten)) {
		return nil
	}
	// The backend stays as it was initialized, with -backend-config arguments that furrow cannot see.
	if rendersBackend := whole.Backend() != nil && handwritten.Backend() == nil; !rendersBackend && !firstProbe {
		init.Args = init.Args.With("-backend=false")
	}
	if init.Done() {
		return nil
	}
	if rendered.Kept || len(rendered.Deferred) > 0 {
		init.HoldPins(m.Args)
	}
	return m.runInit(ctx, init, rendered)
}

// loadBoth reads what the engine would in dir, without the files that furrow wrote and with them.
func loadBoth(dir string, openTofu bool) (handwritten, whole *module.Module, err error) {
	written, err := workdir.OpenLedger(dir)
	if err != nil {
		return nil, nil, err
	}
	whole, diags := module.LoadRendered(dir, openTofu)
	if diags.HasErrors() {
		return nil, nil, syntax.Err(diags)
	}
	handwritten, diags = whole.With(written.Pristine())
	return handwritten, whole, syntax.Err(diags)
}

func (m BareModule) runInit(ctx context.Context, init workdir.Init, rendered *hooks.Rendered) error {
	m.Log.Info("Installing the modules and providers that the templates need")
	// Terragrunt's other units take no lock, so nothing that they may be running is installed over.
	env := m.Env
	if cache := env[workdir.PluginCacheVariable]; cache != "" && m.Hooked && !workdir.CacheHolds(init.Root.Path(cache), m.Dir) {
		env = env.With(map[string]string{workdir.PluginCacheVariable: ""})
	}
	lockFile := filepath.Join(m.Dir, module.LockFile)
	before, _ := os.ReadFile(lockFile) // there may be none
	err := init.Run(ctx, &workdir.PluginCache{}, workdir.InitCall{Args: init.Args, Env: env, Start: func() error {
		stderr := render.Explain(m.Stderr, rendered.Files)
		err := proc.Run(ctx, proc.Command{Path: m.Engine.Path, Args: init.Args.List(), Dir: m.Dir, Env: env, Stderr: stderr, Durable: true})
		return errors.Join(err, stderr.Close())
	}})
	if err != nil {
		return workdir.ExplainDamage(init.Root, err)
	}
	if after, err := os.ReadFile(lockFile); err == nil && !bytes.Equal(before, after) {
		return m.handBack(ctx, after)
	}
	return nil
}

// handBack copies the lock file from a working copy to its unit. Terragrunt does so only after an init of its own, and
// before the next command it would put the unit's old lock file over the new one.
func (m BareModule) handBack(ctx context.Context, lock []byte) error {
	root := m.copyRoot()
	if root == "" {
		return nil
	}
	unitDir := workdir.Owner(root, m.Env["PWD"])
	if unitDir == "" {
		m.Log.Warn("Cannot tell which unit this working copy belongs to. Run terragrunt init to update its " + module.LockFile)
		return nil
	}
	if !m.KeepsLockFile(ctx, unitDir) {
		return nil
	}
	return module.KeepLockFile(unitDir, lock)
}
