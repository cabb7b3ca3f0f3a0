package main

const openTofuVersion = "1.11.5"

// A kit is a set of conda-forge packages, installed in a folder of its own.
type kit struct {
	name     string
	packages []string
	alone    bool              // without the packages that they depend on
	npm      string            // a package to install with the kit's Node.js
	programs map[string]string // a name on the tests' PATH, to the kit's program
}

func testKits() []kit {
	return []kit{
		{
			name: "main", packages: []string{"terragrunt=1.0.6", "opentofu=" + openTofuVersion, "terraform=1.15.5"},
			programs: map[string]string{"terragrunt": "terragrunt", "tofu": "tofu", "terraform": "terraform"},
		},
		{name: "legacy", packages: []string{"terragrunt=0.67.16"}, alone: true, programs: map[string]string{"terragrunt-0.67": "terragrunt"}},
		{name: "providers", alone: true, packages: []string{
			"terraform-provider-dns=3.5.0", "terraform-provider-external=2.4.0", "terraform-provider-local=2.9.0",
			"terraform-provider-null=3.3.0", "terraform-provider-random=3.9.0", "terraform-provider-time=0.14.0",
			"terraform-provider-tls=4.3.0",
		}},
		{name: "aws", packages: []string{"terraform-provider-aws=6.46.0"}, alone: true},
		{name: "kubernetes", packages: []string{"terraform-provider-kubernetes=3.1.0"}, alone: true},
		{name: "moto", packages: []string{"moto=5.1.22", "flask", "flask-cors"}, programs: map[string]string{"moto_server": "moto_server"}},
		{name: "azurite", packages: []string{"nodejs=22"}, npm: "azurite@3.37.0", programs: map[string]string{"azurite-blob": "azurite-blob"}},
		{name: "temporal", packages: []string{"temporalio-cli=1.7.0"}, programs: map[string]string{"temporal": "temporal"}},
		{name: "sops", packages: []string{"go-sops=3.13.1"}, alone: true, programs: map[string]string{"sops": "sops"}},
		{name: "conftest", packages: []string{"conftest=0.68.0"}, alone: true, programs: map[string]string{"conftest": "conftest"}},
		{
			name: "actionlint", packages: []string{"actionlint=1.7.12", "shellcheck=0.11.0"},
			programs: map[string]string{"actionlint": "actionlint", "shellcheck": "shellcheck"},
		},
		{name: "jq", packages: []string{"jq=1.8.2"}, programs: map[string]string{"jq": "jq"}},
		{name: "tflint", packages: []string{"tflint=0.62.1"}, programs: map[string]string{"tflint": "tflint"}},
	}
}

func lintKit() kit {
	return kit{name: "lint", packages: []string{"golangci-lint=2.12.2"}, alone: true, programs: map[string]string{"golangci-lint": "golangci-lint"}}
}

// googleKit is for the benchmark alone.
func googleKit() kit {
	return kit{name: "google", packages: []string{"terraform-provider-google=7.33.0"}, alone: true}
}

func engineKit() kit {
	return kit{name: "engine", packages: []string{"opentofu=" + openTofuVersion}}
}
