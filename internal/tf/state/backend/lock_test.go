package backend

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/dev/cloudtest/gcstest"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state"
)

// waitingModule keeps an apply, and so its lock, until the file "go" appears.
const waitingModule = `
resource "terraform_data" "wait" {
  provisioner "local-exec" { command = "touch started; until [ -e go ]; do sleep 0.05; done" }
}`

// sharesLocks checks that furrow and an engine keep each other out of a state, and that the engine can break furrow's lock.
func sharesLocks(t *testing.T, tool string, ref state.Location) {
	ctx, client := t.Context(), quickClient()
	ref.Dir = t.TempDir()
	must(t, client.Bootstrap(ctx, ref, Policy{}))
	file, err := File(ref.Backend, ref.Config, nil)
	must(t, err)
	write(t, ref.Dir, "main.tf", string(file)+waitingModule)
	engine := func(args ...string) (string, error) {
		var output strings.Builder
		err := proc.Run(ctx, proc.Command{Path: tool, Args: args, Dir: ref.Dir, Env: ref.Env, Stderr: &output})
		return output.String(), err
	}
	cloudtest.Run(t, ref.Dir, ref.Env, tool, "init")
	place, err := client.openManaged(ctx, ref)
	must(t, err)

	applied := make(chan error, 1)
	go func() { _, err := engine("apply", "-auto-approve"); applied <- err }()
	for !files.Exists(filepath.Join(ref.Dir, "started")) {
		select {
		case err := <-applied:
			t.Fatalf("the apply ended early: %v", err)
		case <-time.After(20 * time.Millisecond):
		}
	}
	err = client.Delete(ctx, ref, Policy{})
	write(t, ref.Dir, "go", "")
	must(t, <-applied) // It fails if its lock is gone.
	wantError(t, err, "is locked")

	successor := newLockRecord("the next run")
	must(t, client.whileLocked(ctx, "furrow's test", []managed{place}, func() error {
		refusal, _ := engine("plan", "-no-color")
		id := regexp.MustCompile(`ID:\s+(\S+)`).FindStringSubmatch(refusal[max(0, strings.Index(refusal, "Lock Info")):])
		if id == nil || !strings.Contains(refusal, "furrow's test") {
			t.Fatalf("the engine does not name furrow's lock:\n%s", refusal)
		}
		cloudtest.Run(t, ref.Dir, ref.Env, tool, "force-unlock", "-force", id[1])
		for _, lock := range place.locks() {
			must(t, successor.take(ctx, nil, lock))
		}
		return nil
	}))
	wantError(t, client.Delete(ctx, ref, Policy{}), "is locked")
	for _, lock := range place.locks() {
		must(t, successor.release(ctx, lock))
	}

	interrupted, interrupt := context.WithCancel(ctx)
	wantError(t, client.whileLocked(interrupted, "furrow's test", []managed{place}, func() error {
		interrupt()
		return interrupted.Err()
	}), "canceled")
	must(t, client.Delete(ctx, ref, Policy{}))
	cloudtest.Run(t, ref.Dir, ref.Env, tool, "plan")
}

func s3SharesLocks(t *testing.T, env proc.Env) {
	for _, c := range []struct{ tool, config string }{
		{"tofu", `bucket = "lock-file", use_lockfile = true, encrypt = true`},
		{"tofu", `bucket = "lock-item", dynamodb_table = "lock-item"`},
		{"terraform", `bucket = "lock-both", dynamodb_table = "lock-both", use_lockfile = true`},
	} {
		ref, _ := s3Ref(t, env, `skip_bucket_enforced_tls = true, `+c.config)
		sharesLocks(t, c.tool, ref)
	}
}

func TestGCSSharesTheEnginesLocks(t *testing.T) {
	t.Parallel()
	_, env := gcstest.Start(t)
	for _, tool := range []string{"tofu", "terraform"} {
		sharesLocks(t, tool, state.Location{Backend: "gcs", Env: env, Config: parse(t, `bucket = "`+tool+`", prefix = "app", project = "p", location = "eu"`)})
	}
}

// The server also loses its answer to the first request, whose repetition then meets furrow's own lock.
func s3HoldsLocksThroughout(t *testing.T, env proc.Env) {
	const common = `use_lockfile = true, skip_bucket_enforced_tls = true, `
	direct, _ := s3Ref(t, env, common+`bucket = "old"`)
	put(t, direct, "", aState)
	direct, _ = s3Ref(t, env, common+`bucket = "new"`)
	must(t, quickClient().Bootstrap(t.Context(), direct, Policy{}))

	moto, err := url.Parse(env["AWS_ENDPOINT_URL"])
	must(t, err)
	var (
		mu      sync.Mutex
		changes []string
	)
	proxy := httputil.NewSingleHostReverseProxy(moto)
	proxy.ModifyResponse = func(response *http.Response) error {
		mu.Lock()
		defer mu.Unlock()
		if r := response.Request; (r.Method == http.MethodPut || r.Method == http.MethodDelete) && response.StatusCode < 300 {
			if changes = append(changes, r.Method+" "+r.URL.Path); len(changes) == 1 {
				response.StatusCode = http.StatusInternalServerError
			}
		}
		return nil
	}
	watched := httptest.NewServer(proxy)
	defer watched.Close()
	from, _ := s3Ref(t, cloudtest.AWS(t, watched.URL), common+`bucket = "old"`)
	to, _ := s3Ref(t, from.Env, common+`bucket = "new"`)
	must(t, quickClient().Migrate(t.Context(), from, to, Policy{}))
	must(t, quickClient().Delete(t.Context(), to, Policy{}))
	want := []string{
		"PUT /old/k.tflock", "PUT /new/k.tflock", "PUT /new/k", "DELETE /old/k", "DELETE /new/k.tflock", "DELETE /old/k.tflock",
		"PUT /new/k.tflock", "DELETE /new/k", "DELETE /new/k.tflock",
	}
	if !slices.Equal(changes, want) {
		t.Errorf("got the changes %q, want %q", changes, want)
	}
}
