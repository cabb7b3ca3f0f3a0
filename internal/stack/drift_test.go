package stack

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/fsouza/fake-gcs-server/fakestorage"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/dev/cloudtest/gcstest"
	"furrow/internal/sys/console"
	"furrow/internal/unit"
)

const usedState = `{"version": 4, "lineage": "x", "resources": [{"mode": "managed", "type": "a", "name": "b", "instances": [{}]}]}`

// expectOrphan looks for drift in a unit that was never applied, beside one that is not selected. No engine may start,
// since its init would write a state.
func (h history) expectOrphan(config func(name string) string, place string) {
	h.commit(map[string]string{"new": config("new"), "other": config("other")})
	x := &trial{}
	x.console = console.New(console.Options{Dir: h.dir}, nil, &x.printed, &x.printed)
	conclusion, err := Drift{Console: x.console, Orphans: true, Settings: Settings{
		Env: h.env, CacheDir: h.t.TempDir(), Unit: unit.Settings{StartDir: h.dir, ProcessDir: h.dir, Engine: filepath.Join(h.dir, "missing", "tofu")},
		Config: ConfigSettings{Path: h.dir}, Select: SelectSettings{Many: true, Filters: []string{"new"}},
	}}.Run(h.t.Context())
	x.console.Close()
	for _, want := range []string{"it has no state yet", "Orphaned states: 1.", place + ": a.b\n"} {
		if err != nil || !conclusion.Changes || !strings.Contains(x.printed.String(), want) {
			h.t.Fatalf("%v, %+v, and it should print %q:\n%s", err, conclusion, want, &x.printed)
		}
	}
}

func TestOrphansInGCS(t *testing.T) {
	h := newHistory(t)
	gcs, env := gcstest.Start(t)
	h.env = h.env.With(env)
	for _, name := range []string{"other/default.tfstate", "other/blue.tfstate", "gone/default.tfstate"} {
		gcs.CreateObject(fakestorage.Object{ObjectAttrs: fakestorage.ObjectAttrs{BucketName: "states", Name: name}, Content: []byte(usedState)})
	}
	h.expectOrphan(func(name string) string { return stateIn("gcs", `bucket = "states", prefix = "`+name+`"`) }, "states/gone/default.tfstate")
	// A setting that furrow does not know leaves reading to the engine, which must not start all the same.
	h.expectOrphan(func(name string) string {
		return stateIn("gcs", `bucket = "states", newer = true, prefix = "`+name+`"`)
	}, "states/gone/default.tfstate")
}

func TestOrphansInAzure(t *testing.T) {
	h := newHistory(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	address, blobs := cloudtest.Azurite(t)
	h.env = h.env.With(cloudtest.Azure(t, blobs))
	key, err := container.NewSharedKeyCredential(cloudtest.AzureAccount, cloudtest.AzureKey)
	must(err)
	states, err := container.NewClientWithSharedKeyCredential(address+"/"+cloudtest.AzureAccount+"/states", key, nil)
	must(err)
	_, err = states.Create(t.Context(), nil)
	must(err)
	for _, name := range []string{"other.tfstate", "other.tfstateenv:blue", "gone.tfstate"} {
		_, err = states.NewBlockBlobClient(name).UploadBuffer(t.Context(), []byte(usedState), nil)
		must(err)
	}
	token, err := sas.BlobSignatureValues{ContainerName: "states", Permissions: "rl", ExpiryTime: time.Now().Add(time.Hour)}.SignWithSharedKey(key)
	must(err)
	h.expectOrphan(func(name string) string {
		return stateIn("azurerm", fmt.Sprintf(`storage_account_name = %q, container_name = "states", key = "%s.tfstate", sas_token = %q`,
			cloudtest.AzureAccount, name, token.Encode()))
	}, "states/gone.tfstate")
}

func TestTheFolderOfALocalState(t *testing.T) {
	search := orphanSearch{Repository: &Repository{Settings: Settings{Unit: unit.Settings{StartDir: "/r/live"}}}}
	for file, want := range map[string]string{
		"/r/live/prod/db/.terragrunt-cache/a/b/terraform.tfstate": "/r/live",
		"/r/states/prod/db/tofu.tfstate":                          "/r/states",
		"/r/states/prod/db.tfstate":                               "/r/states",
		"/r/states/prod-db.tfstate":                               "/r/states",
		"/r/live/prod/.state/db.tfstate":                          "/r/live/prod/.state",
	} {
		if got := search.folderOf(filepath.FromSlash("/r/live/prod/db"), filepath.FromSlash(file)); filepath.ToSlash(got) != want {
			t.Errorf("%s: got %s, want %s", file, got, want)
		}
	}
}
