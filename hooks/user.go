package hooks

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/hashicorp/go-multierror"

	"furrow/config"
	"furrow/internal/console"
	"furrow/internal/proc"
)

// ErrNoResult is returned to User.Around by an action that succeeded, but left nothing on which after hooks could work.
var ErrNoResult = errors.New("the command left no result")

// User runs the hooks that a unit's terraform block declares for one command.
type User struct {
	Unit    *config.Config
	Command string
	Engine  string
	// Dir is where hooks run by default; a relative working_dir starts at ProcessDir.
	Dir, ProcessDir string
	Env             proc.Env
	Out             *console.Unit
}

// Any reports whether the command has a hook of any kind.
func (u User) Any() bool {
	return len(u.matching(slices.Concat(u.Unit.Terraform.BeforeHooks, u.Unit.Terraform.AfterHooks, u.Unit.Terraform.ErrorHooks))) > 0
}

// AnyBefore reports whether the command has a before_hook.
func (u User) AnyBefore() bool { return len(u.matching(u.Unit.Terraform.BeforeHooks)) > 0 }

// Around runs the before hooks, the action, the after hooks and the error hooks. After a failure only hooks with
// run_on_error still run. Error hooks answer a failure of a before hook or the action, not of an after hook.
func (u User) Around(ctx context.Context, action func() error) error {
	err := u.runAll(ctx, "before_hook", u.Unit.Terraform.BeforeHooks, false)
	if err == nil {
		err = action()
	}
	if errors.Is(err, ErrNoResult) {
		if len(u.matching(u.Unit.Terraform.AfterHooks)) > 0 {
			u.Out.Log.Info("Not running the after hooks, because " + u.Command + " left no result for them")
		}
		return nil
	}
	afterErr := u.runAll(ctx, "after_hook", u.Unit.Terraform.AfterHooks, err != nil)
	if err == nil {
		return afterErr
	}
	return join(err, afterErr, u.runErrorHooks(ctx, err))
}

// After runs the after hooks alone.
func (u User) After(ctx context.Context) error {
	return u.runAll(ctx, "after_hook", u.Unit.Terraform.AfterHooks, false)
}

func (u User) matching(all []config.Hook) []config.Hook {
	return slices.DeleteFunc(slices.Clone(all), func(hook config.Hook) bool {
		return !hook.If || !slices.Contains(hook.Commands, u.Command)
	})
}

func (u User) runAll(ctx context.Context, kind string, all []config.Hook, failed bool) error {
	var err error
	for _, hook := range u.matching(all) {
		if failed = failed || err != nil; !failed || hook.RunOnError && ctx.Err() == nil {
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
	for _, hook := range u.matching(u.Unit.Terraform.ErrorHooks) {
		if ctx.Err() == nil && slices.ContainsFunc(hook.OnErrors, matches) {
			err = join(err, u.run(ctx, "error_hook", hook))
		}
	}
	return err
}

func (u User) run(ctx context.Context, kind string, hook config.Hook) error {
	u.Out.Log.Info("Executing hook: " + hook.Name)
	command := proc.Command{
		Env: u.Env.With(map[string]string{
			"TG_CTX_TF_PATH": u.Engine, "TG_CTX_COMMAND": u.Command, "TG_CTX_HOOK_NAME": hook.Name,
		}),
		Stdin: u.Out.Stdin, Stdout: u.Out.Stdout, Stderr: u.Out.Stderr,
		Durable: true, // a hook may run the engine
	}
	if hook.SuppressStdout {
		command.Stdout = nil
	}
	if command.Dir = hook.WorkingDir; command.Dir == "" {
		command.Dir = u.Dir
	} else if !filepath.IsAbs(command.Dir) {
		command.Dir = filepath.Join(u.ProcessDir, command.Dir)
	}
	lines := [][]string{hook.Execute}
	var err error
	if hook.Execute[0] == "tflint" {
		lines, err = tflintCommands(hook, u.Unit, command.Dir, command.Env)
		command.Dir = u.Unit.Dir
	}
	for i := 0; i < len(lines) && err == nil; i++ {
		command.Path, command.Args = lines[i][0], lines[i][1:]
		err = proc.Run(ctx, command)
	}
	if err != nil {
		return fmt.Errorf("%s %q: %w", kind, hook.Name, err)
	}
	return nil
}

// join keeps a single failure as it is, and lists several in the order in which they happened.
func join(errs ...error) error {
	all := multierror.Append(nil, errs...)
	if all.Len() == 1 {
		return all.Errors[0]
	}
	return all.ErrorOrNil()
}
