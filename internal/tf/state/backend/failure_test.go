package backend

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/sys/cloud"
	"furrow/internal/tf/state"
)

const urlSecret = "s3cr3t"

// remotes points a state of each backend at a handler.
func remotes() map[string]func(*testing.T, http.Handler) state.Location {
	listen := func(t *testing.T, handler http.Handler) string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	return map[string]func(*testing.T, http.Handler) state.Location{
		"s3": func(t *testing.T, h http.Handler) state.Location {
			return state.Location{Backend: "s3", Env: cloudtest.AWS(t, listen(t, h)), Config: parse(t, `bucket = "b", key = "k"`)}
		},
		"gcs": func(t *testing.T, h http.Handler) state.Location {
			config := `bucket = "b", access_token = "t", storage_custom_endpoint = "` + listen(t, h) + `/storage/v1/"`
			return state.Location{Backend: "gcs", Env: cloudtest.Env(t), Config: parse(t, config)}
		},
		"azurerm": func(t *testing.T, h http.Handler) state.Location {
			config := `storage_account_name = "` + cloudtest.AzureAccount + `", container_name = "c", key = "k", sas_token = "sig=` + urlSecret + `"`
			return state.Location{Backend: "azurerm", Env: cloudtest.Azure(t, h), Config: parse(t, config)}
		},
		"http": func(t *testing.T, h http.Handler) state.Location {
			return state.Location{Backend: "http", Env: cloudtest.Env(t), Config: parse(t, `address = "`+listen(t, h)+`/k?token=`+urlSecret+`"`)}
		},
	}
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
}

func TestFailuresEndInARetryOrAnError(t *testing.T) {
	faults := []struct {
		name      string
		answer    http.HandlerFunc
		transient bool
		message   string
	}{
		{"throttled", refuse(http.StatusServiceUnavailable, "SlowDown"), true, "503"},
		{"too many requests", refuse(http.StatusTooManyRequests, "TooManyRequestsException"), true, "429"},
		{"server error", refuse(http.StatusInternalServerError, "InternalError"), true, "500"},
		{"denied", refuse(http.StatusForbidden, "AccessDenied"), false, "403"},
		{"connection dropped", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true, "reading the state"},
		{"body cut", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(aState)))
			fmt.Fprint(w, aState[:40])
		}, true, "cut short"},
		{"body missing", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(aState)))
		}, true, "cut short"},
		{"half a state", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, aState[:40]) }, true, "cut short"},
	}
	for backend, remote := range remotes() {
		for _, fault := range faults {
			t.Run(backend+"/"+fault.name, func(t *testing.T) {
				t.Parallel()
				var failures atomic.Int32
				ref := remote(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if failures.Add(-1) >= 0 {
						fault.answer(w, r)
					} else {
						http.ServeContent(w, r, "", time.Time{}, strings.NewReader(aState))
					}
				}))
				client := quickClient()

				failures.Store(2)
				if stored, err := client.ReadState(t.Context(), ref); fault.transient && (err != nil || rawText(stored) != aState) {
					t.Errorf("after two failures: got %q and %v, want the state", rawText(stored), err)
				}

				const forEver = 1000
				failures.Store(forEver)
				_, err := client.ReadState(t.Context(), ref)
				wantError(t, err, fault.message)
				if errors.Is(err, ErrNoState) || errors.Is(err, ErrUseEngine) || strings.Contains(err.Error(), urlSecret) {
					t.Errorf("got %v, want a plain failure with no secret", err)
				}
				if requests := forEver - failures.Load(); requests > 30 || !fault.transient && requests > 1 {
					t.Errorf("made %d requests", requests)
				}
			})
		}
	}
}

func TestAStrangers404IsNotNoState(t *testing.T) {
	for _, backend := range []string{"s3", "gcs", "azurerm"} {
		_, err := quickClient().ReadState(t.Context(), remotes()[backend](t, http.NotFoundHandler()))
		if err == nil || errors.Is(err, ErrNoState) {
			t.Errorf("%s: got %v, want a failure", backend, err)
		}
	}
}

