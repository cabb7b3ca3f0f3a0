package unit

import (
	"context"
	"slices"

	"furrow/config"
	"furrow/hooks"
)

// hooks are the unit's hooks for a command, to be run in the session's directory and environment as they are now.
func (s *Prepared) hooks(command string) hooks.User {
	return hooks.User{
		Config: s.Config, Command: command, Engine: s.Engine.Path, Dir: s.Dir, ProcessDir: s.runner.settings.ProcessDir, Env: s.Env,
		Log: s.Out.Log, Stdin: s.Out.Stdin, Stdout: s.Out.Stdout, Stderr: s.Out.Stderr,
	}
}

// around runs an action between its hooks, unless a before hook fails.
func around(ctx context.Context, user hooks.User, action func() error) error {
	err := user.Before(ctx)
	if err == nil {
		err = action()
	}
	return user.After(ctx, err)
}

// hasHooks reports whether a command has a hook of any kind.
func (s *Prepared) hasHooks(command string) bool {
	tf := s.Config.Terraform
	return anyApplies(tf.BeforeHooks, command) || anyApplies(tf.AfterHooks, command) || anyApplies(tf.ErrorHooks, command)
}

func anyApplies(declared []config.Hook, command string) bool {
	return slices.ContainsFunc(declared, func(hook config.Hook) bool { return hook.Applies(command) })
}
