package render_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
	"furrow/render"
)

func withAnswer(answers map[string]cty.Value, probe render.Probe, answer cty.Value) map[string]cty.Value {
	more := map[string]cty.Value{probe.Key: answer}
	maps.Copy(more, answers)
	return more
}

func TestOriginsLeadBackToTheTemplate(t *testing.T) {
	result := mustRender(t, input(t, `# Queues.
resource "q" "n" {
  expand "x" { for_each = { b = var.tags, a = var.tags } }

  tags = x.value
  rule {
    mistake = x.key
  }
}`, "", valueOf(t, `{ tags = { a = 1, b = [2] } }`)))
	file := result.Files[2]
	var got []string
	for i, line := range strings.Split(string(file.Content), "\n") {
		if strings.Contains(line, "mistake") || strings.Contains(line, "[2]") || strings.Contains(line, "from =") {
			origin := file.Origins[slices.IndexFunc(file.Origins, func(o render.Origin) bool { return o.FirstLine <= i+1 && i+1 <= o.LastLine })]
			got = append(got, fmt.Sprintf("%d %s", origin.Range.Start.Line, origin.Item))
		}
	}
	want := []string{`5 x "a"`, `7 x "a"`, `5 x "b"`, `7 x "b"`, `3 x "a"`, `3 x "b"`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPrograms(t *testing.T) {
	programs, diags := render.Programs(input(t, `
		preprocess "dns" {
			execute = ["python3", "${path.module}/zones.py", var.zones]
			output  = "zones.tf.json"
		}
		preprocess "keys" {
			execute   = ["keys"]
			output    = "keys.tf"
			timeout   = 90
			sensitive = true
		}`, "", valueOf(t, `{ zones = 3 }`)))
	want := []render.Program{
		{Name: "dns", Execute: []string{"python3", "./zones.py", "3"}, Output: "zones.tf.json", Timeout: 5 * time.Minute},
		{Name: "keys", Execute: []string{"keys"}, Output: "keys.tf", Timeout: 90 * time.Second, Sensitive: true},
	}
	if diff := cmp.Diff(want, programs, cmpopts.IgnoreFields(render.Program{}, "Range")); diff != "" || diags.HasErrors() {
		t.Error(diff, diags)
	}
}

func TestUncheckedAnswersStayOutOfTheGuard(t *testing.T) {
	in := input(t, `resource "a" "n" {
		expand "ip" { for_each = broker.b.ips }
	}`, `resource "broker" "b" {}`, cty.EmptyObjectVal)
	answers := withAnswer(nil, mustRender(t, in).Probes[0], valueOf(t, `["x"]`))
	for checked, probed := range map[bool]map[string]cty.Value{true: answers, false: render.Unchecked(answers)} {
		in.Probed = probed
		if text := allContent(mustRender(t, in)); strings.Contains(text, "ranges over has changed") != checked || !strings.Contains(text, `"n_x"`) {
			t.Errorf("checked should be %t:\n%s", checked, text)
		}
	}
}

func TestGuardToleratesUnknownLeavesAndNoOtherChange(t *testing.T) {
	const rendered = `{ nets = [{ name = "a", id = later() }], zones = toset([{ name = "z", id = later() }, { name = "y", id = "1" }]) }`
	guard := allContent(mustRender(t, input(t, `resource "a" "n" {
		expand "net" { for_each = var.nets }
		expand "zone" { for_each = var.zones }
		ids = [net.value.id, zone.value.id]
	}`, "", valueOf(t, rendered))))
	for variables, holds := range map[string]bool{
		rendered: true,
		strings.ReplaceAll(rendered, "later()", `"0"`): true,
		strings.ReplaceAll(rendered, "later()", `"9"`): true,
		strings.Replace(rendered, `"a"`, `"b"`, 1):     false,
		strings.Replace(rendered, `"1"`, `"2"`, 1):     false,
		strings.Replace(rendered, `}],`, `}, {}],`, 1): false,
	} {
		plain, _ := valueOf(t, variables).UnmarkDeep()
		if _, diags := engineContext(t, guard, map[string]cty.Value{"var": plain}); diags.HasErrors() == holds {
			t.Errorf("%s: %v\n%s", variables, diags, guard)
		}
	}
}

func TestAGroupInAPlainFileGetsAWarning(t *testing.T) {
	const template = `resource "a" "n" {
		expand "x" { for_each = ["p"] }
	}`
	for plain, want := range map[string][]string{
		"locals {\n v = 1\n w = a.n\n x = a.n\n}\n" + `output "o" { value = a.n["p"].id }`: {"main.tf:3: Group outside a template"},
		`output "o" { value = [a.n_p.id, [for a in [] : a.n]] }`:                           nil,
		"moved {\n from = a.n[0]\n to = a.n_p\n}":                                          nil,
	} {
		_, diags := render.Render(input(t, template, plain, cty.EmptyObjectVal))
		var got []string
		for _, diag := range diags {
			got = append(got, fmt.Sprintf("%s:%d: %s", diag.Subject.Filename, diag.Subject.Start.Line, diag.Summary))
		}
		if !slices.Equal(got, want) || diags.HasErrors() {
			t.Errorf("%s\n%v", plain, diags)
		}
	}
}

func TestAProbeSaysWhatToEvaluate(t *testing.T) {
	probes := mustRender(t, input(t, `resource "a" "n" {
		expand "zone" { for_each = ["z"] }
		expand "ip" { for_each = broker.b.ips[zone.key] }
	}`, `resource "broker" "b" {}`, cty.EmptyObjectVal)).Probes
	if len(probes) != 1 || probes[0].Expression != `broker.b.ips["z"]` || probes[0].Range.Start.Line != 3 {
		t.Errorf("%+v", probes)
	}
}

func TestNoTemplateRendersNothing(t *testing.T) {
	result, diags := render.Render(render.Input{Module: &module.Module{}})
	if programs, more := render.Programs(render.Input{Module: &module.Module{}}); len(result.Files)+len(programs)+len(diags)+len(more) > 0 {
		t.Error(result, programs, diags, more)
	}
}

// The guard must hold for another order of the items exactly if the rendered blocks are right for that order too.
func TestGuardSeesTheOrderOnlyWhereABlockDoes(t *testing.T) {
	const (
		rendered = `{ teams = [{ name = "a", queues = ["x", "y"] }, { name = "b", queues = [] }] }`
		outer    = `{ teams = [{ name = "b", queues = [] }, { name = "a", queues = ["x", "y"] }] }`
		inner    = `{ teams = [{ name = "a", queues = ["y", "x"] }, { name = "b", queues = [] }] }`
		moved    = `{ teams = [{ name = "a", queues = ["x"] }, { name = "b", queues = ["y"] }] }`
	)
	for body, sees := range map[string][2]bool{
		`v = [t.key, t.value.name, q.value]`: {false, false},
		`v = t.index`:                        {true, false},
		`v = q.index`:                        {false, true},
		`v = t.value.queues[0]`:              {false, true},
		`v = t.value["queues"]`:              {false, true},
		`v = t.value`:                        {false, true},
		`v = t`:                              {true, true},
		`v = t["index"]`:                     {true, true},
		`v = sensitive(t.value.name)`:        {true, false},
		`v = sensitive(q.value)`:             {true, true},
		`v = var.teams[0].name`:              {false, false},
		"}\n" + `output "o" {
			expand "u" { for_each = var.teams }
			value = join(",", u.value.queues)`: {false, true},
	} {
		guard := allContent(mustRender(t, input(t, `resource "a" "n" {
			expand "t" { for_each = var.teams }
			expand "q" { for_each = t.value.queues }
			`+body+"\n}", "", valueOf(t, rendered))))
		for variables, stale := range map[string]bool{rendered: false, outer: sees[0], inner: sees[1], moved: true} {
			if _, diags := engineContext(t, guard, map[string]cty.Value{"var": valueOf(t, variables)}); diags.HasErrors() != stale {
				t.Errorf("%s\nwith %s: %v\n%s", body, variables, diags, guard)
			}
		}
	}
}

// Under a hook any variable may hold a secret, so the files and the guard must not depend on anything but the keys.
func TestUnmarkedVariablesGiveOnlyKeysAndMetaArguments(t *testing.T) {
	const variables = `{
		nodes = [{ name = "a", after = [], keep = true, token = "SECRET1" }, { name = "b", after = ["a"], keep = false, token = "SECRET2" }]
		users = { ann = { SECRET3 = "SECRET4" } }
	}`
	rendered := func(variables string) string {
		in := input(t, `resource "a" "n" {
			expand "n" { for_each = var.nodes }
			token = "Bearer ${n.value.token}"
			peers = [for k in n.value.after : a.n[k].id]
			first = n.value.keep ? null : a.n[n.value.after[0]].id
			lifecycle { create_before_destroy = n.value.keep }
		}
		resource "a" "user" {
			expand "u" { for_each = var.users }
			tokens = u.value
		}`, "", valueOf(t, variables))
		in.Unmarked = true
		return allContent(mustRender(t, in))
	}
	text := rendered(variables)
	expect(t, text, `token = "Bearer ${var.nodes[0].token}" peers = [] first = null lifecycle { create_before_destroy = true }
		peers = [a.n_a.id] first = var.nodes[1].keep ? null : a.n_a.id
		tokens = var.users["ann"]
		!SECRET`)
	if other := rendered(strings.ReplaceAll(variables, "SECRET", "other")); other != text {
		t.Errorf("the files depend on a secret:\n%s", cmp.Diff(text, other))
	}
	for change, stale := range map[[2]string]bool{
		{"SECRET", "new"}: false, {`name = "b"`, `name = "c"`}: true, {"ann", "bob"}: true, {"keep = true", "keep = false"}: true,
		{`["a"]`, `["b"]`}: true, {`["a"]`, `["a", "a"]`}: true,
	} {
		roots := map[string]cty.Value{"var": valueOf(t, strings.ReplaceAll(variables, change[0], change[1]))}
		if _, diags := engineContext(t, text, roots); diags.HasErrors() != stale {
			t.Errorf("%q: %v\n%s", change, diags, text)
		}
	}
}

func TestWhatBelongsInATemplateIsRefusedElsewhere(t *testing.T) {
	for plain, want := range map[string]string{
		"resource \"a\" \"b\" {\n expand \"n\" { for_each = [] }\n}": "main.tf:2:2: expand outside a template. The engine reads main.tf as it is. Move the block to a file such as main.furrow.hcl.",
		`patch "a" "b" {}`: "main.tf:1:1: patch outside a template",
		"resource \"a\" \"b\" {\n lifecycle { prevent_destroy = each.value.keep }\n}":                                   `write expand "item" { for_each = ... } in place of for_each`,
		"resource \"a\" \"b\" {\n expand { for_each = true }\n lifecycle { replace_triggered_by = [a.c[each.key]] }\n}": "<nil>",
	} {
		mod, _ := (&module.Module{}).With(map[string][]byte{"main.tf": []byte(plain)})
		if got := fmt.Sprint(syntax.Err(render.CheckPlainFiles(mod, nil))); !strings.Contains(got, want) {
			t.Errorf("%s\n%s", plain, got)
		}
	}
}

func TestManyItemsShareOnePathIntoALocal(t *testing.T) {
	for size, want := range map[int]string{3: `v = [local.table["2"].zone, local.table.fixed]`, 100: `v = [(local.table)["2"].zone, local.table.fixed]`} {
		expect(t, allContent(mustRender(t, input(t, fmt.Sprintf(`resource "a" "n" {
			expand "x" { for_each = range(%d) }
			v = [local.table[x.key].zone, local.table.fixed]
		}`, size), `locals { table = {} }`, cty.EmptyObjectVal))), want)
	}
}
