package backend

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/sas"
	"github.com/google/go-cmp/cmp"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state"
)

// fakeAzure stands in for Entra ID and the resource manager, of which there is no emulator, in front of Azurite.
type fakeAzure struct {
	http.ServeMux
	mu        sync.Mutex
	resources map[string]string // the body that was put, by path
	changes   []string          // the paths that were put, in order
}

const (
	azureGroup   = "/subscriptions/sub/resourceGroups/group"
	azureAccount = azureGroup + "/providers/Microsoft.Storage/storageAccounts/" + cloudtest.AzureAccount
	azureService = azureAccount + "/blobServices/default"
)

func startAzure(t *testing.T) (*fakeAzure, proc.Env) {
	address, blobs := cloudtest.Azurite(t)
	key, err := container.NewSharedKeyCredential(cloudtest.AzureAccount, cloudtest.AzureKey)
	must(t, err)
	signature, err := sas.AccountSignatureValues{Permissions: "rwdlac", ResourceTypes: "sco", ExpiryTime: time.Now().Add(time.Hour)}.SignWithSharedKey(key)
	must(t, err)
	token := "x." + base64.RawURLEncoding.EncodeToString([]byte(`{"oid": "pipeline", "idtyp": "app"}`)) + "."

	f := &fakeAzure{resources: map[string]string{}}
	f.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+token+"storage" { // Azurite takes tokens only with TLS of its own.
			r.Header.Del("Authorization")
			r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+signature.Encode(), "&")
		}
		blobs.ServeHTTP(w, r)
	})
	f.HandleFunc("/tenant/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer": "%[1]s/v2.0", "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/oauth2/v2.0/token"}`, "https://"+r.Host+"/tenant")
	})
	f.HandleFunc("/tenant/oauth2/v2.0/token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("client_secret") != urlSecret && r.FormValue("client_assertion") != "proof" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error": "invalid_client"}`)
			return
		}
		audience := "manager"
		if strings.Contains(r.FormValue("scope"), "storage") {
			audience = "storage"
		}
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, token+audience)
	})
	f.HandleFunc("/actions", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer job" && r.FormValue("audience") == "api://AzureADTokenExchange" {
			fmt.Fprint(w, `{"value": "proof"}`)
		}
	})
	f.HandleFunc("/subscriptions/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token+"manager" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if name, ok := strings.CutPrefix(r.URL.Path, azureService+"/containers/"); ok && r.Method == http.MethodPut {
			created, _ := container.NewClientWithSharedKeyCredential(address+"/"+cloudtest.AzureAccount+"/"+name, key, nil)
			if _, err := created.Create(r.Context(), nil); err != nil {
				t.Error(err)
			}
		}
		f.manage(w, r)
	})
	return f, cloudtest.Azure(t, f)
}

