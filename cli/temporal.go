package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/temporal"
	"furrow/internal/tf/engine"
)

// temporalFlags hand a run to workers.
type temporalFlags struct {
	server        temporal.Server
	artifacts     string
	workerTimeout int
}

func (f *temporalFlags) options() []option {
	return under(machinesGroup, []option{
		{name: "temporal", value: text(&f.server.Address, "HOST:PORT"),
			usage: "The Temporal server through which workers run the units"},
		{name: "task-queue", value: text(&f.server.Queue, "NAME"),
			usage: "The task queue, which tells one pool of workers from another. The default is furrow"},
		{name: "artifacts", value: text(&f.artifacts, "URL"),
			usage: "Where plans and logs go: s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or a shared folder"},
		{name: "worker-timeout", value: positive(&f.workerTimeout, "SECONDS"),
			usage: "How long a worker may be silent before it counts as lost. The default is 60"},
	}...)
}

// leastWorkerTimeout leaves room for a few heartbeats.
const leastWorkerTimeout = 5

// remote is the way to the workers, for the passes of one invocation.
type remote struct {
	connection *temporal.Connection
	store      *temporal.Store
	checkout   temporal.Checkout
	settings   temporal.Settings
	stop       context.CancelCauseFunc // for a run that somebody else stopped
}

// connectWorkers refuses what workers could not run as it was meant. The context that it returns also ends when the
// run is cancelled from elsewhere.
func (inv *invocation) connectWorkers(ctx context.Context, args engine.Args) (_ context.Context, _ *remote, err error) {
	if err := inv.checkRemoteFlags(args); err != nil {
		return nil, nil, err
	}
	r, f := &remote{}, &inv.queue
	var outputs []string
	for _, path := range []string{f.outDir, f.jsonOutDir, f.planSummary, f.reportFile, f.reportSchemaFile, inv.temporal.artifacts} {
		outputs = append(outputs, inv.path(path))
	}
	if r.checkout, err = temporal.DescribeCheckout(ctx, inv.dir, inv.env, outputs); err != nil {
		return nil, nil, err
	}
	if r.settings, err = inv.remoteSettings(r.checkout); err != nil {
		return nil, nil, err
	}
	if r.connection, err = inv.dial(ctx); err != nil {
		return nil, nil, err
	}
	if r.store, err = r.connection.Store(ctx, inv.temporal.artifacts, inv.dir); err != nil {
		return nil, nil, err
	}
	if err := r.connection.CheckWorkers(ctx, r.store); err != nil {
		return nil, nil, err
	}
	inv.explainUnsent(r.checkout)
	ctx, r.stop = context.WithCancelCause(ctx)
	return ctx, r, nil
}

func (inv *invocation) dial(ctx context.Context) (*temporal.Connection, error) {
	connection, err := temporal.Dial(ctx, inv.temporal.server, inv.env, inv.log)
	if err == nil {
		inv.onExit(connection.Close)
	}
	return connection, err
}

func (inv *invocation) checkRemoteFlags(args engine.Args) error {
	switch f := &inv.temporal; {
	case f.artifacts == "":
		return errors.New("--temporal needs --artifacts: an S3 or GCS prefix, or a folder, that this machine and all workers reach")
	case f.workerTimeout > 0 && f.workerTimeout < leastWorkerTimeout:
		return fmt.Errorf("--worker-timeout must be at least %d seconds", leastWorkerTimeout)
	case inv.run.noAutoApprove && stack.Request{Args: args}.Changes():
		return errors.New("an engine on a worker has nobody to ask: use --review in place of --no-auto-approve")
	case len(args.Values("-out")) > 0 || args.SavedPlan() != "":
		return errors.New("a plan file would be on one worker only: use --out-dir, which carries plans between machines")
	case len(args.Values("-state"))+len(args.Values("-state-out")) > 0:
		return errors.New("-state and -state-out name local state, which workers cannot share: leave them out")
	case editsDirectory(args) != "":
		return fmt.Errorf("%s changes files or settings in a unit's directory, which would stay on one worker: run it without --temporal.\n"+
			"Workers see only the commit and their own environment, such as TF_WORKSPACE", editsDirectory(args))
	}
	return nil
}

