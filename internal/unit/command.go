package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"furrow/config"
	"furrow/hooks"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

// Run runs a command that neither plans nor applies.
func (p *Prepared) Run(ctx context.Context) (result Result, _ error) {
	if skip, err := p.admit(false); skip || err != nil {
		return Result{Skipped: skip}, err
	}
	if err := p.checkInputsKnown(); err != nil && !p.call.Args.Is(engine.NeedsNoValues) {
		return result, err
	}
	if p.call.Args.Command() == "init" {
		return result, p.withSecondRender(ctx, nil, p.explicitInit)
	}
	err := p.withHooks(ctx, func() error {
		args, deferred, err := p.argsForDeferred(ctx)
		if result.Deferred = deferred; err != nil || args.Command() == "" {
			return err
		}
		calls, err := p.withItemOperands(ctx, args)
		if args.Is(engine.Pipes) && len(calls) == 1 {
			p.letOthersIn()
		}
		for i := 0; i < len(calls) && err == nil; i++ {
			err = p.runOther(ctx, calls[i])
		}
		return err
	})
	return result, err
}

// runOther makes one call of a command that neither plans nor applies, and sees to what follows from it.
func (p *Prepared) runOther(ctx context.Context, args engine.Args) error {
	if args.Command() == "test" && !args.Has("-help") {
		return p.test(ctx, args)
	}
	err := p.runShown(ctx, p.call.With(args), nil)
	switch {
	case args.Command() == "providers" && args.Subcommand() == "lock":
		return errors.Join(err, p.copyLockFile())
	case err == nil && args.Command() == "import":
		return p.anchorImport(ctx, args)
	}
	return err
}

// admit holds a job to the unit's exclude block and prevent_destroy. destroys says that the job destroys even if its
// arguments do not.
func (p *Prepared) admit(destroys bool) (skip bool, _ error) {
	command := p.job.Args.Command()
	if p.call.Args.Is(engine.Evaluates) && p.bare == nil {
		if err := p.runner.checkNotMoving(cmp.Or(p.job.Home, p.config.Dir)); err != nil {
			return false, err
		}
	}
	if err := p.checkModule(); err != nil {
		return false, err
	}
	exclude := p.config.Exclude
	if p.call.Args.Is(engine.Applies) && (destroys || p.call.Args.Destroys()) && exclude.Applies("destroy") {
		command = "destroy"
	}
	if exclude.Applies(command) && exclude.NoRun {
		p.log().Info("Not running " + command + ", because the unit's exclude block sets no_run")
		return true, nil
	}
	return false, p.checkProtection(destroys)
}

func (p *Prepared) checkProtection(destroys bool) error {
	if p.config.PreventDestroy && (destroys || p.call.Args.Destroys()) {
		return forbidden{fmt.Errorf("%s: the unit sets prevent_destroy: remove that to destroy it", p.config.Path)}
	}
	return nil
}

func (p *Prepared) checkInputsKnown() error {
	if unknown := p.inputs.Unknown; len(unknown) > 0 {
		return fmt.Errorf("%s: these inputs are not known yet: %s", p.config.Path, strings.Join(slices.Sorted(maps.Keys(unknown)), ", "))
	}
	return nil
}

// withHooks renders and initializes the directory, and calls work between the hooks of the job's command. The hooks run
// once, however many engine calls work makes.
func (p *Prepared) withHooks(ctx context.Context, work func() error) error {
	command := p.job.Args.Command()
	// A hook may write what a template needs, and may need an initialized directory to do so.
	hooksMayWrite := anyApplies(p.config.Terraform.BeforeHooks, command) || p.hasHooks("init")
	if err := p.render(ctx, nil); err != nil && !hooksMayWrite {
		return err
	}
	if err := p.withSecondRender(ctx, nil, p.ready); err != nil {
		return err
	}
	if !hooksMayWrite || p.lastRender().NeedsState { // a hook that runs the engine can do without an unneeded state
		if err := p.finishRender(ctx, nil, p.ready); err != nil && !hooksMayWrite {
			return err
		}
	}
	user, err := p.commandHooks(ctx, command)
	if err != nil {
		return err
	}
	return around(ctx, user, func() error {
		if hooksMayWrite {
			p.tree = nil
			p.stored.forget()
			if err := p.setInputs(ctx); err != nil {
				return err
			}
			if err := p.renderReady(ctx, nil); err != nil {
				return err
			}
		}
		if p.runner.settings.OnWorker {
			if err := p.runner.checkReach(p.locate(p.call)); err != nil {
				return err
			}
		}
		return p.retireRecords(ctx, work)
	})
}

