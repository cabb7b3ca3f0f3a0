package cli

import (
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
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit"
	"furrow/internal/unit/workdir"

	"furrow/internal/stack"
)

type expandFlags struct{ stdout, check bool }

func expandCommand(inv *invocation) *command {
	var flags expandFlags
	return &command{
		name: "expand", args: "[DIR] [-var NAME=VALUE] [-var-file FILE]",
		usage: "Render the *.furrow.hcl templates of a module or a unit",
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
		return inv.unitOptions()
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
	hooked := here && inv.inHook()
	if !hooked && workdir.CopyRoot(dir) == "" {
		r := inv.openFor(args)
		u, err := r.Unit()
		if err == nil {
			return inv.expandUnit(ctx, flags, r, unit.Job{Unit: u, Args: args})
		}
		if !errors.Is(err, fs.ErrNotExist) || inv.config.file != "" {
			return err
		}
	}
	folder := unit.BareModule{
		Dir: dir, Engine: inv.moduleEngine(ctx), Env: inv.env, Args: args, Log: inv.log, Stderr: inv.console.Stderr,
		Hooked: hooked, NoAutoInit: inv.run.noAutoInit, KeepsLockFile: inv.keepsLockFile,
	}.Folder()
	if hooked && !flags.stdout && !flags.check {
		return folder.BeforeEngine(ctx)
	}
	return inv.expandFolder(ctx, flags, folder)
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

func (inv *invocation) expandUnit(ctx context.Context, flags expandFlags, r *stack.Repository, job unit.Job) error {
	job.Out = inv.console.Unit(job.Unit.Dir)
	defer job.Out.Close()
	var status exitStatus // kept from the unit's errors block, which would take a diff for a failure to retry
	err := r.Runner.Prepare(ctx, job, func(session *unit.Prepared) error {
		err := inv.expandFolder(ctx, flags, unit.UnitFolder(session))
		if errors.As(err, &status) {
			return nil
		}
		return err
	})
	if err == nil && status != 0 {
		return status
	}
	return err
}

func (inv *invocation) expandFolder(ctx context.Context, flags expandFlags, folder unit.Folder) error {
	switch {
	case flags.stdout:
		return folder.Print(ctx, inv.console.Stdout)
	case flags.check:
		if upToDate, err := folder.Check(ctx, inv.console.Stdout); err != nil || upToDate {
			return err
		}
		inv.log.Error("The rendered files are out of date. Run furrow expand.")
		return exitFailed
	}
	summary, err := folder.Write(ctx)
	if err == nil {
		inv.log.Info(summary)
	}
	return err
}

// moduleEngine is the engine for a module that is no unit. Most renders need none, so a missing one is no error yet.
func (inv *invocation) moduleEngine(ctx context.Context) engine.Engine {
	name := cmp.Or(inv.env["TG_CTX_TF_PATH"], inv.enginePath())
	finder := engine.Finder{VersionFiles: inv.run.versionFiles}
	find := finder.Locate
	if templates, _ := module.TemplateNames(inv.dir); len(templates) > 0 {
		find = finder.Find // a program's name does not prove which engine it is
	}
	found, err := find(ctx, name, inv.dir, inv.env)
	if err != nil {
		inv.log.Debug("Rendering without an engine: " + err.Error())
		return engine.Engine{Path: cmp.Or(name, "tofu"), OpenTofu: name != "terraform"}
	}
	return found
}

// keepsLockFile reads copy_terraform_lock_file. It is true unless the unit can be seen to turn it off.
func (inv *invocation) keepsLockFile(ctx context.Context, unitDir string) bool {
	var terraform config.Terraform
	u, err := inv.open("init").Loader.Unit(unitDir)
	if err == nil {
		terraform, err = u.Terraform(ctx)
	}
	return err != nil || terraform.CopyLockFile
}
