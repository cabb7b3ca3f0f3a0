package backend

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/google/uuid"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/dev/cloudtest/gcstest"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state"
)

const aStateWithResources = `{"version": 4, "serial": 1, "lineage": "x", "resources": [{"mode": "managed", "type": "a", "name": "b", "instances": [{}]}]}`

// smallPages has a server list two objects at a time, and counts the pages.
type smallPages struct {
	next   http.Handler
	isList func(*http.Request) bool
	limit  string // the parameter's name
	pages  atomic.Int32
}

func (s *smallPages) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.isList(r) {
		s.pages.Add(1)
		r.URL.RawQuery += "&" + s.limit + "=2"
	}
	s.next.ServeHTTP(w, r)
}

func s3StoresAndLists(t *testing.T, env proc.Env) {
	moto, err := url.Parse(env["AWS_ENDPOINT_URL"])
	must(t, err)
	pager := &smallPages{next: httputil.NewSingleHostReverseProxy(moto), limit: "max-keys", isList: func(r *http.Request) bool { return r.URL.Query().Has("list-type") }}
	server := httptest.NewServer(pager)
	defer server.Close()
	ref, _ := s3Ref(t, env.With(map[string]string{"AWS_ENDPOINT_URL": server.URL}),
		`bucket = "stores", use_lockfile = true, dynamodb_table = "stores", skip_bucket_enforced_tls = true, use_path_style = true`)
	must(t, quickClient().Bootstrap(t.Context(), ref, Policy{}))
	storesAndLists(t, ref, pager)
}

func TestGCSStoresAndLists(t *testing.T) {
	t.Parallel()
	gcs, env := gcstest.Start(t)
	gcs.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "stores"})
	front, err := url.Parse("http://" + env["STORAGE_EMULATOR_HOST"])
	must(t, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(front) }}
	pager := &smallPages{next: proxy, limit: "maxResults", isList: func(r *http.Request) bool { return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/o") }}
	server := httptest.NewServer(pager)
	defer server.Close()
	storesAndLists(t, state.Location{Backend: "gcs", Env: env.With(map[string]string{"STORAGE_EMULATOR_HOST": server.URL}), Config: parse(t, `bucket = "stores"`)}, pager)
}

func TestAzureStoresAndLists(t *testing.T) {
	t.Parallel()
	address, blobs := cloudtest.Azurite(t)
	key, err := container.NewSharedKeyCredential(cloudtest.AzureAccount, cloudtest.AzureKey)
	must(t, err)
	states, err := container.NewClientWithSharedKeyCredential(address+"/"+cloudtest.AzureAccount+"/stores", key, nil)
	must(t, err)
	_, err = states.Create(t.Context(), nil)
	must(t, err)
	token, err := sas.BlobSignatureValues{ContainerName: "stores", Permissions: "racwdl", ExpiryTime: time.Now().Add(time.Hour)}.SignWithSharedKey(key)
	must(t, err)
	pager := &smallPages{next: blobs, limit: "maxresults", isList: func(r *http.Request) bool { return r.URL.Query().Get("comp") == "list" }}
	storesAndLists(t, state.Location{Backend: "azurerm", Env: cloudtest.Azure(t, pager), Config: parse(t,
		fmt.Sprintf(`storage_account_name = %q, container_name = "stores", key = "k", sas_token = %q`, cloudtest.AzureAccount, token.Encode()))}, pager)
}

func storesAndLists(t *testing.T, bucket state.Location, pager *smallPages) {
	ctx := t.Context()
	at := func(folder, workspace string) state.Location {
		l := named(bucket, folder+"/default.tfstate")
		l.Workspace = workspace
		return l
	}
	open := func(l state.Location) *Store {
		store, err := quickClient().OpenStore(ctx, l)
		must(t, err)
		return store
	}
	used, id := at("used", ""), uuid.NewString()

	// A lock that its holder left behind keeps others out, also after a write, and is taken over with its id.
	killed := open(used)
	_, err := killed.Lock(ctx, "test", id)
	must(t, err)
	must(t, killed.Replace(ctx, []byte(aState)))
	_, err = open(used).Lock(ctx, "test", uuid.NewString())
	wantError(t, err, "is locked")
	store := open(used)
	unlock, err := store.Lock(ctx, "test", id)
	must(t, err)
	must(t, store.Replace(ctx, []byte(aStateWithResources)))
	must(t, unlock())
	unlock, err = store.Lock(ctx, "test", uuid.NewString())
	must(t, err)
	must(t, unlock())
	if file, err := store.Read(ctx); err != nil || string(file.Raw) != aStateWithResources {
		t.Fatalf("read %v, %v", file, err)
	}

	for _, l := range []state.Location{at("used", "blue"), at("used/below", ""), at("gone", ""), at("gone", "blue"), at("removed", "")} {
		must(t, open(l).Replace(ctx, []byte(aStateWithResources)))
	}
	must(t, open(at("destroyed", "")).Replace(ctx, []byte(aState)))
	must(t, open(at("removed", "")).Remove(ctx))
	pager.pages.Store(0)
	strays, err := quickClient().Strays(ctx, used, []state.Location{used})
	must(t, err)
	var got, want []string
	for _, stray := range strays {
		must(t, stray.Err)
		got = append(got, stray.Place)
	}
	for _, l := range []state.Location{at("used/below", ""), at("gone", ""), at("gone", "blue")} {
		want = append(want, open(l).String())
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) || pager.pages.Load() < 3 {
		t.Errorf("got %q from %d pages, want %q", got, pager.pages.Load(), want)
	}
}

func TestLocalStoreKeepsTheEngineOut(t *testing.T) {
	t.Parallel()
	dir, env := t.TempDir(), cloudtest.Env(t)
	write(t, dir, "main.tf", `output "id" { value = 1 }`)
	store, err := quickClient().OpenStore(t.Context(), state.Location{Config: parse(t, fmt.Sprintf("path = %q", write(t, dir, "terraform.tfstate", aState)))})
	must(t, err)
	unlock, err := store.Lock(t.Context(), "test", uuid.NewString())
	must(t, err)
	_, err = store.Read(t.Context()) // closing another descriptor of the file would end an ordinary record lock
	must(t, err)
	for _, tool := range []string{"tofu", "terraform"} {
		wantError(t, proc.Run(t.Context(), proc.Command{Path: tool, Args: []string{"plan", "-no-color"}, Dir: dir, Env: env}), "Error acquiring the state lock")
	}
	must(t, unlock())
	cloudtest.Run(t, dir, env, "tofu", "plan")
}
