package temporal

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"furrow/config"
	"furrow/internal/graph"
	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/state"
	"furrow/internal/unit"
)

// leastHeartbeatTimeout leaves room for a few heartbeats.
const leastHeartbeatTimeout = 5 * time.Second

// Options say how a command is handed to workers.
type Options struct {
	Server           Server
	Artifacts        string        // the address of the store
	HeartbeatTimeout time.Duration // after this long a silent worker counts as lost; 0 for the default
	// Argv, Flags and Purpose are as in Settings.
	Argv    []string
	Flags   []Flag
	Purpose string
}

// Client hands the units of one command to workers. It implements stack.Workers.
type Client struct {
	command    stack.Command
	options    Options
	connection *Connection
	store      *Store
	checkout   clientCheckout
	settings   Settings
}

// Connect refuses what workers could not run as it was meant, and otherwise returns a client that the caller must close.
func Connect(ctx context.Context, command stack.Command, options Options) (_ *Client, err error) {
	c, s := &Client{command: command, options: options}, command.Settings
	if err := c.checkCommand(); err != nil {
		return nil, err
	}
	outputs := []string{
		s.Run.PlanDir, s.Run.JSONDir, s.Report.PlanSummary, s.Report.Files.Report, s.Report.Files.Schema, files.From(s.Unit.StartDir, options.Artifacts),
	}
	if c.checkout, err = describeCheckout(ctx, s.Unit.StartDir, s.Env, outputs); err != nil {
		return nil, err
	}
	if c.settings, err = c.describeSettings(); err != nil {
		return nil, err
	}
	if c.connection, err = Dial(ctx, options.Server, s.Env, command.Console.Log); err != nil {
		return nil, err
	}
	if c.store, err = c.connection.Store(ctx, options.Artifacts, s.Unit.StartDir); err == nil {
		err = c.connection.probeWorkers(ctx, c.store)
	}
	if err == nil {
		err = c.connection.sweep(ctx, c.store)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.warnOfUnsent(command.Console)
	return c, nil
}

// Close ends the connection. Runs go on.
func (c *Client) Close() { c.connection.Close() }

func (c *Client) checkCommand() error {
	switch args, timeout := c.command.Args, c.options.HeartbeatTimeout; {
	case c.options.Artifacts == "":
		return errors.New("--temporal needs --artifacts: an S3 or GCS prefix, or a folder, that this machine and all workers reach")
	case timeout > 0 && timeout < leastHeartbeatTimeout:
		return fmt.Errorf("--worker-timeout must be at least %.0f seconds", leastHeartbeatTimeout.Seconds())
	case c.command.Settings.Run.NoAutoApprove && stack.NeedsApproval(args):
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

func (c *Client) describeSettings() (Settings, error) {
	local, out := c.command.Settings.Unit, c.command.Console
	s := Settings{
		Argv: c.options.Argv, Flags: c.options.Flags,
		Legacy: local.Legacy, Color: out.Color(), Interactive: out.Interactive(), Root: c.checkout.Root,
	}
	var inside bool
	if s.Dir, inside = c.checkout.Relative(local.StartDir); !inside {
		return s, fmt.Errorf("%s leads into the repository %s through a symbolic link: start from the real directory", local.StartDir, s.Root)
	}
	if s.ProcessDir, inside = c.checkout.Relative(local.ProcessDir); !inside {
		s.ProcessDir = s.Dir
	}
	s.Purpose = fmt.Sprintln(s.Legacy, s.Dir, c.options.Purpose)
	return s, nil
}

// warnOfUnsent names the files and variables that would decide a local run, and that no worker gets.
func (c *Client) warnOfUnsent(out *console.Console) {
	if len(c.checkout.Ignored) > 0 {
		out.Log.Warn("Workers do not have these files, which git ignores: " + report.Abridge(c.checkout.Ignored))
	}
	env := c.command.Settings.Env
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(env)), func(name string) bool {
		return env[name] == "" || !strings.HasPrefix(name, "TF_VAR_") && !strings.HasPrefix(name, "TF_CLI_ARGS") && name != "TF_WORKSPACE"
	})
	if len(names) > 0 {
		out.Log.Warn("Workers use their own environment, so they do not see this one's " + report.Abridge(names) + ".")
	}
}

// Check refuses a schedule in which a unit, or one that it reads, keeps its state on one machine, or would use another
// state on a worker. A worker refuses in its turn what cannot be told yet.
func (c *Client) Check(ctx context.Context, r *stack.Repository, s *stack.Schedule) error {
	used := map[*discover.Component]bool{}
	for _, u := range s.Units() {
		for _, needed := range append([]*discover.Component{u}, u.Dependencies...) {
			used[needed] = needed.Unit != nil
		}
	}
	var local, selected []string
	for _, u := range slices.DeleteFunc(s.Graph.Nodes(), func(u *discover.Component) bool { return !used[u] }) {
		switch l := r.Runner.Locate(ctx, unit.Job{Unit: u.Unit, Args: s.Args, Many: true}); {
		case l.Kind() == state.Local:
			local = append(local, u.Name)
		case l.Former != "":
			return fmt.Errorf("workers may not find the state of %s, because %s: run `furrow init` in the unit, or run without --temporal", u.Name, l.Why)
		case l.Kind() == state.Remote && l.Env["TF_WORKSPACE"] == "" && l.WorkspaceName() != state.DefaultWorkspace:
			selected = append(selected, fmt.Sprintf("%s (%s)", u.Name, l.Workspace))
		}
	}
	switch {
	case len(local) > 0:
		return fmt.Errorf("workers cannot share local state, which these units have: %s\n"+
			"Move it to a backend that all workers reach, with remote_state and init -migrate-state, or run without --temporal", report.Abridge(local))
	case len(selected) > 0:
		return fmt.Errorf("workers would not use the workspaces that are selected here: %s\n"+
			"Set TF_WORKSPACE in the units' extra_arguments, or both here and on the workers, or select the default workspace", report.Abridge(selected))
	}
	return context.Cause(ctx)
}

// Run hands a schedule to the workers, follows it, and deletes its secrets once it has ended.
func (c *Client) Run(ctx context.Context, s *stack.Schedule, saving stack.Saving) (*stack.Results, error) {
	order := submission{
		Schedule: s, Saving: saving, Checkout: c.checkout, Settings: c.settings,
		Parallelism: c.command.Settings.Run.Parallelism, HeartbeatTimeout: c.options.HeartbeatTimeout,
	}
	order.Settings.Stacks = c.stacksElsewhere(s)
	record, err := order.record()
	if err != nil {
		return nil, err
	}
	a, out := artifacts{c.store, newID(kindOf(s.Args)), formatVersion}, c.command.Console
	stop, err := c.connection.hold(ctx, a)
	if err != nil {
		return nil, err
	}
	stop = sync.OnceFunc(stop)
	defer stop()
	run, err := c.connection.start(ctx, a, order, record)
	if err != nil {
		return nil, err
	}
	out.Log.Info(fmt.Sprintf("Workers have the run %s, at commit %.12s. To follow it from anywhere: %s", run.ID, c.checkout.Commit, run.attachCommand()))
	results, err := run.follow(ctx, out, saving)
	if stop(); err == nil {
		c.connection.release(ctx, a)
	}
	return results, err
}

// stacksElsewhere lists the stacks that hold a unit which the schedule runs or reads, and that generating below the start
// directory does not reach. The client has them from an earlier command.
func (c *Client) stacksElsewhere(s *stack.Schedule) (dirs []string) {
	units := s.Units()
	read := graph.Reach(units, 0, func(u *discover.Component) []*discover.Component { return u.Dependencies })
	for _, u := range slices.Concat(units, read) {
		path, inside := c.checkout.Relative(u.Dir)
		above, _, generated := strings.Cut("./"+path, "/"+config.StackDir+"/")
		if dir := filepath.Join(c.checkout.Root, above); inside && generated && !files.Within(c.command.Settings.Unit.StartDir, dir) &&
			files.Exists(filepath.Join(dir, config.StackFile)) {
			dirs = append(dirs, above)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}