// whoAsks serves a state that holds the credentials with which it was asked for.
func whoAsks(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, `{"version": 4, "asked_by": %q}`, r.Header.Get("Authorization"))
}

func TestS3UsesOnlyTheUnitsCredentials(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "PROCESS")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "process")
	t.Setenv("AWS_PROFILE", "missing")
	t.Setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:1")
	server := httptest.NewServer(http.HandlerFunc(whoAsks))
	defer server.Close()
	env := cloudtest.Env(t)
	program := write(t, env["HOME"], "keys", "#!/bin/sh\n"+`echo "{\"Version\": 1, \"AccessKeyId\": \"$TEAM\", \"SecretAccessKey\": \"s\"}"`)
	write(t, env["HOME"], "own", "[own]\naws_access_key_id = FILE\naws_secret_access_key = s\n")
	write(t, env["HOME"], ".aws/config", "[default]\nendpoint_url = "+server.URL+"\n[profile program]\ncredential_process = "+program+"\nendpoint_url = "+server.URL)
	client := quickClient()
	read := func(config string, variables map[string]string) (string, error) {
		stored, err := client.ReadState(t.Context(), state.Location{
			Backend: "s3", Dir: env["HOME"], Env: env.With(variables), Config: parse(t, `bucket = "b", key = "k", region = "r", `+config),
		})
		return rawText(stored), err
	}

	var units sync.WaitGroup
	for _, c := range []struct {
		want, config string
		variables    map[string]string
	}{
		{"ENV", ``, map[string]string{"AWS_ACCESS_KEY_ID": "ENV", "AWS_SECRET_ACCESS_KEY": "s"}},
		{"CONFIG", `access_key = "CONFIG", secret_key = "s"`, map[string]string{"AWS_ACCESS_KEY_ID": "ENV", "AWS_SECRET_ACCESS_KEY": "s"}},
		{"FILE", `profile = "own", shared_credentials_files = ["~/own"], endpoints = { s3 = "` + server.URL + `" }`, nil},
		{"FILE", `profile = "own", endpoints = { s3 = "` + server.URL + `" }`, map[string]string{"AWS_SHARED_CREDENTIALS_FILE": "own"}},
		{"RED", `profile = "program"`, map[string]string{"TEAM": "RED"}},
		{"BLUE", `profile = "program"`, map[string]string{"TEAM": "BLUE"}},
	} {
		units.Go(func() {
			if got, err := read(c.config, c.variables); err != nil || !strings.Contains(got, "Credential="+c.want+"/") {
				t.Errorf("got %s and %v, want a request by %s", got, err, c.want)
			}
		})
	}
	units.Wait()
	_, err := read("", nil)
	wantError(t, err, "getting AWS credentials")
	if _, err := read(`profile = "own", access_key = "CONFIG", secret_key = "s"`, nil); !errors.Is(err, ErrUseEngine) {
		t.Errorf("with a profile and keys: got %v, want ErrUseEngine", err)
	}

	// The backend commands cannot ask the engine. They take the keys from the settings, and the endpoint from the profile.
	write(t, env["HOME"], "config", "[profile program]\ncredential_process = false\nendpoint_url = "+server.URL+"\n[default]\nendpoint_url = "+server.URL+"/other")
	_, place := s3Ref(t, env, `bucket = "b", profile = "program", access_key = "CONFIG", secret_key = "s", shared_config_files = ["~/config"]`)
	if got, err := place.read(t.Context()); !strings.Contains(string(got), "Credential=CONFIG/") || place.session.Endpoint(cloud.S3) != server.URL {
		t.Errorf("got %s and %v from %s", got, err, place.session.Endpoint(cloud.S3))
	}
}

func TestS3FollowsATemporaryRedirect(t *testing.T) {
	ref := remotes()["s3"](t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/moved" {
			http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
			return
		}
		fmt.Fprint(w, aState)
	}))
	if stored, err := quickClient().ReadState(t.Context(), ref); rawText(stored) != aState {
		t.Errorf("got %q and %v, want the state", rawText(stored), err)
	}
}

