// Package workdir writes the directory in which the engine runs: generated and rendered files, inputs, and what init needs.
package workdir

import (
	"context"
	"fmt"
	"log/slog"

	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
)

// Init is one way of initializing a directory.
type Init struct {
	// Call has the arguments and the environment that decide what init does.
	Call  engine.Invocation
	Needs Needs
	// NoBackend is for an init that leaves the backend out, and for a command that does not open it.
	NoBackend bool
	Log       *slog.Logger // may be nil
	// Implied names the providers that the blocks of templates use, whether or not those are rendered yet.
	Implied []string

	held []module.Pin // see HoldPins
}

func (i Init) root() module.Root {
	return module.Root{Dir: i.Call.Dir, Env: i.Call.Env, OpenTofu: i.Call.Engine.OpenTofu}
}

// Downloads reports whether the init may fetch providers, so that a provider cache matters to it.
func (i Init) Downloads() bool { return i.Needs.downloads != "" || len(i.held) > 0 }

// Run calls start when the provider cache, if call uses one, is safe to use, and records its success. call is what start
// runs: Call, perhaps with further flags and variables.
func (i Init) Run(ctx context.Context, providers *PluginCache, call engine.Invocation, start func() error) error {
	if err := i.Forget(); err != nil {
		return err
	}
	if call.Args.Has("-upgrade") {
		i.held = i.upgradable()
	}
	pinned := func() error { return i.holdingPins(start) }
	var err error
	if cache := PluginCacheDir(call.Env, call.Engine.OpenTofu); cache != "" && i.Downloads() {
		err = providers.Do(ctx, CacheRequest{
			Cache: i.root().Path(cache), Dir: call.Dir, Log: i.Log, Upgrade: call.Args.Has("-upgrade"),
			Needs: fmt.Sprintf("%q %v %q %q %q %v", call.Engine.Path, call.Engine.Version, call.Env["TF_CLI_CONFIG_FILE"],
				call.Args.Only("-upgrade", "-lockfile", "-plugin-dir", "-get").List(), i.Needs.downloads, i.held),
		}, pinned)
	} else {
		err = pinned()
	}
	if err != nil {
		return fmt.Errorf("init: %w", err)
	}
	return i.record()
}
