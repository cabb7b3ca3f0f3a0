package config

import (
	"errors"
	"fmt"
	"strings"

	"furrow/internal/sys/proc"
)

// runOptions are the options that may precede the program in run_cmd.
type runOptions struct{ quiet, global, uncached bool }

func cutRunOptions(args []string) (o runOptions, command []string, err error) {
	named := map[string]*bool{"--terragrunt-quiet": &o.quiet, "--terragrunt-global-cache": &o.global, "--terragrunt-no-cache": &o.uncached}
	for ; len(args) > 0 && named[args[0]] != nil; args = args[1:] {
		*named[args[0]] = true
	}
	switch {
	case len(args) == 0:
		err = errors.New("name the program to run")
	case o.global && o.uncached:
		err = errors.New("--terragrunt-global-cache and --terragrunt-no-cache exclude each other")
	}
	return o, args, err
}

// runCommand is run_cmd. Unless an option says otherwise, a command runs once in each directory.
func (c *call) runCommand(args []string) (string, error) {
	options, args, err := cutRunOptions(args)
	if err != nil {
		return "", err
	}
	p, dir := c.pass, c.scope.tree.dir
	env, err := p.environment()
	if err != nil {
		return "", err
	}
	command := proc.Command{Path: args[0], Args: args[1:], Dir: dir, Env: env, Stderr: p.loader.services.Stderr}
	if stdin := p.loader.services.Stdin; stdin != nil {
		command.Stdin = stdin
	}
	if !options.quiet {
		command.Stdout = p.loader.services.Stdout
	}
	run := func() (string, error) {
		out, err := proc.Output(p.ctx, command)
		return strings.TrimSuffix(string(out), "\n"), err
	}
	if options.uncached {
		p.reach |= onCaller | onFiles
		out, err := run()
		return out, p.unlessCancelled(err)
	}
	if options.global {
		dir = ""
	}
	out, err := p.loader.commands.Try(fmt.Sprintf("%q %q", dir, args), run)
	if err != nil {
		p.reach |= onFiles // a failure may pass once a dependency has run, even if try() hides it now
	}
	return out, p.unlessCancelled(err)
}
