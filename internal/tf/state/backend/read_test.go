package backend

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/fsouza/fake-gcs-server/fakestorage"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/dev/cloudtest/gcstest"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state"
)

const outputsModule = `
output "workspace" { value = terraform.workspace }
output "big" { value = 12345678901234567890 }
output "nested" { value = { set = toset(["b", "é"]), none = null } }
output "secret" {
  value     = "hidden"
  sensitive = true
}`

// agrees applies a module in a workspace, and compares the direct read with the engine's.
func agrees(t *testing.T, tool string, ref state.Location) {
	t.Helper()
	ref.Dir = t.TempDir()
	if _, err := quickClient().ReadState(t.Context(), ref); !errors.Is(err, ErrNoState) {
		t.Fatalf("before the first apply: got %v, want ErrNoState", err)
	}
	file, err := File(ref.Backend, ref.Config, nil)
	must(t, err)
	write(t, ref.Dir, "main.tf", string(file)+outputsModule)
	cloudtest.Run(t, ref.Dir, ref.Env, tool, "init")
	if ref.Workspace != "" {
		cloudtest.Run(t, ref.Dir, ref.Env, tool, "workspace", "new", ref.Workspace)
	}
	cloudtest.Run(t, ref.Dir, ref.Env, tool, "apply", "-auto-approve")
	printed, err := state.ParseOutputs(cloudtest.Run(t, ref.Dir, ref.Env, tool, "output", "-json"))
	must(t, err)
	want, err := printed.Lazy().Whole()
	must(t, err)

	stored, err := quickClient().ReadState(t.Context(), ref)
	must(t, err)
	got, err := stored.Outputs.Lazy().Whole()
	must(t, err)
	if !got.RawEquals(want) || got.GetAttr("workspace").AsString() != ref.WorkspaceName() {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func TestLocalAgreesWithEngine(t *testing.T) {
	t.Parallel()
	env := cloudtest.Env(t)
	agrees(t, "tofu", state.Location{Backend: "local", Env: env, Config: parse(t, `path = "a b/é.tfstate"`)})
	agrees(t, "tofu", state.Location{Backend: "local", Env: env, Config: parse(t, `path = "unused"`), Workspace: "blue"})
	agrees(t, "terraform", state.Location{Backend: "local", Env: env, Config: parse(t, `workspace_dir = "spaces"`), Workspace: "blue"})
}

func s3Agrees(t *testing.T, env proc.Env) {
	const common = `bucket = "agree", region = "eu-west-1", skip_bucket_enforced_tls = true, `
	customerKey := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))
	for _, c := range []struct{ tool, workspace, config string }{
		{"tofu", "", `key = "a b/é+.tfstate", dynamodb_table = "agree", encrypt = true, sse_customer_key = "` + customerKey + `"`},
		{"tofu", "blue", `key = "k", use_lockfile = true, assume_role = { role_arn = "arn:aws:iam::123456789012:role/state" }`},
		{"tofu", "green", `key = "k", workspace_key_prefix = ""`},
		{"terraform", "blue", `key = "k", workspace_key_prefix = "teams/a", allowed_account_ids = ["123456789012"]`},
	} {
		ref := state.Location{Backend: "s3", Env: env, Config: parse(t, common+c.config), Workspace: c.workspace}
		must(t, quickClient().Bootstrap(t.Context(), ref, Policy{}))
		agrees(t, c.tool, ref)
	}
}

func TestGCSAgreesWithEngine(t *testing.T) {
	t.Parallel()
	gcs, env := gcstest.Start(t)
	_, err := quickClient().ReadState(t.Context(), state.Location{Backend: "gcs", Env: env, Config: parse(t, `bucket = "agree"`)})
	if !errors.Is(err, ErrNoBucket) {
		t.Fatalf("got %v, want ErrNoBucket", err)
	}
	gcs.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "agree"})
	agrees(t, "tofu", state.Location{Backend: "gcs", Env: env, Config: parse(t, `bucket = "agree", prefix = "/a b/é/", project = "p"`)})
	agrees(t, "terraform", state.Location{Backend: "gcs", Env: env, Config: parse(t, `bucket = "agree"`), Workspace: "blue"})
}

