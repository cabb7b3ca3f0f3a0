package module

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

func loadFixture(t *testing.T, files map[string]string) *Module {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	module, diags := Load(dir, true)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return module
}

func resolve(t *testing.T, module *Module, sources VariableSources) Values {
	t.Helper()
	values, diags := ResolveVariables(module, sources)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return values
}

const typed = `
variable "untyped" { default = [1] }
variable "anything" { type = any }
variable "big" { type = number }
variable "flag" { type = bool }
variable "names" { type = set(string) }
variable "bare" { type = list }
variable "twice" { type = list(number) }
variable "heredoc" { type = string }
variable "verbatim" { type = string }
variable "nulled" { default = "default" }
variable "strict" {
  type     = string
  default  = "default"
  nullable = false
}
variable "pools" {
  type = list(object({ name = string, size = optional(number, 3), tags = optional(map(string)), disk = optional(object({ gb = optional(number, 20) }), {}) }))
}
variable "defaulted" {
  type    = map(object({ a = optional(string, "x") }))
  default = { k = {} }
}
variable "overridden" { type = object({ a = optional(string, "base") }) }
`

// Variable v<n> is set by the first n sources, so each source must beat all before it.
func TestResolveAgreesWithTheEngines(t *testing.T) {
	const ranks = 11
	from := func(rank int, format, separator string) string {
		var items []string
		for n := rank; n <= ranks; n++ {
			items = append(items, fmt.Sprintf(format, n, rank))
		}
		return strings.Join(items, separator)
	}
	native := func(rank int) string { return from(rank, "v%d = %d\n", "") }
	inJSON := func(rank int) string { return "{" + from(rank, `"v%d": %d`, ",") + "}" }
	files := map[string]string{
		"main.tf":               typed + from(0, "variable \"v%d\" { default = %d }\n", ""),
		"override.tf":           `variable "overridden" { type = object({ a = optional(string, "over"), b = optional(string, "over") }) }`,
		"terraform.tfvars":      native(2) + "nulled = null\r\nstrict = null\r\nundeclared = 1\r\nheredoc = <<E\r\na\r\nE\r\n",
		"terraform.tfvars.json": inJSON(3), ".hidden.auto.tfvars": native(4), "a.auto.tfvars.json": inJSON(5), "b.auto.tfvars": native(6),
		"é one.tfvars": "\xef\xbb\xbf" + native(10), "other.tfvars": `v0 = "never read"`, "c.auto.tfvars.json": `{"verbatim": "${a} %{b}"}`,
	}
	env := proc.Env{
		"TF_CLI_ARGS_apply": from(7, "-var 'v%d=%d'", " "), "TF_CLI_ARGS": from(8, `-var="v%d=%d"`, " "), "TF_CLI_ARGS_plan": "-var v0=plan",
		"TF_VAR_untyped": `["a"]`, "TF_VAR_anything": `{"a": [1, null, "$${x}"]}`, "TF_VAR_big": "9007199254740993", "TF_VAR_flag": "true",
		"TF_VAR_names": `["b", 1, "b"]`, "TF_VAR_bare": `[1, "a"]`, "TF_VAR_twice": "[[ never parsed", "TF_VAR_overridden": "{}",
		"TF_VAR_pools": `[{"name": "a", "extra": 1}, {name = "b", size = "5", disk = null}]`,
	}
	for n := 1; n <= ranks; n++ {
		env[fmt.Sprint("TF_VAR_v", n)] = "1"
	}
	args := append(strings.Fields("apply -auto-approve "+from(9, "--var v%d=%d", " ")), "-var-file", "é one.tfvars", "-var=v11=a=b", "-var", "twice=[1]")

	for _, program := range []string{"tofu", "terraform"} {
		module := loadFixture(t, files)
		effective, err := engine.ParseArgs(args).Effective(env)
		if err != nil {
			t.Fatal(err)
		}
		values := resolve(t, module, VariableSources{Env: env, Args: effective})
		for name, want := range askEngine(t, program, module, env, args) {
			if got := values.Known[name]; !got.RawEquals(want) {
				t.Errorf("%s: %s is %#v, want %#v", program, name, got, want)
			}
		}
	}
}

