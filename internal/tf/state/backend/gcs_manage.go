package backend

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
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

func (s *gcsState) create(ctx context.Context, state []byte) error {
	return createObject(ctx, s.state, state, s.kmsKey)
}

// createObject fails if the object exists. An empty kmsKey means the bucket's own encryption.
func createObject(ctx context.Context, object *storage.ObjectHandle, content []byte, kmsKey string) error {
	return writeObject(ctx, object.If(storage.Conditions{DoesNotExist: true}), content, kmsKey)
}

func writeObject(ctx context.Context, object *storage.ObjectHandle, content []byte, kmsKey string) error {
	writer := object.NewWriter(ctx)
	writer.KMSKeyName = kmsKey
	_, err := writer.Write(content)
	if err = cmp.Or(err, writer.Close()); hasStatus(err, http.StatusNotFound) {
		return errNeedsBootstrap()
	}
	return err
}

func (s *gcsState) remove(ctx context.Context) error {
	if err := s.state.Delete(ctx); !errors.Is(err, storage.ErrObjectNotExist) {
		return err
	}
	return nil
}

func (s *gcsState) locks() []stateLock { return []stateLock{&gcsLock{object: s.lock}} }

// gcsLock is a lock that is an object beside the state.
type gcsLock struct {
	object     *storage.ObjectHandle
	generation int64 // Of the record that was read last.
}

func (l *gcsLock) write(ctx context.Context, record []byte) error {
	return createObject(ctx, l.object, record, "")
}

func (l *gcsLock) read(ctx context.Context) ([]byte, bool, error) {
	reader, err := l.object.NewReader(ctx)
	if errors.Is(err, storage.ErrObjectNotExist) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	defer reader.Close()
	l.generation = reader.Attrs.Generation
	record, err := io.ReadAll(reader)
	return record, true, err
}

func (l *gcsLock) erase(ctx context.Context, _ []byte) error {
	err := l.object.If(storage.Conditions{GenerationMatch: l.generation}).Delete(ctx)
	if errors.Is(err, storage.ErrObjectNotExist) || hasStatus(err, http.StatusPreconditionFailed) { // It is gone, or another's.
		return nil
	}
	return err
}
