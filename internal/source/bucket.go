package source

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"time"

	"github.com/hashicorp/go-getter"

	"furrow/internal/sys/proc"
)

// go-getter's S3 and GCS clients take credentials and settings from the environment of their process, and log to its
// standard error. So they run in a child, whose environment is the unit's.
const bucketTask proc.Isolated[bucketCall, getter.ClientMode] = "bucket"

func init() { bucketTask.Serve(serveBucket) }

// A bucketCall downloads URL to File or to Dir. With neither, it asks which of the two the URL names.
type bucketCall struct {
	Protocol  string // "s3" or "gcs"
	URL       string
	File, Dir string
}

func serveBucket(_ context.Context, call bucketCall) (getter.ClientMode, error) {
	var client getter.Getter = new(getter.S3Getter)
	if call.Protocol == "gcs" {
		client = new(getter.GCSGetter)
	}
	u, err := url.Parse(call.URL)
	if err != nil {
		return getter.ClientModeInvalid, err
	}
	switch u = inPathStyle(u); {
	case call.File != "":
		return getter.ClientModeFile, client.GetFile(call.File, u)
	case call.Dir != "":
		return getter.ClientModeDir, client.Get(call.Dir, u)
	}
	return client.ClientMode(u)
}

// s3Host matches AWS's names for S3. Its groups are the bucket, the region and the domain.
var s3Host = regexp.MustCompile(`^(?:(.+)\.)?s3(?:\.dualstack)?(?:[.-]([a-z0-9-]+))?\.(amazonaws\.com(?:\.cn)?)$`)

// inPathStyle writes an address of AWS in the one form of which go-getter always takes the right bucket and region.
func inPathStyle(u *url.URL) *url.URL {
	parts := s3Host.FindStringSubmatch(u.Host)
	if parts == nil {
		return u
	}
	plain := *u
	if plain.Host = "s3-" + cmp.Or(parts[2], "us-east-1") + "." + parts[3]; parts[1] != "" {
		plain.Path = "/" + parts[1] + u.Path
	}
	return &plain
}

// bucketGetter is a [getter.Getter] that hands each call to bucketTask.
type bucketGetter struct {
	ctx        context.Context
	protocol   string
	env        proc.Env
	stallLimit time.Duration
}

func (g bucketGetter) Get(dir string, u *url.URL) error {
	_, err := g.call(bucketCall{URL: u.String(), Dir: dir})
	return err
}

func (g bucketGetter) GetFile(file string, u *url.URL) error {
	_, err := g.call(bucketCall{URL: u.String(), File: file})
	return err
}

func (g bucketGetter) ClientMode(u *url.URL) (getter.ClientMode, error) {
	return g.call(bucketCall{URL: u.String()})
}

func (bucketGetter) SetClient(*getter.Client) {}

func (g bucketGetter) call(call bucketCall) (getter.ClientMode, error) {
	call.Protocol = g.protocol
	// Otherwise the S3 client logs a line for each object without a checksum, and an error would quote them all.
	quiet := proc.Env{"AWS_RESPONSE_CHECKSUM_VALIDATION": "when_required"}
	w := watch(g.ctx, g.stallLimit)
	defer w.stop()
	go w.followGrowth(cmp.Or(call.File, call.Dir))
	mode, err := bucketTask.Call(w.ctx, quiet.With(g.env), call)
	return mode, w.explain(err)
}
