package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"furrow/internal/stack"
	"furrow/internal/stack/temporal"
	"furrow/internal/sys/console"
)

// temporalFlags hand a run to workers.
type temporalFlags struct {
	server        temporal.Server
	artifacts     string
	workerTimeout int
}

func (f *temporalFlags) options() []option {
	return missedIfIdle(under(machinesGroup, []option{
		{name: "temporal", value: text(&f.server.Address, "HOST:PORT"),
			usage: "The Temporal server through which workers run the units"},
		{name: "task-queue", value: text(&f.server.Queue, "NAME"),
			usage: "The task queue, which tells one pool of workers from another. The default is furrow"},
		{name: "artifacts", value: text(&f.artifacts, "URL"),
			usage: "Where plans and logs go: s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or a shared folder"},
		{name: "worker-timeout", value: positive(&f.workerTimeout, "SECONDS"),
			usage: "How long a worker may be silent before it counts as lost. The default is 60"},
	}...), "worker-timeout")
}

// describesMachine reports whether an option is a credential or a place of the machine that it is given on.
func describesMachine(o *option) bool {
	return slices.Contains([]string{
		"profile-cpu", "profile-mem", "profile-goroutine", "profile-dir",
		"download-dir", "iam-assume-role-web-identity-token", "provider-cache-dir", "no-auto-provider-cache-dir", "provider-cache",
	}, o.name)
}

// temporalOptions describe the command line to workers, and name the flags that they do not get.
func (inv *invocation) temporalOptions() temporal.Options {
	options := temporal.Options{
		Server: inv.temporal.server, Artifacts: inv.temporal.artifacts, HeartbeatTimeout: time.Duration(inv.temporal.workerTimeout) * time.Second,
		Purpose: fmt.Sprint(inv.compat().Preferred(), inv.global.activeExperiments()),
	}
	for _, word := range inv.argv {
		if token := inv.credentials.webIdentityToken; token != "" {
			word = strings.ReplaceAll(word, token, console.Redacted)
		}
		options.Argv = append(options.Argv, word)
	}
	for _, u := range inv.line.uses() {
		switch o := u.option; {
		case describesMachine(o) && u.isFlag():
			inv.log.Warn(u.spelling + " holds on this machine only: workers have their own.")
		case describesMachine(o), o.inert != "", o.group == machinesGroup, o.name == "working-dir", o.name == "no-stack-validate":
		default:
			if options.Flags = append(options.Flags, u.portable()); o.group != globalGroup && o.group != manyGroup {
				options.Purpose += fmt.Sprintf(" %s=%q", o.name, u.text)
			}
		}
	}
	return options
}

func (u use) portable() temporal.Flag {
	return temporal.Flag{Name: u.option.name, Spelling: u.spelling, Text: u.text}
}

// adopt sets options as another invocation's flags and variables did. Of two values for one option the later counts.
func adopt(options []option, flags []temporal.Flag) error {
	for _, flag := range flags {
		i := slices.IndexFunc(options, func(o option) bool { return o.name == flag.Name })
		if i < 0 {
			return fmt.Errorf("the furrow of this machine, %s, has no flag --%s: use one release on the client and on all workers", ownVersion(), flag.Name)
		}
		if err := (use{&options[i], flag.Spelling, flag.Text}).apply(); err != nil {
			return err
		}
	}
	return nil
}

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
			connection, err := temporal.Dial(ctx, inv.temporal.server, inv.env, inv.log)
			if err != nil {
				return err
			}
			defer connection.Close()
			return connection.Serve(ctx, temporal.Worker{
				Slots: cmp.Or(slots, stack.DefaultParallelism(nil)), CacheDir: inv.cacheDir(), Log: inv.console.Stderr, Decode: inv.decodeClient,
			})
		},
	}
}

// decodeClient reads a client's flags on a worker. The worker's own flags hold where the client gives none.
func (inv *invocation) decodeClient(client temporal.Settings) (stack.Settings, console.Options, error) {
	var own []temporal.Flag
	for _, u := range inv.line.uses() {
		switch o := u.option; {
		case o.group == globalGroup || o.group == machinesGroup || o.name == "parallelism":
			continue
		case o.name == "tf-path": // paths are from the worker's directory, not from a checkout's
			u.text = inv.enginePath()
		case o.name == "provider-cache-dir":
			u.text = inv.path(u.text)
		}
		own = append(own, u.portable())
	}
	run := newInvocation(client.Argv, inv.env.With(map[string]string{"FURROW_CACHE_DIR": inv.cacheDir()}), streams{stdout: io.Discard, stderr: io.Discard})
	if err := adopt(slices.Concat(run.runOptions(), run.global.options()), slices.Concat(own, client.Flags)); err != nil {
		return stack.Settings{}, console.Options{}, err
	}
	run.queue.all, run.legacy, run.dir, run.processDir = true, client.Legacy, client.Dir, client.ProcessDir
	shown, err := run.consoleOptions()
	return run.settings(), shown, err
}

func attachCommand(inv *invocation) *command {
	return &command{
		name: "attach", args: "RUN", usage: "Follow a run that workers have, or show one that has ended",
		details: "  furrow attach --temporal temporal.example.com:7233 20260114-093012-apply-k3v7qx2m\n\n" +
			"It ends with the run's exit code. Ctrl-C cancels the run.",
		shared: func() []option {
			return slices.Concat(
				only(inv.temporal.options(), "temporal", "artifacts"),
				only(inv.queue.options(), "out-dir", "json-out-dir", "plan-summary", "report-file", "report-format",
					"report-schema-file", "summary-disable", "summary-per-unit"),
			)
		},
		action: inv.attach,
	}
}

func (inv *invocation) attach(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one run, as the client printed it: %s attach --temporal HOST:PORT RUN", programName)
	}
	own := inv.settings()
	if err := own.Report.Check(); err != nil {
		return err
	}
	connection, err := temporal.Dial(ctx, inv.temporal.server, inv.env, inv.log)
	if err != nil {
		return err
	}
	defer connection.Close()
	var store *temporal.Store
	if inv.temporal.artifacts != "" {
		if store, err = connection.Store(ctx, inv.temporal.artifacts, inv.dir); err != nil {
			return err
		}
	}
	run, err := connection.Attach(ctx, args[0], store)
	if err != nil {
		return err
	}
	inv.argv = run.Settings.Argv
	if err := adopt(inv.runOptions(), run.Settings.ConcludingFlags()); err != nil {
		return err
	}
	results, err := run.Resume(ctx, inv.console, stack.Saving{Plans: own.Run.PlanDir, JSON: own.Run.JSONDir})
	if err != nil {
		return err
	}
	return inv.exit(stack.Command{Settings: inv.settings(), Console: inv.console}.Conclude(ctx, results))
}