// editsDirectory returns the part of a command whose purpose is to leave something where the engine runs, or "".
func editsDirectory(args engine.Args) string {
	command := strings.TrimSpace(args.Command() + " " + args.Subcommand())
	if slices.Contains([]string{"workspace new", "workspace select", "env new", "env select", "providers lock", "providers mirror"}, command) ||
		command == "fmt" && !args.Has("-check") && !args.TurnsOff("-write") {
		return command
	}
	for _, flag := range []string{"-backend-config", "-migrate-state", "-force-copy", "-upgrade", "-from-module", "-generate-config-out"} {
		if args.Has(flag) {
			return command + " " + flag
		}
	}
	return ""
}

// explainUnsent names the files, flags and variables that would decide a local run, and that no worker gets.
func (inv *invocation) explainUnsent(local temporal.Checkout) {
	if len(local.Ignored) > 0 {
		inv.log.Warn("Workers do not have these files, which git ignores: " + abridge(local.Ignored))
	}
	for _, u := range inv.line.flags {
		if describesMachine(u.option) {
			inv.log.Warn(u.spelling + " holds on this machine only: workers have their own.")
		}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(inv.env)), func(name string) bool {
		return inv.env[name] == "" || !strings.HasPrefix(name, "TF_VAR_") && !strings.HasPrefix(name, "TF_CLI_ARGS") && name != "TF_WORKSPACE"
	})
	if len(names) > 0 {
		inv.log.Warn("Workers use their own environment, so they do not see this one's " + abridge(names) + ".")
	}
}

// checkSharedState refuses a pass in which a unit, or one that it reads, keeps its state on one machine, or would
// use another state on a worker.
func (inv *invocation) checkSharedState(ctx context.Context, p *pass) error {
	checker := temporal.Checker{Fetcher: p.services.fetcher, Overrides: inv.source.overrides(), Env: inv.env}
	workspaces := temporal.Workspaces{Env: inv.env, DownloadDir: inv.downloadDir(), WorkDir: inv.workDir}
	var local, selected []string
	for _, c := range p.Graph.Nodes() {
		read := slices.ContainsFunc(slices.Concat(p.Graph.Dependents(c), p.Graph.Dependencies(c)), func(other *discover.Component) bool {
			return p.Runs(other) && slices.Contains(other.Dependencies, c)
		})
		if c.Unit == nil || !p.Runs(c) && !read {
			continue
		}
		if checker.IsLocal(ctx, c.Unit) {
			local = append(local, c.Name)
		} else if name := workspaces.Selected(ctx, c.Unit); name != "" {
			selected = append(selected, fmt.Sprintf("%s (%s)", c.Name, name))
		}
	}
	switch {
	case len(local) > 0:
		return localStateError(abridge(local))
	case len(selected) > 0:
		return fmt.Errorf("workers would not use the workspaces that are selected here: %s\n"+
			"Set TF_WORKSPACE in the units' extra_arguments, or both here and on the workers, or select the default workspace", abridge(selected))
	}
	return context.Cause(ctx)
}

func localStateError(units string) error {
	return fmt.Errorf("workers cannot share local state, which these units have: %s\n"+
		"Move it to a backend that all workers reach, with remote_state and init -migrate-state, or run without --temporal", units)
}

// runRemotely hands a schedule to the workers, and follows it.
func (inv *invocation) runRemotely(ctx context.Context, r *remote, schedule *stack.Schedule, saving stack.Saving) (*stack.Ledger, error) {
	if len(schedule.Units()) == 0 {
		return stack.NewLedger(schedule), nil
	}
	settings := r.settings
	settings.Stacks = inv.stacksElsewhere(r.checkout, schedule)
	run, err := r.connection.Start(ctx, r.store, temporal.Order{
		Schedule: schedule, Saving: saving, Checkout: r.checkout, Settings: settings,
		Parallelism: inv.queue.parallelism, Patience: time.Duration(inv.temporal.workerTimeout) * time.Second,
	})
	if err != nil {
		return nil, err
	}
	inv.log.Info(fmt.Sprintf("Workers have the run %s, at commit %.12s. To follow it from anywhere: %s", run.ID, r.checkout.Commit, run.AttachCommand()))
	return inv.follow(ctx, run, saving, r.stop)
}

// follow shows a run to its end. If that came early it calls stop, so that the run concludes as after a Ctrl-C.
func (inv *invocation) follow(ctx context.Context, run *temporal.Run, saving stack.Saving, stop context.CancelCauseFunc) (*stack.Ledger, error) {
	result, err := run.Follow(ctx, inv.console, saving)
	if result.Stopped != nil {
		stop(result.Stopped)
	}
	return result.Ledger, err
}
