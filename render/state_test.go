package render_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"furrow/internal/lang/value"
	"furrow/internal/tf/state"
	"furrow/render"
)

// stateOf gives the state that the sections "applied" and "state" of a case describe, or nil if it has neither.
func stateOf(t tester, c map[string]string) *state.File {
	if c["applied"]+c["state"] == "" {
		return nil
	}
	file := state.None()
	if c["applied"] != "" {
		apply(t, file, mustRender(t, input(t, c["applied"]+"\n", cmp.Or(c["applied main.tf"], c["main.tf"]), valueOf(t, c["variables"]))))
	}
	for line := range strings.Lines(c["state"]) {
		address, alias, _ := strings.Cut(strings.TrimSpace(line), " ")
		addObject(file, address, alias, "")
	}
	return file
}

// apply adds the objects that an engine would make of a render. Each module call has one.
func apply(t tester, file *state.File, result render.Result) {
	for _, block := range parseBody(t, allContent(result)).Blocks {
		attrs := block.Body.Attributes
		switch {
		case attrs["furrow_protected"] != nil:
			keys, _ := attrs["furrow_protected"].Expr.Value(nil)
			for key := range keys.AsValueMap() {
				addObject(file, "terraform_data.furrow_protected["+value.Quote(key)+"]", "", "")
			}
		case attrs["for_each"] != nil:
		case block.Type == "module":
			addObject(file, "module."+block.Labels[0], "", "")
		case block.Type == "resource":
			alias, input := "", ""
			if attr := attrs["provider"]; attr != nil {
				alias = strings.TrimPrefix(string(attr.Expr.Range().SliceBytes([]byte(allContent(result)))), block.Labels[0]+".")
			}
			if block.Labels[1] == "furrow_items" {
				text, _ := attrs["input"].Expr.(*hclsyntax.FunctionCallExpr).Args[0].Value(&hcl.EvalContext{Functions: map[string]function.Function{"tomap": stdlib.MakeToFunc(cty.Map(cty.Bool))}})
				input = text.GetAttr("items").AsString()
			}
			addObject(file, strings.Join(block.Labels, "."), alias, input)
		}
	}
}

func addObject(file *state.File, address, alias, input string) {
	block, key, _ := strings.Cut(strings.TrimSuffix(address, "]"), "[")
	kind, name, _ := strings.Cut(block, ".")
	attributes, _ := json.Marshal(map[string]map[string]map[string]string{"input": {"value": {"items": input}}})
	resource := state.Resource{
		Mode: "managed", Type: kind, Name: name, Provider: strings.TrimSuffix(`provider["example.com/hashicorp/`+kind+`"].`+alias, "."),
		Instances: []state.Instance{{Key: []byte(key), Attributes: attributes}},
	}
	if kind == "module" {
		resource.Module, resource.Type, resource.Name, resource.Instances[0].Key = address, "a", "b", nil
	}
	file.Resources = append(file.Resources, resource)
}

func TestGroupAddresses(t *testing.T) {
	const groups = `resource "a" "q" {
		expand "x" { for_each = KEYS }
		lifecycle { prevent_destroy = x.key == "mail" }
	}
	module "m" {
		expand "x" { for_each = ["p", "q"] }
		expand "y" { for_each = [1, 2] }
		source = "./reading"
	}`
	c := map[string]string{"applied": strings.Replace(groups, "KEYS", `["mail", "gone"]`, 1), "state": `a.q["left"]`, "variables": "{}", "main.tf": `resource "a" "q_own" {}`}
	in := input(t, strings.Replace(groups, "KEYS", `["mail", "x.y"]`, 1), c["main.tf"], valueOf(t, "{}"))
	in.State = stateOf(t, c)
	addresses := mustRender(t, in).Addresses
	for address, want := range map[string]string{
		`a.q`:                      `a.q_mail a.q_x_y a.q_gone`,
		`a.q["x.y"]`:               `a.q_x_y`,
		`a.q["x_y"]`:               `a.q["x_y"]`,
		`a.q["new"]`:               `a.q_new`,
		`a.q_own`:                  `a.q_own`,
		`module.m["p"]`:            `module.m_p_1 module.m_p_2`,
		`module.m["q"][2].a.b[0]`:  `module.m_q_2.a.b[0]`,
		`module.m["q"]["1"].x.y.z`: `module.m_q_1.x.y.z`,
		`not an address`:           `not an address`,
	} {
		if got := strings.Join(addresses.Rendered(address), " "); got != want {
			t.Errorf("%s is %s, want %s", address, got, want)
		}
	}
	for want, got := range map[string][]string{
		`a.q a.q_mail a.q_gone`: addresses.Stored("a.q"),
		`a.q["left"]`:           addresses.Stored(`a.q["left"]`),
		`a.q_gone a.q_mail`:     render.StoredAddresses(in.State).Rendered("a.q"),
		`a.q["mail"] a.q_mail terraform_data.furrow_protected["a.q_mail"] module.m_p_1`:                                 addresses.Targets([]string{`a.q["mail"]`, `module.m["p"][1]`}, false),
		`module.m_q_2 terraform_data.furrow_anchor terraform_data.furrow_items`:                                         addresses.Targets([]string{`module.m["q"][2]`}, true),
		`a.q_mail terraform_data.furrow_protected["a.q_mail"] terraform_data.furrow_anchor terraform_data.furrow_items`: addresses.Exclusions([]string{"a.q_mail"}, true),
	} {
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for want, got := range map[string][]render.Move{
		`[{a.q_mail a.q_new}]`:    addresses.Moves(`a.q["mail"]`, `a.q["new"]`, false),
		`[{a.q_mail a.q["new"]}]`: addresses.Moves(`a.q["mail"]`, `a.q["new"]`, true),
		`[{a.each a.q}]`:          addresses.Moves(`a.each`, `a.q`, false),
		`[{a.q a.r} {a.q_mail a.r["mail"]} {a.q_gone a.r["gone"]}]`: addresses.Moves(`a.q`, `a.r`, false),
		`[{module.m_p_1 module.m_z_1} {module.m_p_2 module.m_z_2}]`: addresses.Moves(`module.m["p"]`, `module.m["z"]`, false),
	} {
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestAKeyIsNotRespelledUnderTargets(t *testing.T) {
	const template = `resource "a" "n" {
		expand "x" { for_each = ["a.b"] }
	}`
	in := input(t, strings.Replace(template, "a.b", "a_b", 1), "", valueOf(t, "{}"))
	in.State, in.Targeted = stateOf(t, map[string]string{"applied": template, "variables": "{}"}), true
	if _, diags := render.Render(in); !strings.Contains(diags.Errs()[0].Error(), "Apply the change of key by itself first") {
		t.Error(diags)
	}
}
