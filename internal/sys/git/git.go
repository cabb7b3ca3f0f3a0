// Package git runs git on the repository of a given directory.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/sys/proc"
)

// Client runs git in one environment.
type Client struct {
	env      proc.Env
	progress io.Writer
}

// New leaves out the variables by which git, inside one of its own hooks, would work on the user's repository and index
// whatever the directory.
func New(env proc.Env) Client {
	env = env.With(nil)
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_SHALLOW_FILE"} {
		delete(env, name)
	}
	return Client{env: env}
}

// With returns a client that also has these variables.
func (c Client) With(vars proc.Env) Client { return Client{c.env.With(vars), c.progress} }

// Reporting returns a client that copies git's standard error to progress. Its errors leave out the meters and traces.
func (c Client) Reporting(progress io.Writer) Client { return Client{c.env, progress} }

var progressLine = regexp.MustCompile(`(?m)^(.*\r[^\n].*|.* packet: .*|remote: (Enumerating objects|Total ).*)(\n|$)`)

// Run returns what git prints, without the last newline. An error quotes git, which may quote a remote's address, and
// does not carry git's exit code, which must not become furrow's.
func (c Client) Run(ctx context.Context, dir string, args ...string) (string, error) {
	return c.Feed(ctx, dir, "", args...)
}

// Feed is Run with a standard input.
func (c Client) Feed(ctx context.Context, dir, input string, args ...string) (string, error) {
	command := proc.Command{Path: "git", Args: args, Dir: dir, Env: c.env, Stderr: c.progress}
	if input != "" {
		command.Stdin = strings.NewReader(input)
	}
	out, err := proc.Output(ctx, command)
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		verb := max(0, slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") }))
		return "", fmt.Errorf("git %s failed: %s", args[verb], strings.TrimSpace(progressLine.ReplaceAllString(exit.Stderr, "")))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}

// List is Run for a command that ends each item with NUL, as -z and --null ask for.
func (c Client) List(ctx context.Context, dir string, args ...string) ([]string, error) {
	out, err := c.Run(ctx, dir, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}
