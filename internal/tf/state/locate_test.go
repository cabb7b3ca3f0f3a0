package state

import (
	"cmp"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
)

// A scene is a working directory, and a call in it.
type scene struct {
	backend     string // the module's backend block
	files       map[string]string
	env         proc.Env
	call, init  string
	initialized bool
}

// locate returns the Address with DIR for the directory, or why the place is unknown.
func (s scene) locate(t *testing.T) string {
	t.Helper()
	dir, tree := files.Resolve(t.TempDir()), fstest.MapFS{"main.tf": {Data: []byte("terraform {\n" + s.backend + "\n}")}}
	for name, text := range s.files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	written, diags := module.Root{Dir: dir, Cache: &module.Cache{}}.Load(".")
	call, err := engine.Engine{}.Invoke(dir, s.env, engine.ParseArgs(strings.Fields(cmp.Or(s.call, "plan"))))
	if err != nil || diags.HasErrors() {
		t.Fatal(err, diags)
	}
	e := Evidence{Call: call, Initialized: s.initialized, Init: engine.ParseArgs(strings.Fields("init " + s.init))}
	e.Declare(written.Backend())
	l := Locate(e)
	if l.Kind() == Unknown {
		return "unknown: " + l.Why + l.Address()
	}
	return strings.ReplaceAll(l.Address(), dir, "DIR")
}

func TestLocate(t *testing.T) {
	const bucket = "backend \"s3\" {\n bucket = \"b\"\n key = \"k\"\n}"
	const record, selection = ".terraform/terraform.tfstate", ".terraform/environment"
	used := map[string]string{record: `{"backend": {"type": "s3", "config": {"bucket": "b", "key": "old", "profile": null}}}`}
	for name, c := range map[string]struct {
		scene
		want string
	}{
		"no backend":           {scene{}, "DIR/terraform.tfstate"},
		"local path":           {scene{backend: `backend "local" { path = "a/../s" }`}, "DIR/s"},
		"selected workspace":   {scene{backend: `backend "local" { path = "s" }`, files: map[string]string{selection: "dev"}}, "DIR/terraform.tfstate.d/dev/terraform.tfstate"},
		"TF_WORKSPACE wins":    {scene{backend: bucket, files: map[string]string{selection: "dev"}, env: proc.Env{"TF_WORKSPACE": "prod"}}, `s3 bucket="b" key="k" workspace="prod"`},
		"TF_DATA_DIR":          {scene{backend: bucket, files: map[string]string{"data/environment": "dev"}, env: proc.Env{"TF_DATA_DIR": "data"}}, `s3 bucket="b" key="k" workspace="dev"`},
		"-state":               {scene{env: proc.Env{"TF_CLI_ARGS_plan": "-state=other"}}, "DIR/other"},
		"-state with a bucket": {scene{backend: bucket, call: "plan -state=other"}, `s3 bucket="b" key="k"`},
		"-backend-config":      {scene{backend: bucket, init: "-backend-config=f -backend-config=key=last", files: map[string]string{"f": "bucket = \"f\"\nkey = \"f\""}}, `s3 bucket="f" key="last"`},
		"flags without block":  {scene{init: "-backend-config=path=s"}, "DIR/terraform.tfstate"},
		"after init":           {scene{backend: bucket, files: used, initialized: true}, `s3 bucket="b" key="old"`},
		"-reconfigure":         {scene{backend: bucket, files: used, init: "-reconfigure"}, `s3 bucket="b" key="k"`},

		"changed settings":     {scene{backend: bucket, files: used}, "unknown: its working directory was initialized with other backend settings"},
		"removed backend":      {scene{files: used}, "unknown: its working directory was initialized with other backend settings"},
		"state not moved":      {scene{backend: bucket, files: map[string]string{"terraform.tfstate": "{}"}}, "unknown: its working directory has a local state"},
		"computed setting":     {scene{backend: `backend "s3" { key = var.key }`}, "unknown: its backend block has settings that the engine computes"},
		"missing file of init": {scene{backend: bucket, init: "-backend-config=f"}, "unknown: a -backend-config file"},
		"damaged record":       {scene{files: map[string]string{record: "{"}, initialized: true}, "is damaged"},
		"-chdir":               {scene{call: "-chdir=x plan"}, "unknown: -chdir"},
	} {
		got := c.locate(t)
		if known := !strings.HasPrefix(got, "unknown"); known && got != c.want || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAnAddressNamesTheStateAndNoCredential(t *testing.T) {
	for _, c := range []struct {
		backend, first, second string
		same                   bool
	}{
		{"s3", "secret_key=hunter2", "secret_key=other", true},
		{"s3", "workspace_key_prefix=a", "workspace_key_prefix=b", true}, // the default workspace does not use it
		{"s3", "endpoint=https://one", `endpoints={s3="https://one/"}`, true},
		{"s3", "endpoint=https://one", "endpoint=https://two", false},
		{"gcs", "prefix=a/b", "prefix=/a/b/", true},
		{"gcs", "prefix=a/b", "prefix=a/c", false},
		{"http", "address=https://me:hunter2@host/a?token=hunter2", "address=https://host/a", true},
		{"http", "address=https://host/a?name=one", "address=https://host/a?name=two", false},
		{"pg", "conn_str=postgres://me:hunter2@host/db", "conn_str=postgres://you@host/db", true},
		{"pg", "schema_name=one", "schema_name=two", false},
		{"unheard_of", "api_token=hunter2", "api_token=other", true},
		{"unheard_of", "shelf=one", "shelf=two", false},
	} {
		at := func(setting string) string {
			return scene{backend: `backend "` + c.backend + `" {}`, init: "-backend-config=" + setting}.locate(t)
		}
		if first, second := at(c.first), at(c.second); (first == second) != c.same || strings.Contains(first, "hunter2") || !strings.HasPrefix(first, c.backend) {
			t.Errorf("%s gives %s, and %s gives %s", c.first, first, c.second, second)
		}
	}
}
