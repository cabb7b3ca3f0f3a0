package config_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"furrow/config"
)

func TestAConstraintChoosesARelease(t *testing.T) {
	for _, c := range []struct{ compat, constraint, want string }{
		{"", "", "1.0.6"},
		{"", ">= 0.50", "1.0.6"},
		{"", "= 1.0.2", "1.0.2"},
		{"", ">= 1.0.8", "1.0.8"},
		{"", ">= 1.1", "1.1.5"},
		{"", "~> 1.1.0, < 1.1.4", "1.1.3"},
		{"", "~> 1.2", "1.2.3"},
		{"", ">= 1.2.7", "1.2.7"},
		{"", "< 1.0", "0.67.16"},
		{"", ">= 1.3", "stands only for Terragrunt 0.67, 1.0, 1.1, 1.2"},
		{"", "latest", "not a version constraint"},
		{"1.1", "", "1.1.5"},
		{"1.1", "= 1.1.2", "1.1.2"},
		{"1.1", ">= 1.2", "drop --compat"},
		{"v1.2.0", ">= 1", "1.2.0"},
		{"1.2.0", "> 1.2.0", "drop --compat"},
	} {
		compat, _ := config.ParseCompat(c.compat)
		release, err := compat.Choose(c.constraint)
		if string(release) != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("--compat %q, %q: got %q, %v; want %s", c.compat, c.constraint, release, err, c.want)
		}
	}
}

// The two values are those that Go 1.26.8 and Go 1.27.1 give for "test".
const (
	gzipOfGo126 = "H4sIAAAAAAAA/ypJLS4BAAAA//8BAAD//wx+f9gEAAAA"
	gzipOfGo127 = "H4sIAAAAAAAA/wAEAPv/dGVzdAAAAP//AwAMfn/YBAAAAA=="
)

func TestFunctionsFollowEachUnitsRelease(t *testing.T) {
	r := newRepo(t, `
-- common.hcl --
		locals {
		  packed = base64gzip("test")
		  newest = ">= 1.2"
		}
-- shared.hcl --
		inputs = {
		  packed = [base64gzip("test"), templatefile("t", {}), read_terragrunt_config("../common.hcl").locals.packed]
		  compat = base64gzip_compat("test")
		  null   = tostring(null)
		}
-- t --
${base64gzip("test")}`)
	for i, c := range []struct{ constraint, packed, null string }{
		{`""`, gzipOfGo126, `""`},
		{`read_terragrunt_config("../common.hcl").locals.newest`, gzipOfGo127, "null"},
		{`">= 1.1"`, gzipOfGo126, `""`},
		{`"1.1.4"`, gzipOfGo127, `""`},
	} {
		name := fmt.Sprint("unit", i)
		r.write(name+"/terragrunt.hcl", "include { path = \"../shared.hcl\" }\nterragrunt_version_constraint = "+c.constraint)
		r.wantInputs(name, fmt.Sprintf(`{ packed = [%q, "%[1]s\n", %[1]q], compat = %q, null = %s }`, c.packed, gzipOfGo126, c.null))
	}
}

func TestAStackGoesByTheConstraintOfTheRootFile(t *testing.T) {
	r := newRepo(t, `
-- root.hcl --
		terragrunt_version_constraint = ">= 1.2"
-- live/terragrunt.stack.hcl --
		unit "a" {
		  source = "a"
		  path   = "a"
		  values = { packed = base64gzip("test") }
		}`)
	r.wantValue(r.valuesOf(r.generate("live").Units[0]), fmt.Sprintf("{ packed = %q }", gzipOfGo127))
}

func TestFunctionsOfOpenTofu(t *testing.T) {
	for call, want := range map[string]string{
		`templatestring("$${a}-$${urldecode(\"%41\")}", { a = 1 })`:                                      `"1-A"`,
		`base64gunzip(base64gzip("é"))`:                                                                  `"é"`,
		`cidrcontains("10.0.0.0/8", "10.1.0.0/16")`:                                                      "true",
		`[issensitive(sensitive(1)), issensitive(1)]`:                                                    "[true, false]",
		`ephemeralasnull({ a = 1 })`:                                                                     "{ a = 1 }",
		`[assumeequal("1", 1), assumenotnull("a")]`:                                                      `[1, "a"]`,
		`assumestringprefix("arn:x", "arn:")`:                                                            `"arn:x"`,
		`[assumelistlength([1], 1, 2), assumesetlengthmax([1, 1], 1), assumemaplengthmin({ a = 1 }, 1)]`: "[[1], [1], { a = 1 }]",
		`[can(assumeequal(1, 2)), can(assumenotnull(null)), can(assumestringprefix("a", "b"))]`:          "[false, false, false]",
		`[can(assumelistlengthmin([], 1)), can(assumemaplength({ a = 1 }, 0, 0))]`:                       "[false, false]",
	} {
		t.Run(call, func(t *testing.T) { newRepo(t, "inputs = { got = "+call+" }").wantInputs("app", "{ got = "+want+" }") })
	}
}

