package temporal

import (
	"context"
	"errors"

	"furrow/internal/source"
	"furrow/internal/sys/git"
	"furrow/internal/sys/proc"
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
	out, err := git.New(r.env).Feed(ctx, r.dir, input, args...)
	if err != nil && ctx.Err() == nil {
		err = errors.New(source.Redact(err.Error()))
	}
	return out, err
}