func TestAzureAgreesWithEngine(t *testing.T) {
	t.Parallel()
	address, blobs := cloudtest.Azurite(t)
	env := cloudtest.Azure(t, blobs)
	const common = `storage_account_name = "` + cloudtest.AzureAccount + `", container_name = "states", key = "live/app.tfstate"`
	withKey := state.Location{Backend: "azurerm", Env: env.With(map[string]string{"ARM_ACCESS_KEY": cloudtest.AzureKey}), Config: parse(t, common)}
	if _, err := quickClient().ReadState(t.Context(), withKey); !errors.Is(err, ErrNoBucket) {
		t.Fatalf("got %v, want ErrNoBucket", err)
	}
	key, err := container.NewSharedKeyCredential(cloudtest.AzureAccount, cloudtest.AzureKey)
	must(t, err)
	states, err := container.NewClientWithSharedKeyCredential(address+"/"+cloudtest.AzureAccount+"/states", key, nil)
	must(t, err)
	_, err = states.Create(t.Context(), nil)
	must(t, err)
	token, err := sas.BlobSignatureValues{ContainerName: "states", Permissions: "racwdl", ExpiryTime: time.Now().Add(time.Hour)}.SignWithSharedKey(key)
	must(t, err)

	public := withKey
	public.Env, public.Workspace = withKey.Env.With(map[string]string{"ARM_METADATA_HOSTNAME": "", "ARM_METADATA_HOST": ""}), "green"
	agrees(t, "terraform", withKey)
	agrees(t, "tofu", public) // Not every OpenTofu takes the storage domain from a private cloud.
	agrees(t, "terraform", state.Location{Backend: "azurerm", Env: env, Config: parse(t, fmt.Sprintf("%s, sas_token = %q", common, "?"+token.Encode())), Workspace: "blue"})
}

func TestHTTPAgreesWithEngine(t *testing.T) {
	t.Parallel()
	var states sync.Map
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		state, found := states.Load(r.URL.Path)
		switch {
		case user+":"+password != "ann:pw" && r.Header.Get("X-Token") != "t":
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodPost:
			body, _ := io.ReadAll(r.Body)
			states.Store(r.URL.Path, body)
		case found:
			fmt.Fprintf(w, "%s", state)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer server.Close()
	env := cloudtest.Env(t).With(map[string]string{"TF_HTTP_ADDRESS": server.URL + "/a"})
	agrees(t, "terraform", state.Location{
		Backend: "http", Env: env.With(map[string]string{"TF_HTTP_PASSWORD": "pw"}), Config: parse(t, `username = "ann", skip_cert_verification = true`),
	})
	agrees(t, "tofu", state.Location{
		Backend: "http", Env: env, Config: parse(t, `address = "`+server.URL+`/b", headers = { X-Token = "t" }, skip_cert_verification = true`),
	})
	_, err := quickClient().ReadState(t.Context(), state.Location{Backend: "http", Env: env})
	wantError(t, err, "certificate")
}

func TestWhatIsLeftToTheEngine(t *testing.T) {
	const (
		s3    = `bucket = "b", key = "k", region = "r", `
		azure = `storage_account_name = "a", container_name = "c", key = "k", `
	)
	dir := t.TempDir()
	for _, c := range []struct{ backend, config, workspace string }{
		{"consul", ``, ""},
		{"local", `path = ["a"]`, ""},
		{"s3", `bucket = "b"`, ""},
		{"s3", `bucket = "b", key = "./k", region = "r"`, ""},
		{"s3", s3 + `sts_region = "other"`, ""},
		{"s3", s3 + `profile = "with keys in the environment"`, ""},
		{"s3", s3 + `encrypt = "yes"`, ""},
		{"s3", s3 + `assume_role = { role_arn = "r", new_setting = 1 }`, ""},
		{"s3", s3 + `endpoints = { sso = "x" }`, ""},
		{"gcs", `bucket = "b", universe_domain = "x"`, ""},
		{"azurerm", azure + `use_azuread_auth = true`, ""},
		{"azurerm", azure + `resource_group_name = "g"`, ""},
		{"azurerm", azure + `access_key = "a2V5", sas_token = "sig=s"`, ""},
		{"azurerm", azure + `use_azuread_auth = true, tenant_id = "t", client_id = "c", client_secret = "s", use_oidc = true`, ""},
		{"azurerm", azure + `access_key = "a2V5", environment = "moon"`, ""},
		{"http", `address = "http://127.0.0.1:1"`, "blue"},
		{"http", ``, ""},
	} {
		ref := state.Location{Backend: c.backend, Config: parse(t, c.config), Workspace: c.workspace, Dir: dir, Env: cloudtest.AWS(t, "http://127.0.0.1:1")}
		if _, err := quickClient().ReadState(t.Context(), ref); !errors.Is(err, ErrUseEngine) {
			t.Errorf("%v: got %v, want ErrUseEngine", c, err)
		}
	}
}

func TestBrokenLocalStateIsNotNoState(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "new", "")
	write(t, dir, "cut", aState[:40])
	write(t, dir, "emptied", "")
	write(t, dir, "emptied.backup", aState)
	write(t, dir, "folder/x", "")
	read := func(path string) error {
		_, err := quickClient().ReadState(t.Context(), state.Location{Backend: "local", Dir: dir, Config: parse(t, `path = "`+path+`"`)})
		return err
	}
	if err := read("new"); !errors.Is(err, ErrNoState) {
		t.Errorf("got %v, want ErrNoState", err)
	}
	for path, want := range map[string]string{"cut": "cut short", "emptied": "restore the backup", "folder": "directory"} {
		wantError(t, read(path), want)
	}
}

func rawText(file *state.File) string {
	if file == nil {
		return ""
	}
	return string(file.Raw)
}