func TestTheSyntaxOfAnExperimentIsNamed(t *testing.T) {
	for source, want := range map[string]string{
		"variables {}": "variables-block",
		"outputs {}":   "outputs-block",
		"values {}":    "values-block",
		"terraform { no_dot_terragrunt_cache = true }":                                  "no-dot-terragrunt-cache",
		"inputs = { a = path.unit }":                                                    "path-variable",
		"locals { a = commands.accept_vars }":                                           "commands-variable",
		`generate = { a = { path = "a", if_exists = "overwrite_terragrunt_or_skip" } }`: "overwrite-terragrunt-or-skip",
	} {
		r := newRepo(t, source)
		_, err := r.tryResolve("app", config.MocksWhenEmpty)
		r.wantError(err, "app/terragrunt.hcl:1", "experiment "+want)
	}
}

func TestTheVersionOfARegistryModule(t *testing.T) {
	r := newRepo(t, "terraform {\nsource = \"tfr:///a/b/c//d\"\nversion = \"~> 3.3\"\n}")
	wantEqual(t, r.resolve("app").Terraform.Source, "tfr:///a/b/c//d?version=~%3E+3.3")
	for source, want := range map[string]string{"../m": "only to a tfr://", "tfr:///a/b/c?version=1.0.0": "Keep one"} {
		r := newRepo(t, fmt.Sprintf("terraform {\nsource = %q\nversion = \"1.0.0\"\n}", source))
		_, err := r.tryResolve("app", config.MocksWhenEmpty)
		r.wantError(err, "app/terragrunt.hcl:3", want)
	}
}

func TestNoOutputsAreReadOnRequest(t *testing.T) {
	r := newRepo(t, `
		dependency "a" { config_path = "../up" }
		dependency "b" {
		  config_path  = "../up"
		  mock_outputs = { id = "mock" }
		}
		inputs = { unset = [dependency.a.outputs.id], mocked = dependency.b.outputs.id, own = 1 }
-- up/terragrunt.hcl --
-- source/terragrunt.hcl --
		dependency "a" { config_path = "../up" }
		terraform { source = dependency.a.outputs.id }`)
	r.invocation.NoOutputs = true
	r.wantInputs("app", `{ mocked = "mock", own = 1 }`)
	_, err := r.tryResolve("source", config.MocksWhenEmpty)
	r.wantError(err, "source/terragrunt.hcl:2", "--no-dependency-outputs")
	wantEqual(t, r.outputs.asked, nil)
}

func TestSecretsInPlainStringsAreConcealed(t *testing.T) {
	r := newRepo(t, `
		locals { key = sensitive({ token = "first-secret", unused = "unused-secret" }) }
		dependency "up" { config_path = "../up" }
		terraform { source = "https://host/m.zip?a=${local.key.token}&b=${dependency.up.outputs.key}" }
-- up/terragrunt.hcl --`)
	r.outputs.values["up"] = literal(t, `{ key = secret("second-secret") }`)
	var concealed []string
	r.services.Conceal = func(text string, origins []string) {
		origins = slices.DeleteFunc(slices.Clone(origins), func(origin string) bool { return !strings.Contains(text, origin) })
		concealed = append(append(concealed, text), origins...)
	}
	source := r.resolve("app").Terraform.Source
	slices.Sort(concealed)
	wantEqual(t, slices.Compact(concealed), []string{"first-secret", source, "second-secret"})
}

func TestWhatWouldNeverEndIsRefused(t *testing.T) {
	doubling := func(first, next string) string {
		text := "l0 = " + first
		for i := range 40 {
			text += fmt.Sprintf("\nl%d = %s", i+1, strings.ReplaceAll(next, "X", fmt.Sprint("local.l", i)))
		}
		return text
	}
	aliases := "a0: &a0 [x, x]"
	for i := range 40 {
		aliases += fmt.Sprintf(`\na%d: &a%[1]d [*a%d, *a%[2]d]`, i+1, i)
	}
	for locals, want := range map[string]string{
		doubling("1", "[X, X]"):                                                                          "more than 2000000 elements",
		`a = yamldecode("` + aliases + `")`:                                                              "more than 2000000 elements",
		"a = setproduct(range(1000), range(1000), range(1000))":                                          "more than 2000000 elements",
		`a = format("%9999999999s", "")`:                                                                 "256 MB",
		`a = indent(9999999999, "a\nb")`:                                                                 "256 MB",
		`a = replace(format("%99999s", ""), " ", format("%99999s", ""))`:                                 "256 MB",
		`a = replace(format("%99999s", ""), "/ /", format("%99999s", ""))`:                               "256 MB",
		`a = join(format("%999999s", ""), range(1000))`:                                                  "256 MB",
		`a = jsondecode(replace(format("%501s", ""), " ", "["))`:                                         "nested too deeply",
		`a = yamldecode(replace(format("%999999s", ""), " ", "["))`:                                      "nested too deeply",
		`a = "${1e600000000}!"`:                                                                          "100,000 digits",
		"r = range(1000)\na = [for a in local.r : [for b in local.r : [for c in local.r : 1 if false]]]": "2000000 rounds",
		"a = 1" + strings.Repeat(" + 1", 20_000):                                                         "10000 operators",
	} {
		t.Run(want, func(t *testing.T) {
			r := newRepo(t, "locals {\n"+locals+"\n}")
			_, err := r.tryResolve("app", config.MocksWhenEmpty)
			r.wantError(err, "app/terragrunt.hcl:", want)
		})
	}
}

