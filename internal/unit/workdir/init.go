// Package workdir writes the directory in which the engine runs: generated and rendered files, inputs, and what init needs.
package workdir

import (
	"context"
	"fmt"
	"log/slog"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
)

// Init is one way of initializing a directory.
type Init struct {
	Root   module.Root
	Engine engine.Engine
	Args   engine.Args
	Needs  Needs
	// NoBackend is for an init that leaves the backend out, and for a command that does not open it.
	NoBackend bool

	held []module.Pin // see HoldPins
}

// InitCall is the engine call that carries out an Init. It may have further flags and variables.
type InitCall struct {
	Args  engine.Args
	Env   proc.Env
	Start func() error
}

// Downloads reports whether the init may fetch providers, so that a provider cache matters to it.
func (i Init) Downloads() bool { return i.Needs.downloads != "" || len(i.held) > 0 }

// Run starts the call when the provider cache, if it uses one, is safe to use, and records its success.
func (i Init) Run(ctx context.Context, guard *PluginCache, call InitCall) error {
	if err := i.Forget(); err != nil {
		return err
	}
	all, _ := call.Args.WithStanding(call.Env) // the engine reports what does not parse
	if all.Has("-upgrade") {
		i.held = nil // it would move a pin past constraints that it cannot see
	}
	start := func() error { return i.holdingPins(call.Start) }
	var err error
	if cache := call.Env[PluginCacheVariable]; cache != "" && i.Downloads() {
		err = guard.Do(ctx, CacheRequest{
			Cache: i.Root.Path(cache), Dir: i.Root.Dir, Upgrade: all.Has("-upgrade"),
			Needs: fmt.Sprintf("%q %v %q %q %q %v", i.Engine.Path, i.Engine.Version, call.Env["TF_CLI_CONFIG_FILE"],
				all.Only("-upgrade", "-lockfile", "-plugin-dir", "-get").List(), i.Needs.downloads, i.held),
		}, start)
	} else {
		err = start()
	}
	if err != nil {
		return fmt.Errorf("init: %w", err)
	}
	return i.record()
}

// WithSecondRender calls init, and repeats it if it downloaded a module and then refused the guard in that module's
// call. In between it calls renderAgain, which can see the download, and reports whether that changed anything.
func WithSecondRender(log *slog.Logger, init func() error, renderAgain func() bool) error {
	err := init()
	if !module.RefusedDependsOn(err) || !renderAgain() {
		return err
	}
	log.Info("That module configures providers itself. Running init again, without the guard in its depends_on.")
	return init()
}
