package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"furrow/config"
	"furrow/hooks"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/unit"
	"furrow/internal/unit/workdir"
)

type expandFlags struct{ stdout, check bool }

func (f expandFlags) mode() unit.ExpandMode {
	switch {
	case f.stdout:
		return unit.ExpandPrint
	case f.check:
		return unit.ExpandCheck
	}
	return unit.ExpandWrite
}

func expandCommand(inv *invocation) *command {
	var flags expandFlags
	return &command{
		name: "expand", args: "[DIR] [-var NAME=VALUE] [-var-file FILE]",
		usage: "Render the *.furrow.hcl templates of a module, a unit or many units",
		details: `In a unit's folder, inputs and dependencies are resolved first, and the files go to the unit's working directory.
As a before_hook of Terragrunt, it reads the TF_VAR_ variables and installs what the templates need.`,
		options: []option{
			{name: "stdout", env: noEnv, value: boolean(&flags.stdout), usage: "Print the result instead of writing it"},
			{name: "check", env: noEnv, value: boolean(&flags.check), usage: "Write nothing; exit 1 with a diff if the files are out of date"},
		},
		shared: inv.expandOptions, forwards: true,
		action: func(ctx context.Context, args []string) error { return inv.expand(ctx, flags, args) },
	}
}

func (inv *invocation) expandOptions() []option {
	if !inv.inHook() {
		return slices.Concat(inv.unitOptions(), only(inv.queue.options(), "all", "graph", "graph-root", "no-stack-generate"), inv.filters.options())
	}
	// A hook inherits variables that were meant for the wrapper, and that name paths from another directory.
	options := append(inv.unitOptions(), only(inv.global.options(), "working-dir")...)
	for i := range options {
		if options[i].name == "working-dir" || options[i].name == "config" {
			options[i].env = noEnv
		}
	}
	return options
}

func (inv *invocation) inHook() bool { return inv.env["TG_CTX_HOOK_NAME"] != "" }

func (inv *invocation) isRenderedByCaller(dir string) bool {
	return slices.ContainsFunc(strings.Split(inv.env[hooks.RenderedVariable], "\n"), func(rendered string) bool {
		return rendered != "" && files.Resolve(rendered) == files.Resolve(dir)
	})
}

func (inv *invocation) expand(ctx context.Context, flags expandFlags, words []string) error {
	if flags.stdout && flags.check {
		return errors.New("--stdout and --check ask for different output: give one of them")
	}
	dir, args, err := inv.expandArgs(words)
	if err != nil {
		return err
	}
	here := dir == inv.processDir
	if here && inv.isRenderedByCaller(dir) { // furrow is the wrapper, and knows more than a hook can
		if flags.stdout {
			return unit.PrintWritten(dir, inv.console.Stdout)
		}
		return nil
	}
	inv.dir = dir
	if inv.many() {
		return inv.expandAll(ctx, flags, args)
	}
	hooked := here && inv.inHook()
	r, out := inv.openFor(args), inv.console.Unit(dir)
	defer out.Close()
	if !hooked && workdir.CopyRoot(dir) == "" {
		u, err := r.Unit()
		if err == nil {
			return r.Runner.Expand(ctx, unit.Job{Unit: u, Args: args, Out: out}, flags.mode(), inv.console.Stdout)
		}
		if !errors.Is(err, fs.ErrNotExist) || inv.config.file != "" {
			return err
		}
	}
	bare := unit.BareModule{Dir: dir, Args: args, Out: out, Hooked: hooked, Loader: r.Loader}
	if hooked {
		inv.addWrapperFlags(ctx, &bare)
	}
	return r.Runner.ExpandModule(ctx, bare, flags.mode(), inv.console.Stdout)
}