func TestLoopsInTemplatesAndJSONAreLimited(t *testing.T) {
	const loops = "%{ for a in r }%{ for b in r }%{ for c in r }x%{ endfor }%{ endfor }%{ endfor }"
	for name, c := range map[string]struct{ file, text, want string }{
		"file":   {"terragrunt.hcl", `inputs = { a = try(templatefile("t", { r = range(1000) }), "") }`, "2000000 rounds"},
		"JSON":   {"terragrunt.hcl.json", `{"inputs": {"a": ["${[for r in [range(1000)] : \"` + loops + `\"]}"]}}`, "2000000 rounds"},
		"nested": {"terragrunt.hcl.json", `{"inputs": {"a": "${` + strings.Repeat("(", 600) + `"}}`, "Nested too deeply"},
		"itself": {"terragrunt.hcl", "terragrunt_version_constraint = \">= 1.2\"\n" + `inputs = { a = templatefile("self", {}) }`, "too deeply"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t, "-- app/t --\n"+loops+"\n-- app/self --\n"+strings.Repeat(`${templatefile("self", {})}`, 2))
			r.write("app/"+c.file, c.text)
			_, err := r.tryResolve("app", config.MocksWhenEmpty)
			r.wantError(err, "app/"+c.file+":", c.want)
		})
	}
}

func TestLoopsInJSONKeepTheirValues(t *testing.T) {
	r := newRepo(t, "")
	r.write("app/terragrunt.hcl.json", `{"locals": {"n": [1, 2]}, "inputs": {"k${1}": [null, true, 1.5, "${[for n in local.n : n * 2]}", "for $${x}"]}}`)
	r.wantInputs("app", `{ k1 = [null, true, 1.5, [2, 4], "for $${x}"] }`)
}

func TestWhatLaterReleasesAllow(t *testing.T) {
	for inputs, want := range map[string]string{`templatefile("outer", {})`: `"<1>\n\n"`, "get_path_from_repo_root()": `"app"`} {
		files := "\ninputs = { a = " + inputs + " }\n-- .git --\n-- app/outer --\n${templatefile(\"inner\", { n = 1 })}\n-- app/inner --\n<${n}>"
		_, err := newRepo(t, files).tryResolve("app", config.MocksWhenEmpty)
		if err == nil {
			t.Errorf("%s works as in 1.0", inputs)
		}
		newRepo(t, `terragrunt_version_constraint = ">= 1.2"`+files).wantInputs("app", "{ a = "+want+" }")
	}
}

func TestEachUnitRunsASharedCommandWithItsOwnCredentialsSince121(t *testing.T) {
	const unit = "inputs = read_terragrunt_config(\"../shared.hcl\").locals\nterragrunt_version_constraint = \">= 1.2\"\n"
	r := newRepo(t, unit+"-- db/terragrunt.hcl --\n"+unit+"-- shared.hcl --\n"+`locals { who = run_cmd("sh", "-c", "echo $WHO") }`)
	r.services.Environment = func(_ context.Context, dir string) (map[string]string, error) {
		return map[string]string{"PATH": r.invocation.Env["PATH"], "WHO": r.relative(dir)}, nil
	}
	r.wantInputs("app", `{ who = "app" }`)
	r.wantInputs("db", `{ who = "db" }`)
}

func TestANegativePatternWinsFromAnyPlaceSince12(t *testing.T) {
	for constraint, want := range map[string][]string{">= 1.0": {"a", "!b"}, ">= 1.2": {"!b", "a"}} {
		r := newRepo(t, fmt.Sprintf("terragrunt_version_constraint = %q\nerrors {\nignore \"i\" { ignorable_errors = [\"a\", \"!b\"] }\n}", constraint))
		if got := r.resolve("app").Errors.Ignore[0].Patterns; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", constraint, got, want)
		}
	}
}
