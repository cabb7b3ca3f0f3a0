package source

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"

	"furrow/internal/dev/cloudtest"
	"furrow/internal/sys/proc"
)

func archive(t *testing.T, contents contents) []byte {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for name, text := range contents {
		file, err := w.Create(name)
		check(t, err)
		_, err = file.Write([]byte(text))
		check(t, err)
	}
	check(t, w.Close())
	return data.Bytes()
}

func TestArchives(t *testing.T) {
	data := archive(t, contents{"app/main.tf": "1"})
	respond := func(w http.ResponseWriter) { _, _ = w.Write(data) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { respond(w) }))
	defer server.Close()
	s := newSite(t, server.URL+"/m.zip//app")
	s.sync()
	revision := s.last.Revision
	data = archive(t, contents{"app/next.tf": "2"})
	wantFiles(t, s.sync(), contents{"next.tf": "2"})
	if s.last.Revision == revision {
		t.Errorf("another archive has the same revision, %q", revision)
	}

	s.source += "?checksum=sha256:" + checksum(data)
	s.sync()
	pinned := s.source
	for want, broken := range map[string]func(http.ResponseWriter){
		"403": func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) },
		"429": func(w http.ResponseWriter) { refuse(w, http.StatusTooManyRequests) },
		"503": func(w http.ResponseWriter) { refuse(w, http.StatusServiceUnavailable) },
		"unexpected EOF": func(w http.ResponseWriter) {
			w.Header().Set("Content-Length", fmt.Sprint(len(data)))
			_, _ = w.Write(data[:20])
		},
		"not a valid zip": func(w http.ResponseWriter) { _, _ = w.Write([]byte("<html>")) },
		"contains '..'":   func(w http.ResponseWriter) { _, _ = w.Write(archive(t, contents{"../x": ""})) },
	} {
		respond = broken
		s.source = server.URL + "/m.zip//app"
		_, err := s.try()
		wantError(t, err, want)
		s.source = pinned // the machine's store has it
		s.sync()
	}
	if left, err := os.ReadDir(filepath.Join(s.cache, "sources/v1/scratch")); len(left) > 0 || err != nil {
		t.Fatalf("scratch folders were left: %v, %v", left, err)
	}

	write(t, s.dir, contents{"m.zip": string(data)})
	s.source = "./m.zip//app"
	wantFiles(t, s.sync(), contents{"next.tf": "2"})
}

func refuse(w http.ResponseWriter, status int) {
	w.Header().Set("Retry-After", "0")
	w.WriteHeader(status)
}

func TestABusyServerIsAskedAgain(t *testing.T) {
	refusals := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if len(refusals) == 0 {
			_, _ = w.Write(archive(t, contents{"main.tf": "1"}))
			return
		}
		refuse(w, refusals[0])
		refusals = refusals[1:]
	}))
	defer server.Close()
	wantFiles(t, newSite(t, server.URL+"/m.zip").sync(), contents{"main.tf": "1"})
}

func TestARetryDownloadsAgain(t *testing.T) {
	var data []byte
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }))
	defer server.Close()
	s := newSite(t, server.URL+"/m.zip")
	f := s.fetcher()
	defer func() { check(t, f.Close()) }()
	_, err := s.fetch(t.Context(), f)
	wantError(t, err, "not a valid zip")
	data = archive(t, contents{"main.tf": "1"})
	got, err := s.fetch(t.Context(), f)
	check(t, err)
	wantFiles(t, got, contents{"main.tf": "1"})
}

// serveRegistry serves the module a/b/c to the holder of a token. Version 2.0.0 lives in a git repository.
func serveRegistry(t *testing.T, s *site) (server *httptest.Server, host string) {
	repo := newRepository(t)
	repo.commit(contents{"module/sub/main.tf": "2.0.0"})
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"modules.v1": "/api/", "login.v1": {}}`)
	})
	mux.HandleFunc("/api/a/b/c/versions", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"modules": [{"versions": [{"version": "1.9.0"}, {"version": "2.0.0"}, {"version": "1.10.0"}, {"version": "3.0.0-rc1"}]}]}`)
	})
	mux.HandleFunc("/api/a/b/c/{version}/download", func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("version") == "2.0.0" {
			_, _ = fmt.Fprintf(w, `{"location": %q}`, repo.source()+"//module?ref=main")
			return
		}
		w.Header().Set("X-Terraform-Get", "/files/"+r.PathValue("version")+"//*?archive=zip")
		w.WriteHeader(http.StatusNoContent)
	})
	mux.HandleFunc("/files/{version}", func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(archive(t, contents{"top/sub/main.tf": r.PathValue("version")}))
	})
	server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/files/") == (r.Header.Get("Authorization") == "Bearer token") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.prepare = func(f *Fetcher) { f.client = server.Client() }
	return server, server.Listener.Addr().String()
}

