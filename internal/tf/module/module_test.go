package module

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/proc"
)

func folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustLoad(t *testing.T, files map[string]string, openTofu bool) *Module {
	t.Helper()
	module, diags := Load(folder(t, files), openTofu)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return module
}

func TestWhichFilesCount(t *testing.T) {
	files := map[string]string{
		"a.tf": `variable "a_tf" {}`, "a.tofu": `variable "a_tofu" {}`, "a.tf.json": `{"variable": {"a_json": {}}}`,
		".#lock.tf": "not hcl {", "a.tf~": "not hcl {", "sub.tf/b.tf": `variable "nested" {}`, "empty.tf": "",
		"t.furrow.hcl": `variable "template" {}`, "t.furrow.tf": RenderedPrefix + "\nvariable \"template\" {}",
		"mine.furrow.tf": "\xef\xbb\xbfvariable \"mine\" {\r\n}\r\n",
	}
	for openTofu, want := range map[bool][]string{
		true: {"a_json", "a_tofu", "mine", "template"}, false: {"a_json", "a_tf", "mine", "template"},
	} {
		got := slices.Sorted(maps.Keys(mustLoad(t, files, openTofu).Variables))
		if !slices.Equal(got, want) {
			t.Errorf("OpenTofu %v: got %v, want %v", openTofu, got, want)
		}
	}
}

func TestOverridesReplaceLocals(t *testing.T) {
	module := mustLoad(t, map[string]string{"z.tf": `locals { a = 1 }`, "a_override.tf.json": `{"locals": {"a": 2}}`}, true)
	if got, _ := module.Locals["a"].Expr.Value(nil); !got.RawEquals(cty.NumberIntVal(2)) {
		t.Errorf("got %#v", got)
	}
}

func TestNeeds(t *testing.T) {
	module := mustLoad(t, map[string]string{
		"main.tf": `
terraform {
  backend "s3" {}
  required_providers {
    cloud = { source = "acme/cloud", version = "~> 1", configuration_aliases = [cloud.b] }
    old   = "2.0"
  }
}
resource "cloud_thing" "a" {}
resource "terraform_data" "b" {}
data "google_thing" "c" { provider = google-beta.west }
module "net" {
  source  = "acme/net/cloud"
  version = "1.0.0"
}
module "late" { source = "./${var.x}" }`,
		"more.tf.json": `{"resource": {"x_y": {"d": {"provider": "null.a"}}}, "module": {"app": {"source": "./app"}}}`,
		"override.tf":  "terraform {\n backend \"local\" {}\n}\nmodule \"net\" { version = \"2.0.0\" }",
	}, true)
	providers := []Provider{{"cloud", "acme/cloud", "~> 1"}, {"google-beta", "hashicorp/google-beta", ""}, {"null", "hashicorp/null", ""}, {"old", "hashicorp/old", "2.0"}}
	if diff := cmp.Diff(providers, module.Providers()); diff != "" {
		t.Error(diff)
	}
	calls := []Call{{Name: "app", Source: "./app"}, {Name: "late", Computed: true}, {Name: "net", Source: "acme/net/cloud", Version: "2.0.0"}}
	if diff := cmp.Diff(calls, module.Calls(), cmpopts.IgnoreFields(Call{}, "Block", "SourceAttribute")); diff != "" {
		t.Error(diff)
	}
	if got := module.Backend().Type; got != "local" {
		t.Errorf("backend %s", got)
	}
}

func TestMistakesNameTheirPlace(t *testing.T) {
	for source, want := range map[string]string{
		"\nvariable \"a\" {":                                  "b.tf:2",
		`variable "first" {}`:                                 "also declared at a.tf:1",
		`locals { first = 2 }`:                                "also declared at a.tf:2",
		`variable "a" { type = strng }`:                       "b.tf:1",
		"variable \"a\" {\n type = number\n default = []\n}":  "b.tf:3",
		`variable "a" { sensitive = "maybe" }`:                "true or false",
		"locals { a = \"\xe9\" }":                             "Invalid character encoding",
		"locals { a = " + strings.Repeat("[", 100_000) + "\n": "Nested too deeply",
	} {
		_, diags := Load(folder(t, map[string]string{"a.tf": "variable \"first\" {}\nlocals { first = 1 }", "b.tf": source}), true)
		if !diags.HasErrors() || !strings.Contains(diags.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", source, diags, want)
		}
	}
}

func TestTemplateWithOldMacLineEnds(t *testing.T) {
	if module := mustLoad(t, map[string]string{"a.furrow.hcl": "# comment\rlocals { a = 1 }\r"}, true); module.Locals["a"] == nil {
		t.Error("the comment hid the rest of the file")
	}
}

func TestWorkspace(t *testing.T) {
	dir := folder(t, map[string]string{".terraform/environment": "blue\n", "data/environment": "green"})
	for want, env := range map[string]proc.Env{
		"blue": {}, "green": {"TF_DATA_DIR": "data"}, "default": {"TF_DATA_DIR": "none"}, "red": {"TF_WORKSPACE": "red"},
	} {
		if got := (Root{Dir: dir, Env: env}).Workspace(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRecordsOfRemovedCallsAreNotInUse(t *testing.T) {
	manifest, err := Root{Dir: folder(t, map[string]string{
		"main.tf":   "module \"a\" { source = \"./a/\" }\nmodule \"moved\" { source = \"./new\" }",
		"a/main.tf": `module "b" { source = "acme/b/cloud" }`,
		".terraform/modules/modules.json": `{"Modules": [{"Key": "a", "Source": "./a", "Dir": "a"}, {"Key": "gone", "Source": "./a", "Dir": "a"},
			{"Key": "a.b", "Source": "example.com/acme/b/cloud", "Dir": "b"}, {"Key": "gone.b", "Dir": "b"}, {"Key": "moved", "Source": "./old", "Dir": "old"}]}`,
	})}.Manifest()
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]bool{"a": true, "a.b": true, "gone": false, "gone.b": false, "moved": false, "never": false} {
		if got, err := manifest.InUse(key); got != want || err != nil {
			t.Errorf("%s: got %v, %v", key, got, err)
		}
	}
}
