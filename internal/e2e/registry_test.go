package e2e

import (
	"archive/zip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// serveRegistry has the sandbox's engine find registry.test/acme/site/null on loopback. Each version outputs its number.
func serveRegistry(s *sandbox) {
	mux := http.NewServeMux()
	mux.HandleFunc("/modules/acme/site/null/versions", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"modules": [{"versions": [{"version": "1.0.0"}, {"version": "1.1.0"}, {"version": "2.0.0"}]}]}`)
	})
	mux.HandleFunc("/modules/acme/site/null/{version}/download", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Terraform-Get", "/files/"+r.PathValue("version")+"/module.zip")
		w.WriteHeader(http.StatusNoContent)
	})
	mux.HandleFunc("/files/{version}/module.zip", func(w http.ResponseWriter, r *http.Request) {
		archive := zip.NewWriter(w)
		file, _ := archive.Create("main.tf") // the engine fails on an archive that is cut short
		_, _ = fmt.Fprintf(file, `resource "terraform_data" "this" { input = "plain" }
			output "runs" { value = "%s ${terraform_data.this.output}" }`, r.PathValue("version"))
		_ = archive.Close()
	})
	server := httptest.NewServer(mux)
	s.t.Cleanup(server.Close)
	s.write("engine.tfrc", `host "registry.test" { services = { "modules.v1" = "`+server.URL+`/modules/" } }`)
	s.env["TF_CLI_CONFIG_FILE"] = s.path("engine.tfrc")
}

func TestComputedModuleVersion(t *testing.T) {
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t, engine)
			serveRegistry(s)
			s.write("unit/main.tf", `variable "versions" { type = map(string) }
				locals { furrow = local.furrow_rendered }`)
			s.write("unit/sites.furrow.hcl", `
				module "site" {
					expand "site" { for_each = var.versions }
					source  = "registry.test/acme/site/null"
					version = site.value
				}
				patch "terraform_data" "this" {
					module = module.site["a"]
					input  = "patched"
				}
				output "runs" { value = join(", ", [for site in module.site : site.runs]) }`)
			for _, step := range []struct{ versions, want string }{
				{`{ a = "1.0.0", b = "~> 1.0" }`, "1.0.0 patched, 1.1.0 plain"},
				{`{ a = "2.0.0", b = "1.0.0", c = null }`, "2.0.0 patched, 1.0.0 plain, 2.0.0 plain"},
			} {
				s.write("unit/terragrunt.hcl", "inputs = { versions = "+step.versions+" }")
				applied := s.run("unit", "furrow", "apply", "-auto-approve", "-no-color").stdout
				if !strings.Contains(applied, `runs = "`+step.want+`"`) {
					t.Fatalf("with %s, want %s:\n%s", step.versions, step.want, applied)
				}
			}
		})
	}
}
