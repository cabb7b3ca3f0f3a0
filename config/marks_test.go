package config_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/value"
)

const plannedOutputs = `{
	id    = pending("id")
	name  = "net"
	nodes = [{ name = "a", ip = pending("nodes") }, { name = "b", ip = "10.0.0.2" }]
}`

func TestUnknownsReachInputs(t *testing.T) {
	id, nodes := awaited("id"), awaited("nodes")
	ip := cty.UnknownVal(cty.String).Mark(nodes)
	for expression, want := range map[string]cty.Value{
		`upper(up.name)`:                                    cty.StringVal("NET"),
		`length(up.nodes)`:                                  cty.NumberIntVal(2),
		`join(",", up.nodes[*].name)`:                       cty.StringVal("a,b"),
		`flatten([up.nodes])[0].name`:                       cty.StringVal("a"),
		`lookup(up, "name", "none")`:                        cty.StringVal("net"),
		`merge(up, { id = "mine" }).id`:                     cty.StringVal("mine"),
		`try(up.nodes, [])[1].ip`:                           cty.StringVal("10.0.0.2"),
		`try(up.absent, "fallback")`:                        cty.StringVal("fallback"),
		`can(up.id)`:                                        cty.UnknownVal(cty.Bool).Mark(id),
		`length(keys(up))`:                                  cty.UnknownVal(cty.Number).Mark(id).Mark(nodes),
		`try(up.nodes, [])[0].ip`:                           ip,
		`[for n in up.nodes : n.ip]`:                        cty.TupleVal([]cty.Value{ip, cty.StringVal("10.0.0.2")}),
		`try(tonumber(up.id), 0)`:                           cty.DynamicVal.Mark(id),
		`try(sum([1, tonumber(up.id)]), 0)`:                 cty.DynamicVal.Mark(id),
		`can(regex("x", up.id))`:                            cty.UnknownVal(cty.Bool).Mark(id),
		`[for c in split("-", up.id) : c]`:                  cty.DynamicVal.Mark(id),
		`{ (up.id) = 1 }`:                                   cty.DynamicVal.Mark(id),
		`run_cmd("false", up.id)`:                           cty.UnknownVal(cty.String).Mark(id),
		`deep_merge({ l = [1] }, { l = up.nodes }).l[1].ip`: ip,
	} {
		t.Run(expression, func(t *testing.T) {
			r := withDependency(t, "", "inputs = { got = "+onOutputs(expression)+" }")
			r.invocation.Experiments, r.outputs.values["up"] = []string{"deep-merge"}, literal(t, plannedOutputs)
			wantEqual(t, r.resolve("app").Inputs["got"], want)
		})
	}
}

// onOutputs spells out the "up" with which the tests abbreviate a dependency's outputs.
func onOutputs(expression string) string {
	return regexp.MustCompile(`\bup([.,)])`).ReplaceAllString(expression, "dependency.up.outputs$1")
}

func TestUnknownsInADeepMerge(t *testing.T) {
	r := withDependency(t, "", `
		include "root" {
		  path           = "../root.hcl"
		  merge_strategy = "deep"
		}
		inputs = { text = dependency.up.outputs.id, map = jsondecode(dependency.up.outputs.id), list = [2], number = 2 }
-- root.hcl --
		inputs = { text = { a = 1 }, map = { a = 1 }, list = split(",", dependency.up.outputs.id), number = jsondecode(dependency.up.outputs.id) }`)
	r.outputs.values["up"] = literal(t, plannedOutputs)
	unknown := cty.DynamicVal.Mark(awaited("id"))
	wantEqual(t, r.resolve("app").Inputs, map[string]cty.Value{
		"text": cty.UnknownVal(cty.String).Mark(awaited("id")), "map": unknown, "list": unknown, "number": cty.NumberIntVal(2),
	})
}

func TestUnknownsElsewhereAreErrors(t *testing.T) {
	for what, source := range map[string]string{
		`generate "g": contents`:   "generate \"g\" {\npath = \"p\"\nif_exists = \"skip\"\ncontents = \"id = ${up.id}\"\n}",
		`before_hook "h": execute`: "terraform {\nbefore_hook \"h\" {\ncommands = []\nexecute = [\"x\", up.id]\n}\n}",
		"terraform: source":        `terraform { source = up.id }`,
		"remote_state: config":     `remote_state = { backend = "s3", config = { key = up.id } }`,
		"remote_state":             `remote_state = jsondecode(up.id)`,
		"generate":                 `generate = { g = jsondecode(up.id) }`,
		"exclude: if":              "exclude {\nif = up.id == \"x\"\nactions = []\n}",
		"iam_role":                 `iam_role = up.id`,
		"inputs":                   `inputs = merge({ a = 1 }, jsondecode(up.id))`,
	} {
		t.Run(what, func(t *testing.T) {
			r := withDependency(t, `mock_outputs = { id = "{}" }`, onOutputs(source))
			r.outputs.values["up"] = literal(t, plannedOutputs)
			_, err := r.tryResolve("app", config.MocksWhenEmpty)
			unknown, ok := errors.AsType[*config.UnknownError](err)
			if !ok {
				t.Fatalf("got %v", err)
			}
			wantEqual(t, unknown.What, what)
			wantEqual(t, unknown.Awaited, []value.Awaited{awaited("id")})
		})
	}
}

func TestMocksForUnknown(t *testing.T) {
	r := withDependency(t, `mock_outputs = { id = "mock", name = "mock" }`, `inputs = dependency.up.outputs`)
	r.outputs.values["up"] = literal(t, plannedOutputs)
	resolved, err := r.tryResolve("app", config.MocksForUnknown)
	r.check(err)
	wantEqual(t, []cty.Value{resolved.Inputs["id"], resolved.Inputs["name"]}, []cty.Value{cty.StringVal("mock"), cty.StringVal("net")})
	wantEqual(t, value.AwaitedBy(resolved.Inputs["nodes"]), []value.Awaited{awaited("nodes")})
	wantEqual(t, resolved.Mocked, []string{r.path("up")})
}

