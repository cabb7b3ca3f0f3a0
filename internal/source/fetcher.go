// Package source fetches the folder that a source address names, and keeps downloads in a cache for the whole machine.
package source

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-cleanhttp"
	"github.com/hashicorp/go-getter"

	"furrow/internal/sys/proc"
)

// A Fetcher serves one run, during which a branch or a version constraint keeps its first meaning.
// It is safe for concurrent use, and other processes may share its cache directory.
type Fetcher struct {
	log        *slog.Logger
	store      *store
	client     *http.Client
	stallLimit time.Duration

	downloads shared[Snapshot] // by address
	refs      shared[gitRefs]  // by repository
}

// NewFetcher returns a Fetcher that keeps downloads under cacheDir. Close it when the run ends.
func NewFetcher(cacheDir string, log *slog.Logger) *Fetcher {
	f := &Fetcher{log: log, store: newStore(cacheDir, log), stallLimit: stallLimit}
	f.client = newHTTPClient(watchedTransport{cleanhttp.DefaultTransport(), &f.stallLimit})
	return f
}

// Close removes the downloads that served only this run.
func (f *Fetcher) Close() error { return f.store.close() }

// Fetch returns a folder that holds the source, hidden files included. The caller must not change it, nor use it
// after Close. A relative source starts at baseDir.
func (f *Fetcher) Fetch(ctx context.Context, source, baseDir string, env proc.Env) (string, error) {
	root, subdir, err := f.FetchWhole(ctx, source, baseDir, env)
	if err != nil {
		return "", err
	}
	return filepath.Join(root.Dir, subdir), nil
}

// FetchWhole is [Fetcher.Fetch] for a caller that also needs what lies around the folder. subdir is as in [Address.Subdir].
func (f *Fetcher) FetchWhole(ctx context.Context, source, baseDir string, env proc.Env) (root Snapshot, subdir string, _ error) {
	addr, err := ParseAddress(source, baseDir)
	if err != nil {
		return Snapshot{}, "", err
	}
	root, err = f.FetchRoot(ctx, newRequest(addr, baseDir, env))
	return root, addr.subdir, err
}

// FetchRoot returns everything before the address's "//", and fails if that lacks the folder after it.
func (f *Fetcher) FetchRoot(ctx context.Context, r Request) (Snapshot, error) {
	if dir, local := r.Address.LocalRoot(); local {
		return Snapshot{Dir: dir}, r.Address.checkSubdir(dir)
	}
	got, err := f.download(ctx, r)
	if err != nil {
		return Snapshot{}, err
	}
	return got, r.Address.checkSubdir(got.Dir)
}

// A Request asks for the root of an address.
type Request struct {
	Address  Address
	Dir      string   // the folder whose git settings apply
	Env      proc.Env // for git, registries and buckets
	OpenTofu bool     // chooses the default registry and the CLI configuration
	Update   bool     // download again, even if the machine's cache has it
}

// newRequest is for a source that belongs to no unit, and so goes by the engine that would be chosen by default.
func newRequest(addr Address, dir string, env proc.Env) Request {
	_, err := proc.LookPath("tofu", dir, env)
	return Request{Address: addr, Dir: dir, Env: env, OpenTofu: err == nil}
}

// A Snapshot is the root of an address on this machine. The caller must not change it, nor use it after Close.
type Snapshot struct {
	Dir string
	// Files lists a download, each folder before its contents. A local folder is not listed.
	Files []File
	// Revision is the commit of a git source, a digest of any other download, and empty for a local folder.
	Revision string
}

func (f *Fetcher) download(ctx context.Context, r Request) (Snapshot, error) {
	if r.Address.getter() == registryScheme {
		r.Address.root.Host = r.registryHost()
	}
	return f.downloads.do(r.Address.url(), r.Env, func() (Snapshot, error) {
		got, err := f.route(ctx, r)
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return Snapshot{}, redactedError{fmt.Errorf("cannot download %s: %w", r.Address, err)}
		}
		if got.Revision == "" {
			got.Revision = Digest(got.Files)
		}
		return got, nil
	})
}

// route finds out what the address means today, and so whether the machine's store can answer.
func (f *Fetcher) route(ctx context.Context, r Request) (Snapshot, error) {
	switch r.Address.getter() {
	case "git":
		r.Env = withFolderSettings(ctx, r.Dir, r.Env)
		return f.fromGit(ctx, r)
	case registryScheme:
		return f.fromRegistry(ctx, r)
	case ociScheme:
		return f.fromOCI(ctx, r)
	case casGetter:
		return f.fromCAS(ctx, r)
	}
	fill := func(dir string) error { return f.get(ctx, r, r.Address.url(), dir, getter.ClientModeAny) }
	if r.Address.isImmutable() {
		return f.obtain(ctx, r, r.Address.url(), fill)
	}
	return f.obtain(ctx, r, "", fill)
}

// obtain returns what fill writes. A key names content that can never change, which is kept for later runs.
func (f *Fetcher) obtain(ctx context.Context, r Request, key string, fill func(dir string) error) (Snapshot, error) {
	logged := func(dir string) error {
		f.log.Info("Downloading " + r.Address.String())
		return fill(dir)
	}
	if key == "" {
		return f.store.temporary(logged)
	}
	return f.store.permanent(ctx, key, r.Update, logged)
}
