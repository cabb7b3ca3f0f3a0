package backend

import (
	"context"

	"cloud.google.com/go/storage"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/state"
)

// S3 returns a client that is set up as it would be for a state in the bucket: credentials, endpoint, proxy and retries.
// An empty region is the environment's.
func (c *Client) S3(ctx context.Context, env proc.Env, bucket, region string, pathStyle bool) (*s3.Client, error) {
	config := map[string]cty.Value{"bucket": cty.StringVal(bucket), "key": cty.StringVal("*"), "use_path_style": cty.BoolVal(pathStyle)}
	if region != "" {
		config["region"] = cty.StringVal(region)
	}
	state, err := c.openS3(ctx, state.Location{Backend: "s3", Config: config, Env: env})
	if err != nil {
		return nil, err
	}
	return state.s3, nil
}

// GCS returns a bucket in Google Cloud Storage, set up as it would be for a state in it.
func (c *Client) GCS(ctx context.Context, env proc.Env, bucket string) (*storage.BucketHandle, error) {
	state, err := c.openGCS(ctx, state.Location{Backend: "gcs", Config: map[string]cty.Value{"bucket": cty.StringVal(bucket)}, Env: env})
	if err != nil {
		return nil, err
	}
	return state.bucket, nil
}