const secretOutputs = `{ token = secret("hunter2"), users = secret({ ann = "hunter2" }), hosts = secret(["hunter2", "hunter2"]), open = "x" }`

func withSecrets(t *testing.T, source string) *repo {
	r := withDependency(t, "", onOutputs(source)+"\n-- app/t --\n%{ for k, v in m }${k}=${v}%{ endfor }")
	r.outputs.values["up"] = literal(t, secretOutputs)
	r.services.Decrypt = func(context.Context, string, map[string]string) ([]byte, error) {
		return []byte("password: hunter2"), nil
	}
	return r
}

func secretNames(inputs map[string]cty.Value) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(inputs)), func(name string) bool { return !value.IsSecret(inputs[name]) })
}

func TestSecretsStayMarkedAndBreakNothing(t *testing.T) {
	r := withSecrets(t, `
		include "root" {
		  path           = "../root.hcl"
		  merge_strategy = "deep"
		}
		locals { vault = yamldecode(sops_decrypt_file("vault.yml")) }
		generate "g" {
		  path      = "g"
		  if_exists = "skip"
		  contents  = "%{ if up.token != "" }${up.token}%{ endif }"
		}
		inputs = merge(local.vault, {
		  open       = lookup(up, "open")
		  revealed   = [nonsensitive(up.token), nonsensitive(up.open)]
		  s_for      = { for name, password in up.users : password => name }
		  s_key      = { (up.token) = 1 }
		  s_keys     = merge({ a = 1 }, up.users)
		  s_if       = up.token == "hunter2" ? 1 : 2
		  s_template = templatefile("t", { m = up.users })
		  s_try      = try(up.users.ann, "")
		  s_deep     = up.hosts
		  s_read     = read_terragrunt_config("../secrets.hcl").locals.password
		})
-- root.hcl --
		inputs = { s_deep = ["first"], inherited = 1 }
-- secrets.hcl --
		locals { password = yamldecode(sops_decrypt_file("vault.yml")).password }`)
	resolved := r.resolve("app")
	r.wantValue(cty.ObjectVal(resolved.Inputs), `{
		password = "hunter2", open = "x", revealed = ["hunter2", "x"], inherited = 1, s_for = { hunter2 = "ann" }, s_key = { hunter2 = 1 }
		s_keys = { a = 1, ann = "hunter2" }, s_if = 1, s_template = "ann=hunter2\n", s_try = "hunter2", s_deep = ["first", "hunter2", "hunter2"]
		s_read = "hunter2"
	}`)
	wantEqual(t, secretNames(resolved.Inputs), []string{"password", "s_deep", "s_for", "s_if", "s_key", "s_keys", "s_read", "s_template", "s_try"})
	wantEqual(t, resolved.Inputs["s_keys"].Marks(), cty.NewValueMarks(value.Sensitive))
	wantEqual(t, resolved.Generate[0].Contents, "hunter2")
}

func TestBlocksSayWhatIsSecret(t *testing.T) {
	resolved := withSecrets(t, `
		terraform {
		  extra_arguments "a" {
		    commands  = []
		    arguments = ["hunter2", "argument=${up.token}"]
		    env_vars  = { A = up.token, B = "hunter2" }
		  }
		}
		generate = {
		  g = { path = "g", if_exists = "skip", contents = up.token }
		  h = { path = "h", if_exists = "skip", contents = "hunter2" }
		}`).resolve("app")
	wantEqual(t, resolved.Terraform.ExtraArguments[0].SecretArguments, map[int]bool{1: true})
	wantEqual(t, resolved.Terraform.ExtraArguments[0].SecretEnvVars, map[string]bool{"A": true})
	wantEqual(t, []bool{resolved.Generate[0].Secret, resolved.Generate[1].Secret}, []bool{true, false})
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for _, expression := range []string{
		`base64decode(up.token)`,
		`tonumber(up.users.ann)`,
		`lookup({}, up.token)`,
		`file(up.token)`,
		`try(cidrhost(up.token, 1))`,
		`[for host in up.hosts : cidrhost(host, 1)]`,
		`{ for host in up.hosts : host => 1 }`,
		`run_cmd(up.token)`,
		`tobool(yamldecode(sops_decrypt_file("vault.yml")).password)`,
		`tobool(sensitive("hunter2"))`,
		`true ? { (up.token) = [] } : { (up.token) = {} }`,
		`{}[up.token]`,
	} {
		t.Run(expression, func(t *testing.T) {
			r := withSecrets(t, fmt.Sprintf("inputs = { a = %s }", expression))
			_, err := r.tryResolve("app", config.MocksWhenEmpty)
			if r.wantError(err, "app/terragrunt.hcl:5"); strings.Contains(r.relative(err.Error()), "hunter2") {
				t.Errorf("the secret is in: %v", err)
			}
		})
	}
	r := withSecrets(t, `inputs = { a = up.token, b = tonumber("harmless") }`)
	_, err := r.tryResolve("app", config.MocksWhenEmpty)
	r.wantError(err, "harmless")
}

func TestAnUnsuitableValueQuotesNoSecretKey(t *testing.T) {
	r := withSecrets(t, "terraform {\nextra_arguments \"a\" {\ncommands = []\nenv_vars = { (up.token) = [] }\n}\n}")
	_, err := r.tryResolve("app", config.MocksWhenEmpty)
	if r.wantError(err, "env_vars must be of type"); strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the secret is in: %v", err)
	}
}