// addWrapperFlags gives a hook what it has to know of Terragrunt's command line, and is not told: the unit's file, and
// the addresses, which may be those of groups.
func (inv *invocation) addWrapperFlags(ctx context.Context, bare *unit.BareModule) {
	command := bare.Args.Command()
	line := proc.Ancestor(ctx, inv.env, func(argv []string) bool { return slices.ContainsFunc(argv[1:], engine.IsCommand) })
	var given string
	for i, word := range line {
		if name, text, joined := strings.Cut(strings.TrimLeft(word, "-"), "="); word != name && (name == "config" || name == "terragrunt-config") {
			if given = text; !joined && i+1 < len(line) {
				given = line[i+1]
			}
		}
	}
	bare.ConfigFile = cmp.Or(inv.config.file, given, inv.env["TG_CONFIG"], inv.env["TERRAGRUNT_CONFIG"])
	addressing := append(engine.TargetingFlags(), "-replace")
	isCommand := func(word string) bool { return word == command || word == "apply" && command == "destroy" } // Terragrunt renames apply -destroy
	if start := slices.IndexFunc(line, isCommand); start > 0 && len(bare.Args.Flags(addressing...)) == 0 {
		bare.Args = bare.Args.With(engine.ParseArgs(line[start:]).Only(addressing...).FlagList()...)
	}
}

// expandAll renders each selected unit. What it prints for one comes after a line that names the unit.
func (inv *invocation) expandAll(ctx context.Context, flags expandFlags, args engine.Args) error {
	r := inv.openFor(args)
	return inv.eachUnit(ctx, r, func(u *config.Unit) error {
		job, name := unit.Job{Unit: u, Args: args, Out: inv.console.Unit(u.Dir), Many: true}, files.Relative(inv.dir, u.Dir)
		defer job.Out.Close()
		if r.Runner.HasNothingToRender(ctx, job) {
			return nil
		}
		var printed bytes.Buffer
		err := r.Runner.Expand(ctx, job, flags.mode(), &printed)
		if printed.Len() > 0 {
			err = errors.Join(err, inv.print(fmt.Appendf(nil, "# Unit %s\n%s", name, printed.Bytes())))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
}

// expandArgs returns the folder to render, and the engine call whose variables count.
func (inv *invocation) expandArgs(words []string) (string, engine.Args, error) {
	if !inv.inHook() {
		return inv.ownExpandArgs("plan", words)
	}
	command := cmp.Or(inv.env["TG_CTX_COMMAND"], "plan")
	// A hook may hand on the whole command line, from get_terraform_cli_args().
	switch whole := engine.ParseArgs(words); {
	case whole.Command() == command:
		return inv.dir, whole, nil
	case engine.IsCommand(whole.Command()) && (command == "init" || !files.IsDir(inv.path(whole.Command()))):
		// In auto-init the line is still that of the command which the user asked for.
		return inv.dir, whole.Only("-var", "-var-file").WithCommand(command), nil
	}
	return inv.ownExpandArgs(command, words)
}

// ownExpandArgs reads [DIR] [-var NAME=VALUE] [-var-file FILE].
func (inv *invocation) ownExpandArgs(command string, words []string) (dir string, args engine.Args, _ error) {
	given := engine.ParseArgs(append([]string{"expand"}, words...))
	folders := given.Positional()
	if other := given.Without("-var", "-var-file").WithPositional().List()[1:]; len(other) > 0 {
		name, _ := flagName(other[0])
		return "", args, fmt.Errorf("expand has no flag -%s; see %s expand --help", name, programName)
	}
	if len(folders) > 1 {
		return "", args, fmt.Errorf("expand takes one folder, but got %d", len(folders))
	}
	if dir = files.From(inv.dir, strings.Join(folders, "")); !files.IsDir(dir) {
		return "", args, fmt.Errorf("%s does not exist or is not a directory", dir)
	}
	if n := len(words); n > 0 && (words[n-1] == "-var" || words[n-1] == "-var-file") {
		return "", args, fmt.Errorf("%s needs a value", words[n-1])
	}
	args = engine.ParseArgs([]string{command})
	for _, flag := range given.Flags("-var", "-var-file") {
		if flag.Name == "-var-file" && files.Exists(inv.path(flag.Value)) { // otherwise it is found from the module, as by the engine
			flag.Value = inv.path(flag.Value)
		}
		args = args.With(flag.Name + "=" + flag.Value)
	}
	return dir, args, nil
}
