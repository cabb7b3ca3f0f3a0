package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestListingsMatchTerragrunt compares, byte for byte, what furrow and the real programs print for one repository.
func TestListingsMatchTerragrunt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "tofu")
	for unit, dependencies := range map[string]string{
		"ext/base": "", "ext/shared": "../base", "ext/user": "../../live/prod/vpc",
		"live/.old/db": "", "live/dev/db": "", "live/dev/my app": "../db",
		"live/prod/vpc": "../../../ext/shared", "live/prod/db": "../vpc", "live/prod/app": "../db ../vpc",
	} {
		text := ""
		if strings.HasSuffix(unit, "app") {
			text = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n"
		}
		for i, path := range strings.Fields(dependencies) {
			text += fmt.Sprintf("dependency \"d%d\" { config_path = %q }\n", i, path)
		}
		s.write(unit+"/terragrunt.hcl", text)
		s.write(unit+"/main.tf", "")
	}
	s.write("live/root.hcl", `terraform { source = "github.com/acme/modules//app" }`)
	s.run(".", "git", "init", "-q")

	compare := func(program string, lines ...string) {
		for _, line := range lines {
			args := strings.Split(line, "  ")
			if diff := cmp.Diff(s.run("live", program, args...).stdout, s.run("live", "furrow", args...).stdout); diff != "" {
				t.Errorf("%s (-%s +furrow):\n%s", line, program, diff)
			}
		}
	}
	const old = "--terragrunt-non-interactive  --terragrunt-"
	compare("terragrunt-0.67",
		"graph-dependencies  "+old+"exclude-dir  prod/db",
		"output-module-groups  "+old+"exclude-dir  */db",
		"output-module-groups  destroy  "+old+"include-external-dependencies",
		"output-module-groups  "+old+"include-dir  **/*app",
		"output-module-groups  "+old+"include-dir  prod/app  --terragrunt-strict-include",
		"output-module-groups  "+old+"modules-that-include  root.hcl",
	)

	s.write("live/stack/terragrunt.stack.hcl", "locals {\n  root = read_terragrunt_config(\"../root.hcl\")\n}\nunit \"a\" {\n  source = \"../dev/db\"\n  path = \"a\"\n}\n")
	s.write("live/dev/db/terragrunt.hcl", "exclude {\n  if = true\n  actions = [\"plan\"]\n  no_run = false\n}\n")
	compare("terragrunt",
		"find", "find  --dag  --no-hidden", "find  --as  destroy", "find  --as  plan", "find  --external",
		// Terragrunt's JSON has several dependencies in no fixed order.
		"find  --json  --dependencies  --include  --reading  --exclude  --filter  !prod/app", "find  --json  --filter  none",
		"find  --filter  ...^vpc", "find  --filter  ./prod/app...1", "find  --filter  !*app  --filter  !./.old/**",
		"find  --filter  reading=*.hcl", "find  --filter  source=**acme/**", "find  --filter  reading=root.hcl | {dev/my app}", "find  --filter  vpc... | external=true",
		"list", "list  --dag", "list  -l  --dependencies", "list  -T", "list  -T  --dag  --external",
		"list  --format  dot  --dependencies  --as  plan", "dag  graph",
	)
}

func TestADependencyOfAReadFileOrdersListings(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, "tofu")
	s.write("common.hcl", `dependency "db" { config_path = "db" }`)
	s.write("app/terragrunt.hcl", `locals { common = read_terragrunt_config("../common.hcl") }`)
	s.write("db/terragrunt.hcl", "")
	listed := strings.Join(strings.Fields(s.run(".", "furrow", "find", "--dag", "--dependencies", "--json").stdout), "")
	if want := `[{"type":"unit","path":"db"},{"type":"unit","path":"app"}]`; listed != want {
		t.Errorf("got %s, want %s", listed, want)
	}
	if graph := s.run(".", "furrow", "dag", "graph").stdout; !strings.Contains(graph, `"app" -> "db"`) {
		t.Errorf("the graph lacks the edge:\n%s", graph)
	}
}
