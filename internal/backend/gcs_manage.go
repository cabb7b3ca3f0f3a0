package backend

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"cloud.google.com/go/storage"
	"google.golang.org/api/iterator"
)

func (s *gcsState) versioned(ctx context.Context) (bool, error) {
	attrs, err := s.bucket.Attrs(ctx)
	return err == nil && attrs.VersioningEnabled, err
}

func (s *gcsState) workspaces(ctx context.Context) ([]string, error) {
	folder, _ := path.Split(s.state.ObjectName())
	var names []string
	for objects := s.bucket.Objects(ctx, &storage.Query{Prefix: folder, Delimiter: "/"}); ; {
		object, err := objects.Next()
		if errors.Is(err, iterator.Done) {
			return names, nil
		} else if err != nil {
			return nil, err
		}
		if name, isState := strings.CutSuffix(path.Base(object.Name), ".tfstate"); isState {
			names = append(names, name)
		}
	}
}

func (s *gcsState) locked(ctx context.Context) (bool, error) {
	_, err := s.lock.Attrs(ctx)
	if errors.Is(err, storage.ErrObjectNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (s *gcsState) create(ctx context.Context, state []byte) error {
	writer := s.state.If(storage.Conditions{DoesNotExist: true}).NewWriter(ctx)
	writer.KMSKeyName = s.kmsKey
	_, err := writer.Write(state)
	return cmp.Or(err, writer.Close())
}

func (s *gcsState) remove(ctx context.Context) error {
	if err := s.state.Delete(ctx); !errors.Is(err, storage.ErrObjectNotExist) {
		return err
	}
	return nil
}
