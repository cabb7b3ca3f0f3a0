package backend

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"cloud.google.com/go/storage"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"
	"google.golang.org/api/option"

	"furrow/internal/sys/cloud"
	"furrow/internal/tf/state"
)

const gcsEndpoint = "https://storage.googleapis.com/storage/v1/"

// gcsState is a state in a Google Cloud Storage bucket.
type gcsState struct {
	client      *Client
	config      settings // With the settings of bootstrap.
	endpoint    string
	bucket      *storage.BucketHandle
	state, lock *storage.ObjectHandle
	kmsKey      string
}

func gcsSchema() schema {
	return schema{
		aText: {
			"bucket", "prefix", "credentials", "access_token", "impersonate_service_account", "encryption_key",
			"kms_encryption_key", "storage_custom_endpoint",
		},
		aList: {"impersonate_service_account_delegates"},
	}
}

// checkDirectGCS returns ErrUseEngine unless furrow is sure to read what the engine would.
func checkDirectGCS(ref state.Location) error {
	config := engineConfig("gcs", ref.Config)
	switch {
	case !config.has("bucket"):
		return useEngine("a partial configuration")
	case cmp.Or(ref.Env["GOOGLE_CLOUD_UNIVERSE_DOMAIN"], ref.Env["GOOGLE_BACKEND_UNIVERSE_DOMAIN"]) != "":
		return useEngine("another universe domain")
	case ref.Env["GOOGLE_API_USE_CLIENT_CERTIFICATE"] == "true":
		return useEngine("client certificates for Google Cloud")
	}
	return config.exactly(gcsSchema())
}

func (c *Client) openGCS(ctx context.Context, ref state.Location) (*gcsState, error) {
	config := settings(ref.Config)
	if err := cmp.Or(config.require("bucket"), config.check(gcsSchema()), config.check(gcsBootstrapSchema())); err != nil {
		return nil, err
	}
	s := &gcsState{client: c, config: config, kmsKey: cmp.Or(config.text("kms_encryption_key"), ref.Env["GOOGLE_KMS_ENCRYPTION_KEY"])}
	client, err := s.connect(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("gs://%s: %w", config.text("bucket"), err)
	}
	s.bucket = client.Bucket(config.text("bucket")).Retryer( // By default it retries for ever.
		storage.WithMaxAttempts(requestAttempts), storage.WithBackoff(gax.Backoff{Initial: c.pause, Max: c.longestPause()}),
	)
	stem := path.Join(strings.TrimLeft(config.text("prefix"), "/"), ref.WorkspaceName())
	s.state, s.lock = s.bucket.Object(stem+".tfstate"), s.bucket.Object(stem+".tflock")
	if encoded := cmp.Or(config.text("encryption_key"), ref.Env["GOOGLE_ENCRYPTION_KEY"]); encoded != "" {
		key, err := base64.StdEncoding.DecodeString(fileOrText(ref, encoded))
		if err != nil || len(key) != 32 {
			return nil, errors.New("encryption_key must be 32 bytes in base64, or a file that holds that")
		}
		s.state = s.state.Key(key)
	}
	return s, nil
}

func (s *gcsState) connect(ctx context.Context, ref state.Location) (*storage.Client, error) {
	transport, err := s.client.transports.Transport(ref.Env, cloud.TLS{})
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: wholeBodies{transport}}
	s.endpoint = cmp.Or(s.config.text("storage_custom_endpoint"),
		ref.Env["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT"], ref.Env["GOOGLE_STORAGE_CUSTOM_ENDPOINT"])
	if emulator := ref.Env["STORAGE_EMULATOR_HOST"]; emulator != "" {
		s.endpoint = cmp.Or(s.endpoint, strings.TrimRight(withScheme(emulator, "http"), "/")+"/storage/v1/")
	} else {
		tokens, err := s.client.googleTokensFor(ref, s.config)
		if err != nil {
			return nil, err
		}
		if _, err := tokens.token(ctx); err != nil {
			return nil, err
		}
		client.Transport = googleTransport{tokens, client.Transport}
	}
	// Given an endpoint, a client and no authentication, the library takes nothing from the process.
	return storage.NewClient(ctx, option.WithEndpoint(cmp.Or(s.endpoint, gcsEndpoint)),
		option.WithHTTPClient(client), option.WithoutAuthentication())
}

// wholeBodies makes a body that breaks off a failure of its request, whose retries are counted.
// The library would resume the download without pause or limit.
type wholeBodies struct{ next http.RoundTripper }

func (t wholeBodies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := readBody(response.Body)
	if err != nil && !errors.Is(err, ErrNoState) {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func (s *gcsState) String() string {
	return "gs://" + s.state.BucketName() + "/" + s.state.ObjectName()
}

func (s *gcsState) read(ctx context.Context) ([]byte, error) {
	reader, err := s.state.NewReader(ctx)
	if err == nil {
		return readBody(reader)
	} else if !errors.Is(err, storage.ErrObjectNotExist) {
		return nil, err
	}
	// Any 404 gives that error, a missing bucket's too. A listing, which the engines also need, tells them apart.
	first, err := s.bucket.Objects(ctx, &storage.Query{Prefix: s.state.ObjectName()}).Next()
	switch {
	case errors.Is(err, storage.ErrBucketNotExist):
		return nil, errNeedsBootstrap()
	case errors.Is(err, iterator.Done), err == nil && first.Name != s.state.ObjectName():
		return nil, ErrNoState
	case err == nil:
		return nil, fmt.Errorf("%w: it is listed, but its download was not found", errIncomplete)
	}
	return nil, err
}

func hasStatus(err error, status int) bool {
	answer, ok := errors.AsType[*googleapi.Error](err)
	return ok && answer.Code == status
}