func TestRegistry(t *testing.T) {
	s := newSite(t, "tfr:///a/b/c?version=1.9.0")
	server, host := serveRegistry(t, s)
	s.env["TG_TF_DEFAULT_REGISTRY_HOST"] = host
	_, err := s.try()
	wantError(t, err, "give a valid token for "+host)

	s.env["TG_TF_REGISTRY_TOKEN"] = "token"
	for constraint, want := range map[string]string{
		"": "2.0.0", "1.9.0": "1.9.0", "~> 1.0": "1.10.0", ">= 1, < 1.10": "1.9.0", "3.0.0-rc1": "3.0.0-rc1", "1.9": "1.9.0",
	} {
		s.source = "tfr:///a/b/c//sub?version=" + constraint
		wantFiles(t, s.sync(), contents{"main.tf": want})
	}
	for source, want := range map[string]string{
		"a/b/c?version=> 3": `none of the module's 4 versions meets "> 3"`, "a/b/c?version=new": "must be a version", "a/b/x": "404",
	} {
		s.source = "tfr://" + host + "/" + source
		_, err := s.try()
		wantError(t, err, want)
	}
	pinned, err := s.fetcher().Pin(t.Context(), "tfr:///a/b/c//sub", s.dir, s.env, Pin{})
	if pinned != "tfr:///a/b/c//sub?version=2.0.0" {
		t.Fatalf("pinned as %q: %v", pinned, err)
	}
	server.Close()
	s.source = "tfr://" + host + "/a/b/c//sub?version=1.10.0"
	wantFiles(t, s.sync(), contents{"main.tf": "1.10.0"})
}

func TestRegistryTokens(t *testing.T) {
	const host = "my-reg.example.test"
	env := proc.Env{"HOME": t.TempDir()}
	block := "\ufeff" + `provider_installation { dev_overrides { "a/b" = "/x" } }` + "\r\n" + `credentials "My-Reg.example.test" { token = %q }`
	for _, step := range []struct{ want, file, text, variable, value string }{
		{want: "", variable: "TF_TOKEN_other_example_test", value: "other"},
		{want: "terragrunt", variable: "TG_TF_REGISTRY_TOKEN", value: "terragrunt"},
		{want: "terraformrc", file: ".terraformrc", text: block},
		{want: "tofurc", file: ".tofurc", text: block},
		{want: "login", file: ".terraform.d/credentials.tfrc.json", text: `{"credentials": {"a.test": {"token": "x"}, "` + host + `": {"token": %q}}}`},
		{want: "chosen", file: "chosen", text: block, variable: "TF_CLI_CONFIG_FILE", value: filepath.Join(env["HOME"], "chosen")},
		{want: "variable", variable: "TF_TOKEN_my__reg_example_test", value: "variable"},
	} {
		if env[step.variable] = step.value; step.file != "" {
			write(t, env["HOME"], contents{step.file: fmt.Sprintf(step.text, step.want)})
		}
		for _, port := range []string{"", ":8443"} {
			addr, err := ParseAddress("tfr://"+host+port+"/a/b/c", "")
			check(t, err)
			module, err := new(Fetcher).registryModule(Request{Address: addr, Env: env, OpenTofu: true})
			if err != nil || module.token != step.want {
				t.Fatalf("got %+v, %v; want %q", module, err, step.want)
			}
		}
	}
}

func TestS3UsesTheUnitsCredentials(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ACCESS_KEY_ID", "PROCESS")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "process")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.Contains(r.Header.Get("Authorization"), "Credential=UNIT/") || r.Header.Get("X-Amz-Security-Token") != "session":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/bucket/m.zip":
			_, _ = w.Write(archive(t, contents{"main.tf": "archive"}))
		case r.URL.Path == "/bucket/dir/main.tf":
			_, _ = fmt.Fprint(w, "folder")
		default:
			_, _ = fmt.Fprint(w, "<ListBucketResult><Contents><Key>dir/main.tf</Key></Contents></ListBucketResult>")
		}
	}))
	defer server.Close()
	s := newSite(t, "s3::"+server.URL+"/bucket/m.zip")
	s.env = cloudtest.Env(t).With(proc.Env{"AWS_ACCESS_KEY_ID": "UNIT", "AWS_SECRET_ACCESS_KEY": "hunter2", "AWS_SESSION_TOKEN": "session"})
	wantFiles(t, s.sync(), contents{"main.tf": "archive"})
	s.source = "s3::" + server.URL + "/bucket/dir"
	wantFiles(t, s.sync(), contents{"main.tf": "folder"})
	s.env["AWS_ACCESS_KEY_ID"] = "OTHER"
	_, err := s.try()
	wantError(t, err, "403")

	s.env = cloudtest.Env(t).With(proc.Env{"AWS_PROFILE": "team"})
	write(t, s.env["HOME"], contents{".aws/credentials": "[team]\naws_access_key_id = UNIT\naws_secret_access_key = s\naws_session_token = session\n"})
	s.sync()

	s.source += "?aws_access_key_id=OTHER&aws_access_key_secret=hunter2"
	if _, err = s.try(); err == nil || !strings.Contains(err.Error(), "403") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want a refusal of the address's keys that does not quote them", err)
	}
}

func TestGCSUsesTheUnitsEnvironment(t *testing.T) {
	object := func(name string, content []byte) fakestorage.Object {
		return fakestorage.Object{ObjectAttrs: fakestorage.ObjectAttrs{BucketName: "bucket", Name: name}, Content: content}
	}
	server, err := fakestorage.NewServerWithOptions(fakestorage.Options{
		Scheme: "http", Host: "127.0.0.1", PublicHost: "127.0.0.1",
		InitialObjects: []fakestorage.Object{object("m.zip", archive(t, contents{"main.tf": "archive"})), object("dir/main.tf", []byte("folder"))},
	})
	check(t, err)
	defer server.Stop()
	t.Setenv("STORAGE_EMULATOR_HOST", "127.0.0.1:1")
	t.Setenv("GCE_METADATA_HOST", "127.0.0.1:1")
	for name, want := range map[string]string{"m.zip": "archive", "dir": "folder"} {
		s := newSite(t, "gcs::https://www.googleapis.com/storage/v1/bucket/"+name)
		s.env = cloudtest.Env(t).With(proc.Env{"STORAGE_EMULATOR_HOST": server.URL()})
		wantFiles(t, s.sync(), contents{"main.tf": want})
	}
}