// commandHooks are the hooks of a command, with the inputs and the provider cache in their environment.
func (p *Prepared) commandHooks(ctx context.Context, command string) (_ hooks.User, err error) {
	env := p.env.With(p.inputs.Env).With(extraEnv(p.config.Terraform, command))
	if p.hasHooks(command) {
		env, err = p.withProviderCache(ctx, env)
	}
	return p.hooks(command, env), err
}

// hooks are the unit's hooks for a command, to be run in its working directory.
func (p *Prepared) hooks(command string, env proc.Env) hooks.User {
	out, source, extra := p.job.Out, "", map[string]engine.Args{}
	if settings := &p.runner.settings; settings.HookContext {
		source, _ = settings.Source.Overrides.Apply(p.config.Terraform.Source, p.job.Many) // fetching it reports any mistake
		source = cmp.Or(source, ".")
	}
	if p.hasHooks(command) {
		for _, block := range p.config.Terraform.ExtraArguments {
			for _, name := range block.Commands {
				extra[name] = p.runner.extraArgs(p.call.Dir, p.config.Terraform, name)
			}
		}
	}
	if p.job.scratch != nil && maySelectWorkspace(p.job.Unit, p.config.Terraform, command) { // the engine selects none under this variable
		env = env.With(map[string]string{"TF_WORKSPACE": ""})
	}
	return hooks.User{
		Config: p.config, Command: command, Engine: p.call.Engine.Path, Dir: p.call.Dir, ProcessDir: p.runner.settings.ProcessDir,
		Env: env, Source: source, Extra: extra, Log: out.Log, Stdin: out.Stdin, Stdout: out.Stdout, Stderr: out.Stderr,
	}
}

// around runs an action between its hooks, unless a before hook fails.
func around(ctx context.Context, user hooks.User, action func() error) error {
	err := user.Before(ctx)
	if err == nil {
		err = action()
	}
	if errors.Is(err, errUnplanned) {
		return err
	}
	return user.After(ctx, err)
}

// hasHooks reports whether a command has a hook of any kind.
func (p *Prepared) hasHooks(command string) bool { return hasHooks(p.config.Terraform, command) }

func hasHooks(tf config.Terraform, command string) bool {
	return anyApplies(slices.Concat(tf.BeforeHooks, tf.AfterHooks, tf.ErrorHooks), command)
}

func anyApplies(declared []config.Hook, command string) bool {
	return slices.ContainsFunc(declared, func(hook config.Hook) bool { return hook.Applies(command) })
}

// Exec runs a program with the unit's inputs: in the unit's directory, or in its initialized working directory.
func (r *Runner) Exec(ctx context.Context, job Job, argv []string, inWorkDir bool) error {
	job.Args = engine.ParseArgs([]string{"exec"})
	return r.inspect(ctx, job, func(p *Prepared) error {
		command := proc.Command{
			Path: argv[0], Args: argv[1:], Dir: p.home(), Stdin: job.Out.Stdin, Stdout: job.Out.Stdout, Stderr: job.Out.Stderr, Durable: true,
		}
		if inWorkDir {
			command.Dir = p.call.Dir
			if err := p.renderReady(ctx, nil); err != nil {
				return err
			}
		}
		return around(ctx, p.hooks("exec", p.call.Env), func() error {
			if !inWorkDir { // it may be a shell or a tunnel, and stay for hours
				p.letOthersIn()
			}
			command.Env = p.call.Env
			return proc.Run(ctx, command)
		})
	})
}
