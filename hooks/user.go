package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"slices"

	"github.com/hashicorp/go-multierror"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

// User runs the hooks that a unit's terraform block declares for one command. Call Before, then the command unless
// that failed, and then After with the failure of either.
type User struct {
	Config  *config.Config
	Command string // as in a hook's commands, such as "plan" or "init-from-module"
	Engine  string // the engine's program, which hooks find in TG_CTX_TF_PATH
	// Dir is where hooks run by default; a relative working_dir starts at ProcessDir.
	Dir, ProcessDir string
	Env             map[string]string // the whole environment
	// Source is the unit's source for TG_CTX_SOURCE. It is empty unless the experiment hook-context-env is on.
	Source string
	// Extra has the arguments that extra_arguments give each command. A tflint hook gets the variables among them.
	Extra map[string]engine.Args

	Log            *slog.Logger // nil discards
	Stdin          io.Reader    // nil is empty
	Stdout, Stderr io.Writer    // nil discards
}

// Before runs the before hooks in order. After a failure only those with run_on_error still run.
func (u User) Before(ctx context.Context) error {
	return u.runAll(ctx, "before_hook", u.Config.Terraform.BeforeHooks, false)
}

// After runs the after hooks in the same way, and then the error hooks that match failure, which is nil if all went
// well. Error hooks do not answer an after hook. The result includes failure.
func (u User) After(ctx context.Context, failure error) error {
	err := u.runAll(ctx, "after_hook", u.Config.Terraform.AfterHooks, failure != nil)
	if failure == nil {
		return err
	}
	return join(failure, err, u.runErrorHooks(ctx, failure))
}

func (u User) matching(all []config.Hook) []config.Hook {
	return slices.DeleteFunc(slices.Clone(all), func(hook config.Hook) bool { return !hook.Applies(u.Command) })
}

func (u User) runAll(ctx context.Context, kind string, all []config.Hook, failed bool) error {
	var err error
	for _, hook := range u.matching(all) {
		if !failed && err == nil || hook.RunOnError && ctx.Err() == nil {
			err = join(err, u.run(ctx, kind, hook))
		}
	}
	return err
}

func (u User) runErrorHooks(ctx context.Context, cause error) error {
	text := cause.Error()
	if exit, ok := errors.AsType[*proc.ExitError](cause); ok {
		text += "\n" + exit.Stderr + "\n" + exit.Stdout
	}
	matches := func(pattern string) bool {
		matched, _ := regexp.MatchString(pattern, text) // a pattern that does not compile matches nothing
		return matched
	}
	var err error
	for _, hook := range u.matching(u.Config.Terraform.ErrorHooks) {
		if ctx.Err() == nil && slices.ContainsFunc(hook.OnErrors, matches) {
			err = join(err, u.run(ctx, "error_hook", hook))
		}
	}
	return err
}

func (u User) run(ctx context.Context, kind string, hook config.Hook) error {
	orDiscard(u.Log).Info("Executing hook: " + hook.Name)
	command := u.command(hook)
	if u.Source != "" {
		command.Env = command.Env.With(proc.Env{"TG_CTX_HOOK_TYPE": kind, "TG_CTX_SOURCE": u.Source, "TG_CTX_TERRAGRUNT_DIR": u.Config.Dir})
	}
	var err error
	if command.Path == "tflint" {
		err = u.runTflint(ctx, command, hook)
	} else {
		err = proc.Run(ctx, command)
	}
	if err != nil {
		return fmt.Errorf("%s %q: %w", kind, hook.Name, err)
	}
	return nil
}

func (u User) command(hook config.Hook) proc.Command {
	command := proc.Command{
		Path: hook.Execute[0], Args: hook.Execute[1:], Dir: u.Dir,
		Env: proc.Env(u.Env).With(map[string]string{
			"TG_CTX_TF_PATH": u.Engine, "TG_CTX_COMMAND": u.Command, "TG_CTX_HOOK_NAME": hook.Name,
			RenderedVariable: u.Dir + "\n" + u.Config.Dir,
		}),
		Stdin: u.Stdin, Stdout: u.Stdout, Stderr: u.Stderr,
		Durable: true, // a hook may run the engine
	}
	if hook.SuppressStdout {
		command.Stdout = nil
	}
	if hook.WorkingDir != "" {
		command.Dir = files.From(u.ProcessDir, hook.WorkingDir)
	}
	return command
}

// join keeps a single failure as it is, and lists several in the order in which they happened.
func join(errs ...error) error {
	all := multierror.Append(nil, errs...)
	if all.Len() == 1 {
		return all.Errors[0]
	}
	return all.ErrorOrNil()
}
