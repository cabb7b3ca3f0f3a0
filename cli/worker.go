package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"furrow/internal/stack"
	"furrow/internal/stack/temporal"
	"furrow/internal/tf/engine"
	"furrow/internal/unit/scratch"
)

func workerCommand(inv *invocation) *command {
	var slots int
	return &command{
		name: "worker", usage: "Run the units that clients hand to a Temporal server",
		details: "  furrow worker --temporal temporal.example.com:7233 --parallelism 8",
		shared: func() []option {
			return slices.Concat(
				[]option{{name: "parallelism", value: positive(&slots, "N"), usage: "Run at most this many units at once. The default suits the machine"}},
				only(inv.temporal.options(), "temporal", "task-queue"), only(inv.run.options(), "tf-path"),
				inv.credentials.options(), inv.providers.options(),
			)
		},
		action: func(ctx context.Context, _ []string) error {
			connection, err := inv.dial(ctx)
			if err != nil {
				return err
			}
			return connection.Serve(ctx, temporal.Worker{
				Slots: cmp.Or(slots, stack.DefaultParallelism()), CacheDir: inv.cacheDir(),
				Open: func(ctx context.Context, root string, args engine.Args, settings temporal.Settings) (temporal.Site, error) {
					s := &site{worker: inv, root: root, args: args, settings: settings, flags: inv.workerFlags()}
					return s, s.open(ctx)
				},
			})
		},
	}
}

// workerFlags are those of a worker that hold for the units that it runs, unless a client says otherwise.
func (inv *invocation) workerFlags() (flags []temporal.Flag) {
	for _, u := range inv.line.uses() {
		switch o := u.option; {
		case o.group == globalGroup || o.group == machinesGroup || o.name == "parallelism":
			continue
		case o.name == "tf-path": // paths are from the worker's directory, not from a checkout's
			u.text = inv.enginePath()
		case o.name == "provider-cache-dir":
			u.text = inv.path(u.text)
		}
		flags = append(flags, u.portable())
	}
	return flags
}

// site is a worker's checkout during one run.
type site struct {
	worker   *invocation
	root     string
	args     engine.Args
	settings temporal.Settings
	flags    []temporal.Flag

	// The run's units share what holds no outputs: sources, engines, connections and credentials.
	run    *invocation
	shared *services
	vault  *scratch.Vault
}

// open adds the client's flags to the worker's, and generates stacks as the client did.
func (s *site) open(ctx context.Context) (err error) {
	for _, flag := range s.settings.Flags {
		if flag.Name != "feature" {
			flag.Text = s.settings.Move(flag.Text, s.root)
		}
		s.flags = append(s.flags, flag)
	}
	if s.run, err = s.invocation(s.worker.console.Stderr, s.worker.console.Stderr); err != nil {
		return err
	}
	s.shared, s.vault = s.run.services(s.args), s.run.newVault()
	if s.run.queue.noStackGenerate {
		return nil
	}
	if err = s.generateStacks(ctx); err != nil {
		s.Close()
	}
	return err
}

func (s *site) generateStacks(ctx context.Context) error {
	for _, dir := range s.settings.Stacks {
		if err := s.run.generator(s.shared).Stack(ctx, filepath.Join(s.root, filepath.FromSlash(dir))); err != nil {
			return err
		}
	}
	if _, err := s.run.filterSet(); err != nil { // only the client has a file of filters, so no stack is left out
		s.run.filters = filterFlags{noFiltersFile: true, noStackValidate: true}
	}
	_, err := s.run.generateStacks(ctx, s.shared)
	return err
}

// invocation is the client's, in this checkout and this machine's environment.
func (s *site) invocation(stdout, stderr io.Writer) (*invocation, error) {
	env := s.worker.env.With(map[string]string{"FURROW_CACHE_DIR": s.worker.cacheDir()})
	inv := newInvocation(s.settings.Argv, env, streams{stdout: stdout, stderr: stderr})
	if err := adopt(slices.Concat(inv.runOptions(), inv.global.options()), s.flags); err != nil {
		return nil, err
	}
	inv.queue.all, inv.legacy = true, s.settings.Legacy
	inv.filters.noStackValidate = true // the client has validated them, or was told not to
	inv.dir = filepath.Join(s.root, filepath.FromSlash(s.settings.Dir))
	inv.processDir = filepath.Join(s.root, filepath.FromSlash(s.settings.ProcessDir))

	shown, err := inv.consoleOptions()
	if err != nil {
		return nil, err
	}
	shown.NoColor, shown.ForceColor, shown.NonInteractive = !s.settings.Color, s.settings.Color, !s.settings.Interactive
	inv.openConsole(shown)
	return inv, nil
}

// Execute gives each unit an invocation of its own: all that it prints is then its log, and it reads the outputs of
// dependencies anew, which another worker may just have changed.
func (s *site) Execute(ctx context.Context, task stack.Task, saving stack.Saving, stdout, stderr io.Writer) (stack.Outcome, error) {
	inv, err := s.invocation(stdout, stderr)
	if err != nil {
		return stack.Outcome{}, err
	}
	defer inv.close()
	own := inv.wire(&services{fetcher: s.shared.fetcher, states: s.shared.states, broker: s.shared.broker}, s.args)
	own.runner.ShareTools(s.shared.runner)
	u, err := own.loader.Unit(task.Path)
	if err != nil {
		return stack.Outcome{}, fmt.Errorf("the commit does not have this unit, which git may ignore: %w", err)
	}
	// The client has looked too, but in its own environment.
	checker := temporal.Checker{Fetcher: own.fetcher, Overrides: inv.source.overrides(), Env: inv.env, Outputs: own.runner}
	if checker.IsLocal(ctx, u) {
		return stack.Outcome{}, localStateError(task.Name)
	}
	return inv.localExecutor(own, saving, s.vault).Execute(ctx, task)
}

func (s *site) Close() { _ = s.run.close() }
