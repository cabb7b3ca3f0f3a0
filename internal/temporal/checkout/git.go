package checkout

import (
	"context"
	"errors"
	"strings"

	"furrow/internal/proc"
	"furrow/internal/source"
)

// repository runs git in a directory.
type repository struct {
	dir string
	env proc.Env
}

func (r repository) git(ctx context.Context, args ...string) (string, error) {
	return r.gitReading(ctx, "", args...)
}

func (r repository) gitReading(ctx context.Context, input string, args ...string) (string, error) {
	env := r.env.With(nil)
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"} { // in a git hook, these name another checkout
		delete(env, name)
	}
	out, err := proc.Output(ctx, proc.Command{Path: "git", Args: args, Dir: r.dir, Env: env, Stdin: strings.NewReader(input)})
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && ctx.Err() == nil { // git's exit code must not become furrow's
		return "", errors.New("git: " + source.Redact(strings.TrimSpace(exit.Stderr)))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}
