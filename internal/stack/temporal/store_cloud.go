package temporal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/url"
	"path"

	"cloud.google.com/go/storage"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"google.golang.org/api/iterator"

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
		return nil, errNotFound
	} else if err != nil {
		return nil, err
	}
	defer out.Body.Close()
	return io.ReadAll(out.Body)
}

func (s s3Prefix) remove(ctx context.Context, key string) error {
	_, err := s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.bucket, Key: new(path.Join(s.prefix, key))})
	return err
}

func (s s3Prefix) list(ctx context.Context, folder string) (names []string, _ error) {
	pages := s3.NewListObjectsV2Paginator(s.client, &s3.ListObjectsV2Input{Bucket: &s.bucket, Prefix: new(path.Join(s.prefix, folder) + "/")})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			names = append(names, path.Base(*object.Key))
		}
	}
	return names, nil
}

type gcsPrefix struct {
	bucket *storage.BucketHandle
	prefix string
}

func openGCS(ctx context.Context, bucket, prefix string, env proc.Env, clouds *backend.Client) (objects, error) {
	handle, err := clouds.GCS(ctx, env, bucket)
	return gcsPrefix{handle, prefix}, err
}

func (g gcsPrefix) put(ctx context.Context, key string, data []byte) error {
	// The library takes a write without a precondition for one that must not be repeated.
	writer := g.bucket.Object(path.Join(g.prefix, key)).Retryer(storage.WithPolicy(storage.RetryAlways)).NewWriter(ctx)
	writer.ChunkSize = len(data) + 1 // its default buffer is 16 MB for each write, and without one it cannot retry
	_, err := writer.Write(data)
	return cmp.Or(err, writer.Close())
}

func (g gcsPrefix) get(ctx context.Context, key string) ([]byte, error) {
	reader, err := g.bucket.Object(path.Join(g.prefix, key)).NewReader(ctx)
	if errors.Is(err, storage.ErrObjectNotExist) {
		return nil, errNotFound
	} else if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

func (g gcsPrefix) remove(ctx context.Context, key string) error {
	err := g.bucket.Object(path.Join(g.prefix, key)).Retryer(storage.WithPolicy(storage.RetryAlways)).Delete(ctx)
	if errors.Is(err, storage.ErrObjectNotExist) {
		return nil
	}
	return err
}

func (g gcsPrefix) list(ctx context.Context, folder string) (names []string, _ error) {
	for objects := g.bucket.Objects(ctx, &storage.Query{Prefix: path.Join(g.prefix, folder) + "/"}); ; {
		object, err := objects.Next()
		if errors.Is(err, iterator.Done) {
			return names, nil
		} else if err != nil {
			return nil, err
		}
		names = append(names, path.Base(object.Name))
	}
}
