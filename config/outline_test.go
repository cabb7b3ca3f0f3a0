package config_test

import "testing"

func TestUnitsThatBeginAlikeKeepTheirOwnValuesAndMistakes(t *testing.T) {
	const opening = "locals { up = file(\"up\") }\ninclude { path = \"../root.hcl\" }\n"
	const dependency = "dependency \"up\" { config_path = local.up }\n"
	r := newRepo(t, "-- root.hcl --\n-- x/terragrunt.hcl --\n-- y/terragrunt.hcl --\n")
	r.invocation.Command = "find"
	for unit, up := range map[string]string{"a": "../x", "b": "../y"} {
		r.write(unit+"/terragrunt.hcl", opening+dependency)
		r.write(unit+"/up", up)
		edges, _, err := r.unit(unit).Edges(t.Context())
		r.check(err)
		wantEqual(t, edges, []string{r.path(unit + "/" + up)})
	}
	r.write("c/terragrunt.hcl", opening+dependency)
	_, _, err := r.unit("c").Edges(t.Context())
	r.wantError(err, "c/terragrunt.hcl:1")
}

func TestListingIsNotMisledByTextThatLooksLikeADependency(t *testing.T) {
	r := newRepo(t, "locals {\nnote = <<E\ndependency \"no\" { config_path = \"../no\" }\nE\n}\n"+
		"dependencies { paths = [\"../x\"] }\n-- x/terragrunt.hcl --\n")
	r.invocation.Command = "find"
	edges, _, err := r.unit("app").Edges(t.Context())
	r.check(err)
	wantEqual(t, edges, []string{r.path("x")})
}
