package source

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"time"

	"github.com/hashicorp/go-getter"
	"github.com/hashicorp/go-retryablehttp"

	"furrow/internal/sys/proc"
)

const (
	maxArchiveFiles = 200_000
	maxArchiveSize  = 4 << 30
	maxRedirections = 10 // by X-Terraform-Get
	longestPause    = 30 * time.Second
)

// newHTTPClient asks again, up to three times, when a server says that it is busy or broken.
func newHTTPClient(transport http.RoundTripper) *http.Client {
	client := &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: transport},
		RetryMax:   3, RetryWaitMin: time.Second, RetryWaitMax: longestPause,
		CheckRetry: func(_ context.Context, response *http.Response, err error) (bool, error) {
			return err == nil && (response.StatusCode == http.StatusTooManyRequests || response.StatusCode/100 == 5), nil
		},
		Backoff: func(shortest, longest time.Duration, attempt int, response *http.Response) time.Duration {
			return min(longest, retryablehttp.DefaultBackoff(shortest, longest, attempt, response)) // it obeys any Retry-After
		},
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	return client.StandardClient()
}

// get downloads src into dir with go-getter. Only a request for a local archive may read local files.
func (f *Fetcher) get(ctx context.Context, r Request, src, dir string, mode getter.ClientMode) error {
	web := &getter.HttpGetter{Client: f.client, Netrc: true, DoNotCheckHeadFirst: true, XTerraformGetLimit: maxRedirections}
	getters := map[string]getter.Getter{
		"http": web, "https": web,
		"git": gitGetter{ctx: ctx, fetcher: f, dir: r.Dir, env: r.Env},
		"s3":  bucketGetter{ctx: ctx, protocol: "s3", env: r.Env, stallLimit: f.stallLimit},
		"gcs": bucketGetter{ctx: ctx, protocol: "gcs", env: r.Env, stallLimit: f.stallLimit},
		"hg":  mercurialGetter{ctx: ctx, env: r.Env, stallLimit: f.stallLimit},
	}
	if r.Address.getter() == "file" {
		getters["file"] = &getter.FileGetter{Copy: true}
	}
	// As options, these also reach the clients that go-getter makes to follow X-Terraform-Get.
	client := getter.Client{Src: src, Dst: dir, Mode: mode, Options: []getter.ClientOption{
		getter.WithContext(ctx),
		getter.WithGetters(getters),
		getter.WithDetectors(append(hostDetectors(), new(getter.S3Detector))),
		getter.WithDecompressors(getter.LimitedDecompressors(maxArchiveFiles, maxArchiveSize)),
		func(c *getter.Client) error { c.DisableSymlinks = true; return nil },
	}}
	return client.Get()
}

// getFolder downloads an address that may end in a //folder. go-getter's own copy of that folder refuses any symbolic link.
func (f *Fetcher) getFolder(ctx context.Context, r Request, src, dir string) error {
	src, subdir := getter.SourceDirSubdir(src)
	if subdir == "" {
		return f.get(ctx, r, src, dir, getter.ClientModeDir)
	}
	whole := dir + ".whole"
	defer func() { _ = os.RemoveAll(whole) }()
	if err := f.get(ctx, r, src, whole, getter.ClientModeDir); err != nil {
		return err
	}
	matches, _ := fs.Glob(os.DirFS(whole), path.Clean(subdir)) // a malformed pattern matches nothing
	if len(matches) != 1 {
		return fmt.Errorf("the registry names the folder %q, and the download has %d of that name", subdir, len(matches))
	}
	return copyFolder(whole, matches[0], dir)
}

// gitGetter serves the git addresses that a registry or web page points to.
type gitGetter struct {
	ctx     context.Context
	fetcher *Fetcher
	dir     string
	env     proc.Env
}

func (g gitGetter) Get(dir string, u *url.URL) error {
	repo := g.fetcher.newRemote(*u, withFolderSettings(g.ctx, g.dir, g.env))
	rev, err := g.fetcher.resolve(g.ctx, repo)
	if err != nil {
		return err
	}
	_, err = repo.checkout(g.ctx, rev, dir)
	return err
}

func (gitGetter) GetFile(_ string, u *url.URL) error {
	return fmt.Errorf("%s is taken for an archive, which git cannot serve; add archive=false to its query", u.Path)
}

func (gitGetter) ClientMode(*url.URL) (getter.ClientMode, error) { return getter.ClientModeDir, nil }
func (gitGetter) SetClient(*getter.Client)                       {}
