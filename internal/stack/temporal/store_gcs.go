package temporal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"

	"cloud.google.com/go/storage"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/state/backend"
)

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
		return nil, ErrNotFound
	} else if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}
