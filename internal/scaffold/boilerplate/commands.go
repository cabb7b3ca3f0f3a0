package boilerplate

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// withoutShell is what Boilerplate's shell function gives when it may not run.
const withoutShell = "replace-me"

// shell is the template function that inserts a program's output. Arguments ENV:NAME=value set variables.
func (r *run) shell(program string, args ...string) (string, error) {
	command := proc.Command{Path: program, Dir: r.from, Env: r.Env.With(nil)}
	for _, arg := range args {
		if setting, ok := strings.CutPrefix(arg, "ENV:"); ok {
			name, value, _ := strings.Cut(setting, "=")
			command.Env[name] = value
		} else {
			command.Args = append(command.Args, arg)
		}
	}
	if r.NoShell {
		return withoutShell, nil
	}
	if ok, err := r.mayRun(command); !ok {
		return withoutShell, err
	}
	out, err := proc.Output(r.ctx, command)
	return string(out), err
}

func (r *run) runHooks(hooks []hook) error {
	if r.NoHooks {
		return nil
	}
	for _, h := range hooks {
		if err := r.runHook(h); err != nil {
			return fmt.Errorf("the template's hook %s: %w", h.Command, err)
		}
	}
	return nil
}

func (r *run) runHook(h hook) error {
	if skip, err := r.holds("skip", h.Skip); skip || err != nil {
		return err
	}
	var failure error
	expand := func(text string) string {
		text, err := r.expand("hook", text)
		failure = cmp.Or(failure, err)
		return text
	}
	command := proc.Command{Path: expand(h.Command), Dir: files.From(r.from, expand(h.Dir)), Env: r.Env.With(nil), Stdout: r.Output, Stderr: r.Output}
	for _, arg := range h.Args {
		command.Args = append(command.Args, expand(arg))
	}
	for name, value := range h.Env {
		command.Env[name] = expand(value)
	}
	if failure != nil {
		return failure
	}
	if ok, err := r.mayRun(command); !ok {
		return err
	}
	return proc.Run(r.ctx, command)
}

// mayRun asks first: templates come from other people's repositories.
func (r *run) mayRun(command proc.Command) (bool, error) {
	line := strconv.Quote(command.Path)
	for _, arg := range command.Args {
		line += " " + strconv.Quote(arg)
	}
	for name, value := range command.Env {
		if r.Env[name] != value {
			line = strconv.Quote(name+"="+value) + " " + line
		}
	}
	return r.Person.Confirm(r.ctx, "The template wants to run "+line+". Allow it?")
}
