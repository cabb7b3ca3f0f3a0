package source

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-cleanhttp"
	"github.com/hashicorp/go-getter"
	"github.com/hashicorp/go-retryablehttp"

	"furrow/internal/sys/proc"
)

const (
	maxArchiveFiles = 200_000
	maxArchiveSize  = 4 << 30
	maxRedirections = 10 // by X-Terraform-Get
	responseTimeout = 2 * time.Minute
	longestPause    = 30 * time.Second
)

// newHTTPClient asks again, up to three times, when a server says that it is busy or broken.
func newHTTPClient() *http.Client {
	transport := cleanhttp.DefaultTransport()
	transport.ResponseHeaderTimeout = responseTimeout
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
		"s3":  bucketGetter{ctx: ctx, protocol: "s3", env: r.Env},
		"gcs": bucketGetter{ctx: ctx, protocol: "gcs", env: r.Env},
		"hg":  new(getter.HgGetter),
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

// gitGetter serves the git addresses that a registry or web page points to.
type gitGetter struct {
	ctx     context.Context
	fetcher *Fetcher
	dir     string
	env     proc.Env
}

func (g gitGetter) Get(dir string, u *url.URL) error {
	repo := newRemote(*u, withFolderSettings(g.ctx, g.dir, g.env))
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
