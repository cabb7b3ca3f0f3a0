package funcs

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/value"
)

const namesTemplate = "%{ for n in names }${upper(n)} %{ endfor }"

func engineCalls(t *testing.T) []string {
	t.Helper()
	text, err := os.ReadFile("testdata/engine_calls.txt")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")[1:]
}

func evalInTemplate(t *testing.T, src string, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	t.Helper()
	expr, diags := hclsyntax.ParseExpression([]byte(src), "call", hcl.InitialPos)
	if diags.HasErrors() {
		t.Fatal(diags)
	}
	return expr.Value(ctx)
}

// askEngine evaluates all expressions in one call. It reads them from state, which has their types, unlike the console.
func askEngine(t *testing.T, program, dir string, exprs []string) []cty.Value {
	t.Helper()
	module := fmt.Sprintf("locals { template = file(\"sub/a.tpl\") }\noutput \"all\" { value = [\n%s\n] }\n", strings.Join(exprs, ",\n"))
	for name, content := range map[string]string{"main.tf": module, "main.txt": "é\r\n", "sub/a.tpl": namesTemplate, "sub/.hidden": "",
		"sub/_b.yml": "", "sub/!c.yml": "", "sub/deep/d.yml": "", "nest.tpl": `${templatefile("sub/a.tpl", { names = ["n"] })}`,
		"self.tpl": `${core::templatefile("missing.tpl", {})}`, "list.tpl": "${[x]}", "string.tpl": `${templatestring(t, { names = [] })}`,
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	apply := exec.Command(program, "apply", "-auto-approve", "-no-color")
	apply.Dir = dir
	if out, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	var state struct {
		Outputs struct {
			All struct {
				Value json.RawMessage
				Type  cty.Type
			}
		}
	}
	text, err := os.ReadFile(filepath.Join(dir, "terraform.tfstate"))
	if err == nil {
		err = json.Unmarshal(text, &state)
	}
	if err != nil {
		t.Fatal(err)
	}
	all, err := ctyjson.Unmarshal(state.Outputs.All.Value, state.Outputs.All.Type)
	if err != nil {
		t.Fatal(err)
	}
	return all.AsValueSlice()
}

func TestEngineFunctionsAgreeWithTheEngines(t *testing.T) {
	for _, program := range []string{"tofu", "terraform"} {
		t.Run(program, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "a [b] {c}") // no part of the module's own path is a pattern
			ctx := &hcl.EvalContext{
				Functions: Engine(dir, program == "tofu"),
				Variables: map[string]cty.Value{"local": cty.ObjectVal(map[string]cty.Value{"template": cty.StringVal(namesTemplate)})},
			}
			var exprs []string
			for _, call := range engineCalls(t) {
				name, _, _ := strings.Cut(call, "(")
				if _, exists := ctx.Functions[name]; exists {
					exprs = append(exprs, fmt.Sprintf(`try([%s], "fails")`, call))
				}
			}
			for i, want := range askEngine(t, program, dir, exprs) {
				got, diags := evalInTemplate(t, exprs[i], ctx)
				if diags.HasErrors() || !got.RawEquals(want) {
					t.Errorf("%s\n got %#v %v\nwant %#v", exprs[i], got, diags, want)
				}
			}
		})
	}
}

func TestEveryFoldedFunctionIsComparedWithTheEngines(t *testing.T) {
	calls := engineCalls(t)
	for name := range Engine(".", true) {
		used := func(call string) bool {
			return strings.HasPrefix(call, name+"(") || strings.Contains(call, "("+name+"(")
		}
		if (Pure(name) || readsFiles(name)) && !strings.HasPrefix(name, coreNamespace) && !slices.ContainsFunc(calls, used) {
			t.Errorf("testdata/engine_calls.txt has no call of %s", name)
		}
	}
}

func TestImpureFunctionsAreLeftToTheEngine(t *testing.T) {
	table := Engine(".", true)
	for _, name := range []string{"timestamp", "plantimestamp", "uuid", "bcrypt", "core::uuid", "ephemeralasnull", "list", "defaults"} {
		if _, found := table[name]; found || Pure(name) {
			t.Errorf("%s would be evaluated at render time", name)
		}
	}
}

func TestEngineFunctionsKeepSecrets(t *testing.T) {
	ctx := &hcl.EvalContext{
		Functions: Engine(t.TempDir(), true),
		Variables: map[string]cty.Value{"secret": cty.StringVal("hunter2!").Mark(value.Sensitive)},
	}
	for _, src := range []string{
		`base64decode(secret)`, `file(secret)`, `cidrhost(secret, 1)`, `parseint(secret, 10)`, `lookup({}, secret)`,
		`regex("(${secret}", "")`, `try(timeadd(secret, "1h"))`, `core::uuidv5(secret, "a")`, `cidrcontains(secret, secret)`,
	} {
		if _, diags := evalInTemplate(t, src, ctx); !diags.HasErrors() || strings.Contains(diags.Error(), "hunter2") {
			t.Errorf("%s: %v", src, diags)
		}
	}
	for _, src := range []string{
		`tostring(secret)`, `toset([secret])`, `tolist([secret])[0]`, `tomap({ a = secret }).a`, `nonsensitive([secret])`,
		`lookup({ a = secret }, "a")`, `lookup({}, "a", secret)`, `templatestring(secret, {})`, `sha256(secret)`, `one([secret])`,
	} {
		if got, diags := evalInTemplate(t, src, ctx); diags.HasErrors() || !value.IsSecret(got) {
			t.Errorf("%s lost its mark: %v", src, diags)
		}
	}
}

func TestATemplateThatRendersItselfEnds(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "self.tpl"), []byte(`${core::templatefile("self.tpl", {})}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, openTofu := range []bool{true, false} {
		if _, diags := evalInTemplate(t, `templatefile("self.tpl", {})`, &hcl.EvalContext{Functions: Engine(dir, openTofu)}); !diags.HasErrors() {
			t.Errorf("no error with openTofu = %t", openTofu)
		}
	}
}

func TestKnownPartsAreReadBesideUnknownOnes(t *testing.T) {
	ctx := &hcl.EvalContext{Functions: Engine(".", true), Variables: map[string]cty.Value{"later": cty.UnknownVal(cty.String)}}
	for src, want := range map[string]cty.Value{
		`lookup({ id = later, keep = true }, "keep", false)`: cty.True,
		`lookup(tomap({ id = later }), "size", 2)`:           cty.StringVal("2"),
		`length([later, later])`:                             cty.NumberIntVal(2),
	} {
		if got, diags := evalInTemplate(t, src, ctx); diags.HasErrors() || !got.RawEquals(want) {
			t.Errorf("%s = %#v %v", src, got, diags)
		}
	}
}
