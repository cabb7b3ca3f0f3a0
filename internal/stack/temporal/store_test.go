package temporal

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/fsouza/fake-gcs-server/fakestorage"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/dev/cloudtest/gcstest"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state/backend"
)

func mustStore(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func clouds() *backend.Client { return backend.NewClient(slog.New(slog.DiscardHandler)) }

// keeps checks the laws of a store: a second machine, given its address, reads what was last written.
func keeps(t *testing.T, address, base string, env proc.Env) {
	t.Helper()
	writer, err := openStore(t.Context(), address, base, env, clouds())
	mustStore(t, err)
	reader, err := openStore(t.Context(), writer.Address(), t.TempDir(), env, clouds())
	mustStore(t, err)
	const key = "run é/1.end"
	if _, err := reader.Get(t.Context(), key); !errors.Is(err, errNotFound) {
		t.Fatalf("before any write: %v", err)
	}
	for _, content := range [][]byte{bytes.Repeat([]byte{0, 255, '\n'}, 1<<20), []byte("short"), {}} {
		mustStore(t, writer.Put(t.Context(), key, content))
		got, err := reader.Get(t.Context(), key)
		if mustStore(t, err); !bytes.Equal(got, content) {
			t.Fatalf("wrote %d bytes, and read %d", len(content), len(got))
		}
	}
	mustStore(t, writer.Put(t.Context(), "run é/2.plans", nil))
	mustStore(t, writer.Put(t.Context(), "run é2/other", nil))
	for _, want := range []string{"1.end 2.plans", "1.end", "1.end"} { // deleting what is gone is no error
		names, err := reader.List(t.Context(), "run é")
		if mustStore(t, err); strings.Join(names, " ") != want {
			t.Fatalf("listed %q, want %s", names, want)
		}
		mustStore(t, writer.Delete(t.Context(), "run é/2.plans"))
	}
}

func TestFolder(t *testing.T) {
	base := t.TempDir()
	keeps(t, "a b/runs", base, nil)
	keeps(t, "file:///"+strings.TrimPrefix(filepath.ToSlash(base), "/")+"/by%20url", "", nil)
	for _, folder := range []string{"a b/runs", "by url"} {
		info, err := os.Stat(filepath.Join(base, folder, "run é", "1.end"))
		if mustStore(t, err); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("the mode is %v", info.Mode())
		}
	}
}

func TestS3(t *testing.T) {
	t.Parallel()
	env := cloudtest.Moto(t)
	client, err := clouds().S3(t.Context(), env, "runs", "", false)
	mustStore(t, err)
	_, err = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("runs")})
	mustStore(t, err)
	keeps(t, "s3://runs/team/furrow/?region=us-east-1&use_path_style=true", "", env)
	keeps(t, "s3://runs", "", env)
	_, err = client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: new("runs"), Key: new("team/furrow/run é/1.end")})
	mustStore(t, err)

	store, err := openStore(t.Context(), "s3://misspelt/furrow", "", env, clouds())
	mustStore(t, err)
	if _, err := store.Get(t.Context(), "key"); err == nil || errors.Is(err, errNotFound) {
		t.Errorf("a missing bucket gave %v", err)
	}
}

func TestGCS(t *testing.T) {
	t.Parallel()
	gcs, env := gcstest.Start(t)
	gcs.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "runs"})

	keeps(t, "gs://runs/team/furrow", "", env)
	_, err := gcs.GetObject("runs", "team/furrow/run é/1.end")
	mustStore(t, err)
}

func TestBadAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"ftp://host/x":                "use s3://BUCKET/PREFIX",
		"s3:///prefix":                "use s3://BUCKET/PREFIX",
		"file://host/x":               "use s3://BUCKET/PREFIX",
		"gs://bucket/x?token=hunter2": "use s3://BUCKET/PREFIX",
		"s3://bucket/x?token=hunter2": "the only parameters are",
		"s3://key:hunter2@bucket/x":   "holds credentials",
		"s3://key:hunter2@bucket/%zz": "is not a URL",
	} {
		_, err := openStore(t.Context(), address, "", cloudtest.Env(t), clouds())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want %q", address, err, want)
		}
	}
}
