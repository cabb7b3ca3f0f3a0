package source

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-getter"

	"furrow/internal/sys/proc"
)

// mercurialGetter serves hg:: addresses. go-getter's own runs hg with the process's environment instead of the unit's, and
// waits for a silent server for ever.
type mercurialGetter struct {
	ctx        context.Context
	env        proc.Env
	stallLimit time.Duration
}

func (g mercurialGetter) Get(dir string, u *url.URL) error {
	repository, query := *u, u.Query()
	args := []string{"clone", "--noninteractive"}
	if rev := query.Get("rev"); rev != "" {
		args = append(args, "--updaterev="+rev)
	}
	query.Del("rev")
	repository.RawQuery = query.Encode()

	w := watch(g.ctx, g.stallLimit)
	defer w.stop()
	ctx := g.ctx
	if asksPassword := u.Scheme == "ssh" && proc.CanPrompt(); !asksPassword {
		ctx = w.ctx
		go w.followGrowth(dir)
	}
	err := proc.Run(ctx, proc.Command{Path: "hg", Args: append(args, "--", repository.String(), dir), Env: g.env})
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return errors.New(err.Error()) // hg's exit code must not become furrow's
	}
	return os.RemoveAll(filepath.Join(dir, ".hg"))
}

func (mercurialGetter) GetFile(_ string, u *url.URL) error {
	return fmt.Errorf("%s is taken for an archive, which hg cannot serve; add archive=false to its query", u.Path)
}

func (mercurialGetter) ClientMode(*url.URL) (getter.ClientMode, error) {
	return getter.ClientModeDir, nil
}
func (mercurialGetter) SetClient(*getter.Client) {}
