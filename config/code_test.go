package config_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"furrow/config"
)

func TestResolveKnownNamesWhatIsUnknown(t *testing.T) {
	r := newRepo(t, `
		dependency "up" { config_path = "../up" }
		terraform {
		  source = dependency.up.outputs.later
		  before_hook "h" {
		    commands = ["plan"]
		    execute  = [dependency.up.outputs.later]
		  }
		}
		remote_state = { backend = "local", config = { path = dependency.up.outputs.now } }
		generate     = { g = { path = "g.tf", if_exists = "skip", contents = dependency.up.outputs.later } }
		iam_role     = dependency.up.outputs.later
		inputs       = { a = dependency.up.outputs.later }
-- up/terragrunt.hcl --`)
	r.outputs.values["up"] = literal(t, `{ now = "here", later = pending("later") }`)
	known, err := r.unit("app").ResolveKnown(t.Context(), r.outputs, config.MocksWhenEmpty)
	r.check(err)
	wantEqual(t, known.Unknown, []string{"generate", "iam_role", "terraform", "terraform.source"})
	r.wantValue(known.RemoteState.Config["path"], `"here"`)
	wantEqual(t, known.Generate[0].Path+known.Generate[0].Contents, "g.tf")

	validated, err := r.unit("app").Validate(t.Context())
	r.check(err)
	wantEqual(t, validated.Unknown, []string{"generate", "iam_role", "remote_state", "terraform", "terraform.source"})
}

const codeFixture = `
include "root" {
  path   = find_in_parent_folders("root.hcl")
  expose = true
}
dependency "up" { config_path = "../up" }
locals {
  shared = read_terragrunt_config("../shared.hcl")
  size   = 2
  token  = sensitive("hunter2")
  stamp  = uuid()
}
inputs = merge(local.shared.inputs, {
  plain      = "literal"
  overridden = "here"
  count      = dependency.up.outputs.n * (local.size + 1)
  names      = [for z in dependency.up.outputs.zones : "${z}-${local.shared.locals.env}"]
  ids        = dependency.up.outputs.items[*].id
  hidden     = "${local.token}${local.stamp}${get_terraform_command()}${dependency.up.outputs.n}"
  file       = "${get_terragrunt_dir()}/${dependency.up.outputs.n}"
  indirect   = upper(include.root.inputs.inherited)
})
generate "provider" {
  path      = "provider.tf"
  if_exists = "overwrite"
  contents  = <<-EOT
    host = "${dependency.up.outputs.host}:${local.size}"
    key  = "${get_env("KEY")}${local.token}"
  EOT
}
-- root.hcl --
inputs   = { inherited = dependency.up.outputs.first }
generate = read_terragrunt_config("../shared.hcl").generate
-- shared.hcl --
locals {
  env = "prod"
  at  = timestamp()
}
dependency "far" { config_path = "up" }
inputs = { read = dependency.far.outputs.second, overridden = dependency.far.outputs.third }
generate "zones" {
  path      = "zones.tf"
  if_exists = "skip"
  contents  = "%{ for z in dependency.far.outputs.zones }${z} in ${local.env}%{ endfor }"
}
-- up/terragrunt.hcl --
-- other/terragrunt.hcl --
`

func codeOf(t *testing.T, archive, command, key string) config.Code {
	t.Helper()
	r := newRepo(t, archive)
	r.invocation.Command, r.invocation.Env["KEY"] = command, key
	_, err := r.unit("app").Validate(t.Context()) // what an earlier pass remembers must make no difference
	r.check(err)
	code, err := r.unit("app").Code(t.Context())
	r.check(err)
	wantEqual(t, r.outputs.asked, nil)
	return code
}

func TestCode(t *testing.T) {
	code := codeOf(t, codeFixture, "plan", "k")
	wantEqual(t, slices.Sorted(maps.Keys(code.Inputs)), []string{"count", "file", "hidden", "ids", "indirect", "inherited", "names", "read"})
	wantEqual(t, code.Inputs["count"], `dependency . up . outputs . n «outputs.n = "../up"» * 3`)
	wantEqual(t, code.Generate["provider"].Contents, "host = \"furrow_unknown:2\"\nkey  = \"kfurrow_unknown\"\n")
	wantEqual(t, code.Generate["zones"].Path, "zones.tf")
	if text := fmt.Sprint(code); strings.Contains(text, "hunter2") {
		t.Errorf("the code holds a secret: %s", text)
	}

	relaidOut := strings.NewReplacer("n * (", "n /* times */ *  (\n", "\n", "\r\n").Replace(codeFixture)
	wantEqual(t, codeOf(t, relaidOut, "apply", "k"), code)
	wantEqual(t, codeOf(t, codeFixture, "plan", "fresh").Generate["provider"].Expression, code.Generate["provider"].Expression)
}

func TestCodeShowsEdits(t *testing.T) {
	before := codeOf(t, codeFixture, "plan", "k")
	for _, edit := range []struct{ from, to, want string }{
		{`"literal"`, `"other"`, ""},
		{"outputs.third", "outputs.fourth", ""},
		{"size   = 2", "size = 3", "count provider"},
		{"[*].id", "[*].arn", "ids"},
		{"outputs.first", "outputs.last", "indirect inherited"},
		{"outputs.second", "outputs.last", "read"},
		{`"prod"`, `"test"`, "names zones"},
		{`config_path = "up"`, `config_path = "other"`, "read zones"},
		{"outputs.host", "outputs.address", "provider"},
		{`"skip"`, `"overwrite"`, "zones"},
	} {
		after := codeOf(t, strings.Replace(codeFixture, edit.from, edit.to, 1), "plan", "k")
		var changed []string
		for name := range before.Inputs {
			if before.Inputs[name] != after.Inputs[name] {
				changed = append(changed, name)
			}
		}
		for name := range before.Generate {
			if before.Generate[name] != after.Generate[name] {
				changed = append(changed, name)
			}
		}
		if slices.Sort(changed); strings.Join(changed, " ") != edit.want {
			t.Errorf("%s -> %s changed %q, want %q", edit.from, edit.to, changed, edit.want)
		}
	}
}

func TestCodeOfInputsWithoutNames(t *testing.T) {
	const up = "dependency \"up\" { config_path = \"../up\" }\n"
	first := codeOf(t, up+`inputs = merge(dependency.up.outputs, { a = 1, b = dependency.up.outputs.b })`, "plan", "")
	wantEqual(t, slices.Sorted(maps.Keys(first.Inputs)), []string{"", "b"})
	swapped := codeOf(t, up+`inputs = merge({ a = 1, b = dependency.up.outputs.b }, dependency.up.outputs)`, "plan", "")
	if first.Inputs[""] == swapped.Inputs[""] {
		t.Errorf("the order of merge makes no difference: %q", first.Inputs[""])
	}
}

func TestCodeInJSONSyntax(t *testing.T) {
	const unit = `
-- app/terragrunt.hcl.json --
{
  "locals": {"n": 1},
  "dependency": {"up": {"config_path": "../up"}},
  "inputs": {"a": 1, "b": [true, {"c": "x-${local.n}-${dependency.up.outputs.id}"}]},
  "generate": {"g": {"path": "g.tf", "if_exists": "skip", "contents": "${local.n} ${dependency.up.outputs.id}"}}
}`
	code := codeOf(t, unit, "plan", "")
	wantEqual(t, code.Inputs, map[string]string{"b": "[ true , { \"c\" = x-${ 1 }-${ dependency . up . outputs . id «outputs.id = \"../up\"» }\n } ]"})
	wantEqual(t, code.Generate["g"].Contents, "1 furrow_unknown")
}