func (f *fakeAzure) manage(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	path := regexp.MustCompile(`roleAssignments/.*`).ReplaceAllString(r.URL.Path, "roleAssignments")
	switch stored := f.resources[path]; {
	case r.Method == http.MethodPut:
		body, _ := io.ReadAll(r.Body)
		f.resources[path], f.changes = string(body), append(f.changes, path)
		fmt.Fprint(w, "{}")
	case strings.HasSuffix(path, "/listKeys"):
		fmt.Fprintf(w, `{"keys": [{"value": %q}]}`, cloudtest.AzureKey)
	case strings.HasSuffix(path, "/roleAssignments"):
		fmt.Fprintf(w, `{"value": [%s]}`, stored)
	case stored != "":
		fmt.Fprint(w, stored)
	case path == azureService:
		fmt.Fprint(w, `{"properties": {"changeFeed": {"enabled": true}}}`)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

// TestAzure shares one emulator. Each part has containers of its own.
func TestAzure(t *testing.T) {
	t.Parallel()
	fake, env := startAzure(t)
	ref := func(config string) state.Location {
		return state.Location{Backend: "azurerm", Env: env, Dir: t.TempDir(), Config: parse(t, `storage_account_name = "`+cloudtest.AzureAccount+`", key = "k", `+config)}
	}
	const (
		principal = `tenant_id = "tenant", client_id = "client", `
		managing  = principal + `client_secret = "` + urlSecret + `", subscription_id = "sub", resource_group_name = "group", `
		withKey   = `access_key = "` + cloudtest.AzureKey + `", `
	)

	t.Run("bootstraps", func(t *testing.T) {
		const config = managing + `container_name = "made", enable_soft_delete = true, assign_blob_data_role = true, tags = { team = "a" }, `
		wantError(t, quickClient().Bootstrap(t.Context(), ref(config), Policy{}), "needs location")
		wantError(t, quickClient().Bootstrap(t.Context(), ref(config+`location = "north"`), Policy{Require: true}), "forbids creating")
		for range 2 {
			must(t, quickClient().Bootstrap(t.Context(), ref(config+`location = "north"`), Policy{}))
		}
		roles := azureAccount + "/providers/Microsoft.Authorization/roleAssignments"
		if diff := cmp.Diff([]string{azureGroup, azureAccount, azureService, azureService, roles, azureService + "/containers/made"}, fake.changes); diff != "" {
			t.Errorf("changes (-want +got):\n%s", diff)
		}
		for path, wanted := range map[string][]string{
			azureAccount: {`"allowBlobPublicAccess":false`, `"minimumTlsVersion":"TLS1_2"`, `"Standard_LRS"`, `"team":"a"`},
			azureService: {`"isVersioningEnabled":true`, `"deleteRetentionPolicy":{"enabled":true,"days":7}`, `"changeFeed"`},
			roles:        {`"principalId":"pipeline"`, blobContributor},
		} {
			if slices.ContainsFunc(wanted, func(text string) bool { return !strings.Contains(fake.resources[path], text) }) {
				t.Errorf("%s is %s, want it to hold %q", path, fake.resources[path], wanted)
			}
		}
	})

	t.Run("reads as a service principal", func(t *testing.T) {
		put(t, ref(withKey+`container_name = "read"`), "", aState)
		const config = principal + `container_name = "read", use_azuread_auth = true, `
		for _, signIn := range []string{
			`client_secret = "` + urlSecret + `"`,
			`use_oidc = true, oidc_token_file_path = "token"`,
			`use_oidc = true, oidc_request_token = "job", oidc_request_url = "https://` + env["ARM_METADATA_HOST"] + `/actions"`,
		} {
			place := ref(config + signIn)
			write(t, place.Dir, "token", "proof\n")
			if got, err := quickClient().ReadState(t.Context(), place); rawText(got) != aState {
				t.Errorf("with %s: got %q and %v, want the state", signIn, rawText(got), err)
			}
		}
		_, err := quickClient().ReadState(t.Context(), ref(config+`client_secret = "outdated"`))
		if !errors.Is(err, ErrUseEngine) || strings.Contains(err.Error(), "outdated") {
			t.Errorf("got %v, want ErrUseEngine without the secret", err)
		}
	})

	t.Run("moves and deletes", func(t *testing.T) {
		from, to := ref(withKey+`container_name = "from"`), ref(managing+`container_name = "onto", location = "north", use_azuread_auth = true`)
		var holder *azureLock
		movesAndDeletes(t, from, to, func(locked bool) {
			if !locked {
				must(t, holder.erase(t.Context(), nil))
				return
			}
			place, err := quickClient().openAzure(t.Context(), from)
			must(t, err)
			holder = &azureLock{state: place}
			must(t, holder.write(t.Context(), []byte(`{"ID": "6f1d3c52-0c1e-4b8e-9a57-3f0c2f6f9a10", "Who": "ann"}`)))

			file, err := File(from.Backend, from.Config, nil)
			must(t, err)
			write(t, from.Dir, "main.tf", string(file))
			cloudtest.Run(t, from.Dir, env, "terraform", "init")
			if said := cloudtest.Run(t, from.Dir, env, "sh", "-c", "terraform plan -no-color 2>&1; true"); !strings.Contains(string(said), "ann") {
				t.Errorf("the engine does not see who holds the lock:\n%s", said)
			}
		})
	})

	t.Run("fetches the account's key", func(t *testing.T) {
		place := ref(managing + `container_name = "keyed", location = "north"`)
		put(t, place, "", aState)
		must(t, quickClient().Delete(t.Context(), place, Policy{}))
	})
}