func askEngine(t *testing.T, program string, module *Module, env proc.Env, args []string) map[string]cty.Value {
	t.Helper()
	output := "output \"all\" { value = {\n"
	for name := range module.Variables {
		output += fmt.Sprintf("%s = var.%[1]s\n", name)
	}
	if err := os.WriteFile(filepath.Join(module.Dir, "output.tf"), []byte(output+"} }\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = module.Dir, append(os.Environ(), env.List()...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var state struct{ Outputs struct{ All json.RawMessage } }
	text, err := os.ReadFile(filepath.Join(module.Dir, "terraform.tfstate"))
	if err == nil {
		err = json.Unmarshal(text, &state)
	}
	if err != nil {
		t.Fatal(err)
	}
	all, err := ctyjson.Unmarshal(state.Outputs.All, cty.DynamicPseudoType)
	if err != nil {
		t.Fatal(err)
	}
	return all.AsValueMap()
}

func TestInputsKeepMarksAndUnknownsWhereTheyWin(t *testing.T) {
	module := loadFixture(t, map[string]string{
		"main.tf": `
variable "users" { type = list(object({ name = string, password = string, role = optional(string, "reader") })) }
variable "loose" { type = any }
variable "beaten" {}
variable "large" {}
variable "changed" { type = list(string) }
variable "ips" { type = list(string) }
variable "settled" { type = string }
variable "nothing" { default = "default" }
variable "session" { ephemeral = true }`,
		"terraform.tfvars": "beaten = \"file\"\nsettled = \"file\"\nnothing = \"file\"",
		LargeInputsFile:    `{"large": "s"}`,
	})
	secret, plain := cty.StringVal("s").Mark(value.Sensitive), cty.StringVal("a")
	awaited := cty.UnknownVal(cty.String).Mark(value.Awaited{Unit: "net", Output: "ip"})
	user := map[string]cty.Value{"name": plain, "password": secret}
	values := resolve(t, module, VariableSources{
		Env: proc.Env{
			"TF_VAR_users": `[{"name":"a","password":"s"}]`, "TF_VAR_loose": `["a","s"]`, "TF_VAR_beaten": "s",
			"TF_VAR_changed": `["a","other"]`, "TF_VAR_session": "s",
		},
		Inputs: map[string]cty.Value{
			"users": cty.TupleVal([]cty.Value{cty.ObjectVal(user)}), "loose": cty.ListVal([]cty.Value{plain, secret}),
			"beaten": secret, "large": secret, "changed": cty.ListVal([]cty.Value{plain, secret}),
			"ips": cty.TupleVal([]cty.Value{plain, awaited}), "settled": awaited, "nothing": cty.NullVal(cty.String),
		},
	})
	for name, want := range map[string]cty.Value{
		"users":   cty.ListVal([]cty.Value{cty.ObjectVal(map[string]cty.Value{"name": plain, "password": secret, "role": cty.StringVal("reader")})}),
		"loose":   cty.TupleVal([]cty.Value{plain, secret}),
		"beaten":  cty.StringVal("file"),
		"large":   secret,
		"changed": cty.ListVal([]cty.Value{plain, cty.StringVal("other")}).Mark(value.Sensitive),
		"ips":     cty.ListVal([]cty.Value{plain, awaited}),
		"settled": cty.StringVal("file"),
		"nothing": cty.NullVal(cty.DynamicPseudoType),
		"session": secret,
	} {
		if got := values.Known[name]; !got.RawEquals(want) {
			t.Errorf("%s is %#v, want %#v", name, got, want)
		}
	}
}

func TestUnusableValuesAreLeftOutWithAReason(t *testing.T) {
	module := loadFixture(t, map[string]string{"main.tf": `
variable "unset" {}
variable "port" { type = number }
variable "tokens" {
  type      = map(number)
  sensitive = true
}
variable "strict" {
  type     = any
  nullable = false
}`})
	values := resolve(t, module, VariableSources{
		Env:  proc.Env{"TF_VAR_port": "http", "TF_VAR_tokens": `{hunter2 = "x"}`, "TF_VAR_other": "1"},
		Args: engine.ParseArgs([]string{"plan", "-var", "strict=null", "-var", "typo=1"}),
	})
	message := syntax.Err(values.Problems()).Error()
	for _, want := range []string{`main.tf:3:1: Invalid value for variable. The value of "port" from TF_VAR_port`, "nullable = false", "hidden"} {
		if !strings.Contains(message, want) {
			t.Errorf("no %q in:\n%s", want, message)
		}
	}
	if len(values.Known) > 0 || strings.Contains(message, "hunter2") || fmt.Sprint(values.Undeclared) != "[typo]" {
		t.Errorf("got %v, %v and\n%s", values.Known, values.Undeclared, message)
	}
}

func TestUnreadableSourcesAreErrors(t *testing.T) {
	module := loadFixture(t, map[string]string{"bad.tfvars": "a = 1\nb {}\n"})
	for arg, want := range map[string]string{"-var-file=missing": "missing", "-var-file=bad.tfvars": "bad.tfvars:2", "-var=hunter2": "NAME=VALUE"} {
		_, diags := ResolveVariables(module, VariableSources{Args: engine.ParseArgs([]string{"plan", arg})})
		if err := syntax.Err(diags); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", arg, err)
		}
	}
}
