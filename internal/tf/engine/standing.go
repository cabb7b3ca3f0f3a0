package engine

import (
	"fmt"
	"strings"

	"github.com/google/shlex"

	"furrow/internal/sys/proc"
)

// WithStanding adds the arguments that the engine takes from the environment. It puts each list directly after the
// command, TF_CLI_ARGS first, so that the command's own list ends up in front and loses.
func (a Args) WithStanding(env proc.Env) (Args, error) {
	for _, key := range []string{"TF_CLI_ARGS", standingVariable(a.Command())} {
		items, err := shlex.Split(env[key])
		if err != nil {
			return a, fmt.Errorf("%s must be quoted like a shell's command line: %w", key, err)
		}
		a = a.WithFirst(items...)
	}
	return a, nil
}

// WithoutStanding returns a copy of env that adds no arguments to these commands. The user's standing arguments need
// not suit a call that the user did not ask for.
func WithoutStanding(env proc.Env, commands ...string) proc.Env {
	bare := env.With(map[string]string{"TF_CLI_ARGS": ""})
	for _, command := range commands {
		bare[standingVariable(command)] = ""
	}
	return bare
}

func standingVariable(command string) string {
	return "TF_CLI_ARGS_" + strings.ReplaceAll(command, "-", "_")
}
