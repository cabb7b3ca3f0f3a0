package engine

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/shlex"

	"furrow/internal/sys/proc"
)

// An Invocation is an engine call as it will really happen. It is a value: to vary a call, change a copy.
//
// Args holds every argument that the engine will act on, whether it was typed or comes from TF_CLI_ARGS. The engine
// gets those and no others, so a flag that is dropped from Args is dropped wherever it came from.
type Invocation struct {
	Engine Engine
	Dir    string
	Env    proc.Env
	Args   Args
	Route  Route // nil to start the engine directly
}

// A Route stands between a call and the engine. It gets the call without its Route, and makes it.
type Route interface {
	Run(context.Context, Invocation, Streams) error
}

// Invoke describes a call with a command line, to which it adds the arguments that the engine takes from env.
func (e Engine) Invoke(dir string, env proc.Env, commandLine Args) (Invocation, error) {
	args, err := commandLine.Effective(env)
	return Invocation{Engine: e, Dir: dir, Env: env, Args: args}, err
}

// With returns the call with other arguments.
func (i Invocation) With(args Args) Invocation {
	i.Args = args
	return i
}

// Own returns a call that the user did not ask for, in the same place. TF_CLI_ARGS adds nothing to it.
func (i Invocation) Own(commandLine ...string) Invocation { return i.With(ParseArgs(commandLine)) }

// Streams are the standard streams of a call. A nil writer discards.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal hands Stdout and Stderr to the engine directly where they are files.
	Terminal bool
}

// Run makes the call. If the engine fails, the error is an [*Error].
func (i Invocation) Run(ctx context.Context, streams Streams) error {
	if route := i.Route; route != nil {
		i.Route = nil
		return route.Run(ctx, i, streams)
	}
	return classify(proc.Run(ctx, proc.Command{
		Path: i.Engine.Path, Args: i.Args.CommandLine().List(), Dir: i.Dir, Env: i.environment(), Durable: true,
		Stdin: streams.Stdin, Stdout: streams.Stdout, Stderr: streams.Stderr, Terminal: streams.Terminal,
	}))
}

// Output makes the call and returns its standard output. Its standard error is in the message of a failure.
func (i Invocation) Output(ctx context.Context) ([]byte, error) {
	var stdout bytes.Buffer
	err := i.Run(ctx, Streams{Stdout: &stdout})
	return stdout.Bytes(), err
}

// environment is Env, with TF_CLI_ARGS written anew if it no longer gives the arguments that Args took from it.
func (i Invocation) environment() proc.Env {
	wanted := i.Args.FromEnv().FlagList()
	if given, err := envItems(i.Args, i.Env); err == nil && slices.Equal(given, wanted) {
		return i.Env
	}
	for n, item := range wanted {
		wanted[n] = "'" + strings.ReplaceAll(item, "'", `'"'"'`) + "'"
	}
	return i.Env.With(map[string]string{allCommandsVariable: "", commandVariable(i.Args): strings.Join(wanted, " ")})
}

const allCommandsVariable = "TF_CLI_ARGS"

// commandVariable names the variable with the arguments of one command, such as TF_CLI_ARGS_state_list.
func commandVariable(a Args) string {
	return allCommandsVariable + "_" + strings.ReplaceAll(strings.Join(a.words, "_"), "-", "_")
}

// envItems lists the arguments that env adds to a command. Those of the command's own variable come first, and so lose.
func envItems(a Args, env proc.Env) (items []string, _ error) {
	for _, name := range []string{commandVariable(a), allCommandsVariable} {
		more, err := shlex.Split(env[name])
		if err != nil {
			return nil, fmt.Errorf("%s must be quoted like a shell's command line: %w", name, err)
		}
		items = append(items, more...)
	}
	return items, nil
}

// Effective adds to a command line the arguments that the engine takes from env.
func (a Args) Effective(env proc.Env) (Args, error) {
	items, err := envItems(a, env)
	return a.WithFromEnv(items...), err
}

// WithFromEnv is WithFirst for items that the engine is to get through its environment.
func (a Args) WithFromEnv(items ...string) Args {
	b := a.WithFirst(items...)
	for n := range len(b.flags) - len(a.flags) {
		b.flags[n].fromEnv = true
	}
	return b
}

// CommandLine drops the flags that come from the environment.
func (a Args) CommandLine() Args {
	b := a.clone()
	b.flags = slices.DeleteFunc(b.flags, func(f flag) bool { return f.fromEnv })
	return b
}

// FromEnv keeps only the flags that come from the environment.
func (a Args) FromEnv() Args {
	b := a.WithPositional()
	b.flags = slices.DeleteFunc(b.flags, func(f flag) bool { return !f.fromEnv })
	return b
}