func TestABucketThatCanBeListedExists(t *testing.T) {
	ref := remotes()["s3"](t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("list-type") {
			fmt.Fprint(w, "<ListBucketResult/>")
		} else {
			refuse(http.StatusNotFound, "NoSuchBucket")(w, r)
		}
	}))
	if _, err := quickClient().ReadState(t.Context(), ref); !errors.Is(err, ErrNoState) {
		t.Errorf("got %v, want ErrNoState", err)
	}
}

func TestGCSUsesOnlyTheUnitsCredentials(t *testing.T) {
	var exchanges atomic.Int32
	routes := http.NewServeMux()
	routes.HandleFunc("/", whoAsks)
	routes.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		exchanges.Add(1)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "for-%s", "expires_in": 3600}`, r.FormValue("refresh_token"))
	})
	server := httptest.NewServer(routes)
	defer server.Close()
	user := func(name string) string {
		return fmt.Sprintf(`{"type": "external_account_authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": %q, "token_url": %q}`, name, server.URL+"/token")
	}
	env := cloudtest.Env(t).With(map[string]string{"GOOGLE_STORAGE_CUSTOM_ENDPOINT": server.URL + "/storage/v1/"})
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", write(t, t.TempDir(), "process.json", user("process")))
	t.Setenv("STORAGE_EMULATOR_HOST", "127.0.0.1:1")
	client := quickClient()
	for range 2 {
		for want, variables := range map[string]map[string]string{
			"Bearer given":       {"GOOGLE_OAUTH_ACCESS_TOKEN": "given", "GOOGLE_CREDENTIALS": user("unused")},
			"Bearer for-inline":  {"GOOGLE_CREDENTIALS": user("inline")},
			"Bearer for-default": {"GOOGLE_APPLICATION_CREDENTIALS": write(t, env["HOME"], "default.json", user("default"))},
		} {
			stored, err := client.ReadState(t.Context(), state.Location{Backend: "gcs", Env: env.With(variables), Config: parse(t, `bucket = "b"`)})
			if err != nil || !strings.Contains(rawText(stored), want) {
				t.Errorf("got %s and %v, want a request with %s", rawText(stored), err, want)
			}
		}
	}
	if got := exchanges.Load(); got != 2 {
		t.Errorf("asked for %d tokens, want one for each of the 2 users", got)
	}
	_, err := client.ReadState(t.Context(), state.Location{Backend: "gcs", Env: env, Config: parse(t, `bucket = "b"`)})
	wantError(t, err, "getting Google credentials")
}

func TestS3TrustsOnlyWhatItIsTold(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(whoAsks))
	defer server.Close()
	dir := t.TempDir()
	write(t, dir, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	for config, trusted := range map[string]bool{`max_retries = 0`: false, `custom_ca_bundle = "ca.pem"`: true, `insecure = true`: true} {
		ref := state.Location{Backend: "s3", Dir: dir, Env: cloudtest.AWS(t, server.URL), Config: parse(t, `bucket = "b", key = "k", `+config)}
		if _, err := quickClient().ReadState(t.Context(), ref); trusted {
			must(t, err)
		} else {
			wantError(t, err, "certificate")
		}
	}
}

// The emulators serve an object whether or not its key comes with the request.
func TestCustomerKeysAreSent(t *testing.T) {
	key := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))
	for backend, c := range map[string]struct{ header, config string }{
		"s3":  {"X-Amz-Server-Side-Encryption-Customer-Key", `encrypt = true, sse_customer_key = "` + key + `"`},
		"gcs": {"X-Goog-Encryption-Key", `encryption_key = "` + key + `"`},
	} {
		ref := remotes()[backend](t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `{"version": 4, "key": %q}`, r.Header.Get(c.header))
		}))
		maps.Copy(ref.Config, parse(t, c.config))
		if stored, err := quickClient().ReadState(t.Context(), ref); !strings.Contains(rawText(stored), key) {
			t.Errorf("%s: got %s and %v, want a request with the key", backend, rawText(stored), err)
		}
	}
}

func TestAFailedAzureLookupIsNotRemembered(t *testing.T) {
	ref := remotes()["azurerm"](t, http.HandlerFunc(whoAsks))
	distrustful := ref
	distrustful.Env = ref.Env.With(map[string]string{"SSL_CERT_FILE": ""})
	client := quickClient()
	_, err := client.ReadState(t.Context(), distrustful)
	wantError(t, err, "certificate")
	_, err = client.ReadState(t.Context(), ref)
	must(t, err)
}

// S3 refuses even to describe such an object to a request without its key.
func TestWorkspacesAreFoundWithACustomerKey(t *testing.T) {
	ref := remotes()["s3"](t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodHead {
			fmt.Fprint(w, "<ListBucketResult/>")
		} else if r.Header.Get("X-Amz-Server-Side-Encryption-Customer-Key") == "" {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	maps.Copy(ref.Config, parse(t, `encrypt = true, sse_customer_key = "`+base64.StdEncoding.EncodeToString(make([]byte, 32))+`"`))
	place, err := quickClient().openManaged(t.Context(), ref)
	must(t, err)
	if names, err := place.workspaces(t.Context()); !slices.Equal(names, []string{state.DefaultWorkspace}) {
		t.Errorf("got %q and %v, want the default workspace", names, err)
	}
}

func TestS3CreatesABucketAsItsNameAndSettingsSay(t *testing.T) {
	const rest = `, key = "k", region = "eu-west-1", use_path_style = true, s3_bucket_tags = { a = "b" }, skip_bucket_versioning = true, ` +
		`skip_bucket_ssencryption = true, skip_bucket_enforced_tls = true, skip_bucket_public_access_blocking = true`
	const skips = `, skip_object_ownership = true, skip_location_constraint = true, skip_bucket_tagging = true, skip_accesslogging_bucket_policy = true`
	for config, want := range map[string]string{
		`bucket = "b"`:                           `owner "ObjectWriter", namespace "", located true, tagged`,
		`bucket = "b"` + skips:                   `owner "", namespace "", located false`,
		`bucket = "b-111122223333-eu-west-1-an"`: `owner "ObjectWriter", namespace "account-regional", located true, tagged`,
		`bucket = "b-111122223333-us-east-1-an"`: "",
	} {
		var got string
		ref := remotes()["s3"](t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Query().Has("tagging"):
				got += ", tagged"
			case r.Method == http.MethodPut:
				got = fmt.Sprintf("owner %q, namespace %q, located %t", r.Header.Get("X-Amz-Object-Ownership"), r.Header.Get("X-Amz-Bucket-Namespace"), r.ContentLength > 0)
			case got == "":
				w.WriteHeader(http.StatusNotFound)
			}
		}))
		ref.Config = parse(t, config+rest)
		if err := quickClient().Bootstrap(t.Context(), ref, Policy{}); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %s and %v, want %s", config, got, err, want)
		}
		if args := strings.Join(InitArgs("s3", ref.Config), " "); strings.Contains(args, "skip_") {
			t.Errorf("the engine gets %s", args)
		}
	}
}

func TestAzureLeavesEncryptionByVariableToTheEngine(t *testing.T) {
	for _, name := range []string{"ARM_CUSTOMER_PROVIDED_KEY", "ARM_ENCRYPTION_SCOPE"} {
		ref := remotes()["azurerm"](t, refuse(http.StatusConflict, "BlobUsesCustomerSpecifiedEncryption"))
		ref.Env = ref.Env.With(map[string]string{name: "set"})
		if _, err := quickClient().OpenStore(t.Context(), ref); !errors.Is(err, ErrUseEngine) {
			t.Errorf("%s: got %v, want ErrUseEngine", name, err)
		}
	}
}
