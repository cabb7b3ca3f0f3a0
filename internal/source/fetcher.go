package source

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"

	"github.com/hashicorp/go-getter"

	"furrow/internal/sys/proc"
)

// A Fetcher serves one run, during which a branch or a version constraint keeps its first meaning.
// It is safe for concurrent use, and other processes may share its cache directory.
type Fetcher struct {
	log     *slog.Logger
	store   *store
	client  *http.Client
	scanner scanner

	downloads shared[snapshot] // by address
	refs      shared[gitRefs]  // by repository
	updated   sync.Map         // the roots that --source-update has cleaned
}

// NewFetcher returns a Fetcher that keeps downloads under cacheDir. Close it when the run ends.
func NewFetcher(cacheDir string, log *slog.Logger) *Fetcher {
	return &Fetcher{log: log, store: newStore(cacheDir, log), client: newHTTPClient()}
}

// Close removes the downloads that served only this run.
func (f *Fetcher) Close() error { return f.store.close() }

// Fetch returns a folder that holds the source, hidden files included. The caller must not change it, nor use it
// after Close. A relative source starts at baseDir.
func (f *Fetcher) Fetch(ctx context.Context, source, baseDir string, env proc.Env) (string, error) {
	addr, err := parseAddress(source, baseDir)
	if err != nil {
		return "", err
	}
	dir, local := addr.localDir()
	if !local {
		got, err := f.download(ctx, newRequest(addr, baseDir, env))
		if err != nil {
			return "", err
		}
		dir = got.dir
	}
	if err := addr.checkSubdir(dir); err != nil {
		return "", err
	}
	return filepath.Join(dir, addr.subdir), nil
}

// A request asks for the root of a remote address.
type request struct {
	addr     address
	dir      string // of whoever asks
	env      proc.Env
	openTofu bool
	update   bool // do not trust the machine's store
}

// newRequest is for a source that belongs to no unit, and so goes by the engine that would be chosen by default.
func newRequest(addr address, dir string, env proc.Env) request {
	_, err := proc.LookPath("tofu", dir, env)
	return request{addr: addr, dir: dir, env: env, openTofu: err == nil}
}

// A snapshot is a complete download.
type snapshot struct {
	dir   string
	files tree
}

func (f *Fetcher) download(ctx context.Context, r request) (snapshot, error) {
	if r.addr.getter() == registryScheme {
		r.addr.root.Host = r.registryHost()
	}
	return f.downloads.do(r.addr.url(), r.env, func() (snapshot, error) {
		got, err := f.route(ctx, r)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return snapshot{}, redactedError{fmt.Errorf("cannot download %s: %w", r.addr, err)}
		}
		return got, nil
	})
}

// route finds out what the address means today, and so whether the machine's store can answer.
func (f *Fetcher) route(ctx context.Context, r request) (snapshot, error) {
	switch r.addr.getter() {
	case "git":
		r.env = withFolderSettings(ctx, r.dir, r.env)
		return f.fromGit(ctx, r)
	case registryScheme:
		return f.fromRegistry(ctx, r)
	case "oci", "cas": // Terragrunt has them
		return snapshot{}, fmt.Errorf("%s sources are not supported; name the module by git, a registry or an archive", r.addr.getter())
	}
	fill := func(dir string) error { return f.get(ctx, r, r.addr.url(), dir, getter.ClientModeAny) }
	if r.addr.isImmutable() {
		return f.obtain(ctx, r, r.addr.url(), fill)
	}
	return f.obtain(ctx, r, "", fill)
}

// obtain returns what fill writes. A key names content that can never change, which is kept for later runs.
func (f *Fetcher) obtain(ctx context.Context, r request, key string, fill func(dir string) error) (snapshot, error) {
	logged := func(dir string) error {
		f.log.Info("Downloading " + r.addr.String())
		return fill(dir)
	}
	if key == "" {
		return f.store.temporary(logged)
	}
	return f.store.permanent(ctx, key, r.update, logged)
}
