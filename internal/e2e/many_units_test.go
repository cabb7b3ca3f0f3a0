package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// Units that run side by side share a loader, a source, outputs and a console. "dev race" runs this under the race
// detector, which makes furrow fail if they get in each other's way.
func TestManyUnits(t *testing.T) {
	t.Parallel()
	const units = 12
	s := newSandbox(t, "tofu")
	s.write("live/root.hcl", `
locals { zones = ["a", "b"] }
terraform { source = "${get_parent_terragrunt_dir()}/../module" }
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_parent_terragrunt_dir()}/../state/${path_relative_to_include()}.tfstate" }
}
inputs = { zones = local.zones[*] }`)
	s.write("module/main.tf", `
variable "zones" { type = list(string) }
variable "above" { default = "" }
resource "terraform_data" "base" { input = var.above }
output "id" { value = terraform_data.base.id }`)
	s.write("module/zones.furrow.hcl", "resource \"terraform_data\" \"zone\" {\n  expand \"z\" { for_each = var.zones }\n}\n")
	for unit := range units {
		text := "include { path = find_in_parent_folders(\"root.hcl\") }\n"
		if unit > 0 {
			text += fmt.Sprintf("dependency \"up\" { config_path = \"../u%d\" }\ninputs = { above = dependency.up.outputs.id }\n", (unit-1)/4)
		}
		s.write(fmt.Sprintf("live/u%d/terragrunt.hcl", unit), text)
	}
	all := func(args ...string) outcome {
		return s.run("live", "furrow", append([]string{"run", "--all", "--non-interactive", "--parallelism", "6"}, args...)...)
	}
	if got, want := all("--review", "apply").stdout, fmt.Sprintf("%d to add", 3*units); !strings.Contains(got, want) {
		t.Errorf("the plans do not have %s:\n%s", want, got)
	}
	all("--", "plan", "-detailed-exitcode")
	all("destroy")
}
