package temporal

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/url"
	"path"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/state/backend"
)

type s3Prefix struct {
	client         *s3.Client
	bucket, prefix string
}

func openS3(ctx context.Context, bucket, prefix string, query url.Values, env proc.Env, clouds *backend.Client) (objects, error) {
	for name := range query {
		if name != "region" && name != "use_path_style" {
			return nil, errors.New("the only parameters are region=NAME and use_path_style=true")
		}
	}
	client, err := clouds.S3(ctx, env, bucket, query.Get("region"), query.Get("use_path_style") == "true")
	return s3Prefix{client, bucket, prefix}, err
}

func (s s3Prefix) put(ctx context.Context, key string, data []byte) error {
	_, err := s.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &s.bucket, Key: new(path.Join(s.prefix, key)), Body: bytes.NewReader(data)})
	return err
}

func (s s3Prefix) get(ctx context.Context, key string) ([]byte, error) {
	out, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.bucket, Key: new(path.Join(s.prefix, key))})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	defer out.Body.Close()
	return io.ReadAll(out.Body)
}
