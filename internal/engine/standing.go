package engine

import (
	"fmt"
	"strings"

	"github.com/google/shlex"

	"furrow/internal/proc"
)

// WithStanding adds the arguments that the engine takes from the environment. It puts each list directly after the
// command, TF_CLI_ARGS first, so that the command's own list ends up in front and loses.
func (a Args) WithStanding(env proc.Env) (Args, error) {
	for _, key := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_" + strings.ReplaceAll(a.Command(), "-", "_")} {
		items, err := shlex.Split(env[key])
		if err != nil {
			return a, fmt.Errorf("%s must be quoted like a shell's command line: %w", key, err)
		}
		a = a.WithFirst(items...)
	}
	return a, nil
}
