package render_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	_ "furrow/internal/dev/seeded"
	"furrow/internal/lang/value"
	"furrow/render"
)

const (
	lawVariables = `{
		s = "a$${b}%%{c} \"é\"\n", word = "k", n = -2, big = 9007199254740993, on = true, nothing = tostring(null)
		list = tolist(["k", "j"]), set = toset([2, 1]), map = tomap({ k = 1, "for" = 2 }), none = slice(tolist([1]), 0, 0)
		token = "SECRET1", up = { word = "j", password = sensitive("SECRET2") }
		items = [
			{ word = "k", n = 1, tags = tomap({ k = "v" }), password = sensitive("SECRET3") },
			{ word = "EOT", n = 0, more = toset(["$", "%"]), password = sensitive("SECRET4") },
		]
	}`
	lawPlain = `
		variable "token" { sensitive = true }
		locals {
			known  = upper(var.word)
			late   = { id = late.r.s, word = var.word }
			secret = "${var.up.password}!"
		}`
	lawLate = `{ r = { s = "late", n = 1, on = false, list = tolist(["x"]), map = { k = "y" } } }`
)

var lawLeaves = map[byte][]string{
	'S': {`var.s`, `var.word`, `var.nothing`, `var.token`, `var.up.word`, `var.up.password`, `x.key`, `x.value.word`, `x.value.password`,
		`x.value.tags.k`, `late.r.s`, `local.known`, `local.late.word`, `local.secret`, `"k"`, `""`, `terraform.workspace`, `x["value"].word`},
	'N': {`var.n`, `var.big`, `x.index`, `x.value.n`, `late.r.n`, `0`, `1.5`},
	'B': {`var.on`, `late.r.on`, `true`, `false`},
	'L': {`var.list`, `var.set`, `var.none`, `var.items`, `x.value.more`, `late.r.list`},
	'M': {`var.map`, `var.up`, `x`, `x.value`, `x.value.tags`, `late.r.map`, `local.late`},
}

// In a form, @S stands for a string, @N a number, @B a bool, @L a sequence, @M a mapping and @A for any of them.
var lawForms = map[byte][]string{
	'S': {`"${@S}"`, `"a${@S}${@N}{"`, `"$ ${@S}%${@S}"`, `" ${~ @S ~} ${@S} "`, `upper(@S)`, `jsonencode(@A)`, `"${""}${@N}"`,
		`"%{if @B}${@S}%{else}-%{endif}"`, `"%{for x in @L}${x}${@S}%{endfor}"`, `"%{if @B}${@S}%{endif}${@B ? 1 : 2}"`,
		"(<<EOT\n${@S}\n  ${@S} \\n\nEOT\n)", "(<<-EOT\n    ${@S}\n  %{if @B~}\n   a ${@N}\n%{endif}\n  EOT\n)",
		"trimspace(<<-EOT\n  ${@S}\n    b\n  EOT\n)", `format("%v%v", [@A, @A]...)`},
	'N': {`@N - @N`, `-@N`, `(@N * @N)`, `length(@L)`, `(@N / 3)`},
	'B': {`(@A == @A)`, `!@B`, `(@B && @B)`, `(@B || @B)`, `can(@A)`, `(@N < @N)`},
	'L': {`[@A, @A]`, "[\n@A, # note\n]", `[for v in @L : [v, @A]]`, `[for k, x in @M : k if @B]`, `concat(@L, @L)`, `keys(@M)`,
		`@L[*]`, `@N[*]`, `@L[*].word`, `(@L.*.n)`, `[@M, @M][*][@S]`, `[[@M]][*][*].word`, `toset(@L)`},
	'M': {`{ a = @A, (@S) = @A }`, `{ "${@S}" = @A, x = 1 }`, `merge(@M, /* note */ @M)`, `{ for k, v in @M : @S => v... }`},
	'A': {`(@B ? @A : @A)`, `try(@A, @A)`, `@M[@S]`, `@L[@N]`, `@M.word`, `lookup(@M, @S, @A)`, `(@A)`, `coalesce(@A, @A)`},
}

func drawExpression(t *rapid.T, kind byte, depth int) string {
	if kind == 'A' {
		kind = rapid.SampledFrom([]byte("SNBLM")).Draw(t, "kind")
	}
	choices := lawLeaves[kind]
	switch pick := rapid.IntRange(0, 5).Draw(t, "shape"); {
	case depth == 0 || pick == 0:
	case pick == 1:
		choices = lawForms['A']
	default:
		choices = lawForms[kind]
	}
	pieces := strings.Split(rapid.SampledFrom(choices).Draw(t, "form"), "@")
	for i, piece := range pieces[1:] {
		pieces[i+1] = drawExpression(t, piece[0], depth-1) + piece[1:]
	}
	return strings.Join(pieces, "")
}

func TestFoldedExpressionEvaluatesAsTheOriginal(t *testing.T) {
	variables := valueOf(t, lawVariables)
	roots := map[string]cty.Value{"var": value.Plain(variables), "late": valueOf(t, lawLate), "terraform": valueOf(t, `{ workspace = "default" }`)}
	original, _ := engineContext(t, lawPlain, roots)

	rapid.Check(t, func(t *rapid.T) {
		source := drawExpression(t, 'A', 3)
		// With count the engine may never evaluate the body, so what fails must be rendered to fail there.
		lazy := rapid.SampledFrom([]string{"", "count = 1"}).Draw(t, "lazy")
		template := "data \"terraform_a\" \"o\" {\nexpand \"x\" {\nfor_each = var.items\nkey = x.index\n}\n" + lazy + "\nvalue = " + source + "\n}\n"
		var want []cty.Value
		for i, item := range roots["var"].GetAttr("items").AsValueSlice() {
			ctx := original.NewChild()
			ctx.Variables = map[string]cty.Value{"x": cty.ObjectVal(map[string]cty.Value{
				"key": cty.StringVal(strconv.Itoa(i)), "index": cty.NumberIntVal(int64(i)), "value": item,
			})}
			want = append(want, outcome(parseExpression(t, source), ctx))
		}

		result, diags := render.Render(input(t, template, lawPlain, variables))
		if diags.HasErrors() {
			if lazy != "" || !slices.ContainsFunc(want, failed.RawEquals) || strings.Contains(diags.Error(), "SECRET") {
				t.Fatalf("%s: %v", source, diags)
			}
			return
		}
		text := allContent(result)
		if strings.Contains(text, "SECRET") || string(hclwrite.Format([]byte(text))) != text {
			t.Fatalf("%s has a secret or is not formatted:\n%s", source, text)
		}
		ctx, diags := engineContext(t, text+lawPlain, roots)
		if diags.HasErrors() {
			t.Fatalf("the guard fails:\n%s\n%v", text, diags)
		}
		for i, block := range parseBody(t, text).Blocks[:len(want)] {
			if got := outcome(block.Body.Attributes["value"].Expr, ctx); !got.RawEquals(want[i]) {
				t.Fatalf("%s became, for item %d,\n%s\ngot %#v, want %#v", source, i, text, got, want[i])
			}
		}
	})
}

var failed = cty.StringVal("the evaluation failed")

func outcome(expr hcl.Expression, ctx *hcl.EvalContext) (result cty.Value) {
	defer func() {
		if recover() != nil {
			result = failed
		}
	}()
	v, diags := expr.Value(ctx)
	if diags.HasErrors() {
		return failed
	}
	return value.Plain(v)
}

func TestOrderOfItemsChangesNothing(t *testing.T) {
	const template = `
		resource "q" "queue" {
			expand "team" { for_each = var.teams }
			expand "queue" { for_each = team.value.queues }
			name = "${team.key}/${queue.value}"
			lifecycle { prevent_destroy = team.value.keep }
		}
		module "team" {
			expand "team" { for_each = var.teams }
			queues     = q.queue[team.key]
			depends_on = [q.queue]
		}`
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfNDistinct(rapid.StringMatching(`[a-zA-Z0-9é-]{1,3}`), 0, 5, rapid.ID)
		teams, queues := names.Draw(t, "teams"), names.Draw(t, "queues")
		rendered := func() string {
			var items []cty.Value
			for _, team := range rapid.Permutation(teams).Draw(t, "order") {
				var own []cty.Value
				for _, queue := range rapid.Permutation(queues[:min(len(team), len(queues))]).Draw(t, "order") {
					own = append(own, cty.StringVal(queue))
				}
				items = append(items, cty.ObjectVal(map[string]cty.Value{
					"name": cty.StringVal(team), "queues": cty.TupleVal(own), "keep": cty.BoolVal(len(team) == 2),
				}))
			}
			result := mustRender(t, input(t, template, "", cty.ObjectVal(map[string]cty.Value{"teams": cty.TupleVal(items)})))
			return allContent(result)
		}
		if first, second := rendered(), rendered(); first != second {
			t.Fatalf("%s\ndiffers from\n%s", first, second)
		}
	})
}

// FuzzKeysAndValuesAreText puts text wherever a template can, and finds the same structure and that text again.
func FuzzKeysAndValuesAreText(f *testing.F) {
	for _, seed := range []string{"a", "", `"`, "\\", "${x}", "$${x}", "%{if}", "$$${~", "%${", "$", "EOT", "\nEOT\n", " a", "for",
		"}\nb = 1\n", "é\u2028\x00\U000e0001", "\u0301", "#", "*/", "\r\n", "\ufeff"} {
		f.Add(seed, seed)
	}
	const template = `resource "r" "n" {
		expand "x" { for_each = var.items }
		direct = x.value
		quoted = "$ ${x.key}{${x.value}${late.r.s}"
		object = { (x.key) = var.items }
		group  = r.n[x.key].id
		doc    = <<-EOT
		  ${x.value}
		    ${late.r.s}${x.key}
		  EOT
		}`
	f.Fuzz(func(t *testing.T, key, text string) {
		if !utf8.ValidString(key) || !utf8.ValidString(text) {
			return
		}
		k, v := cty.StringVal(key), cty.StringVal(text)
		variables := cty.ObjectVal(map[string]cty.Value{"items": cty.MapVal(map[string]cty.Value{k.AsString(): v})})
		result := mustRender(t, input(t, template, "", variables))
		rendered := allContent(result)
		blocks := parseBody(t, content(result, "t.furrow.tf")).Blocks
		if len(blocks) != 3 || len(blocks[0].Body.Attributes) != 6 || len(blocks[0].Body.Blocks) != 0 || len(blocks[1].Body.Attributes) != 2 {
			t.Fatalf("want a resource, its move and the locals:\n%s", rendered)
		}
		instance, name := cty.ObjectVal(map[string]cty.Value{"id": cty.Zero}), "n_"+value.NameText(k.AsString())
		ctx, diags := engineContext(t, rendered, map[string]cty.Value{
			"var": variables, "late": valueOf(t, lawLate), "r": cty.ObjectVal(map[string]cty.Value{name: instance}),
		})
		if diags.HasErrors() || blocks[0].Labels[1] != name {
			t.Fatalf("%s\n%v", rendered, diags)
		}
		original := ctx.NewChild()
		original.Variables = map[string]cty.Value{
			"x": cty.ObjectVal(map[string]cty.Value{"key": k, "value": v}),
			"r": cty.ObjectVal(map[string]cty.Value{"n": cty.ObjectVal(map[string]cty.Value{k.AsString(): instance})}),
		}
		for name, attr := range parseBody(t, template).Blocks[0].Body.Attributes {
			if got, want := outcome(blocks[0].Body.Attributes[name].Expr, ctx), outcome(attr.Expr, original); !got.RawEquals(want) || want.RawEquals(failed) {
				t.Fatalf("%s\n%s is %#v, want %#v", rendered, name, got, want)
			}
		}
	})
}

func TestLargeTablesAreNotCopiedIntoEachItem(t *testing.T) {
	table, secrets := map[string]cty.Value{}, map[string]cty.Value{}
	for i := range 500 {
		table[fmt.Sprint("key", i)] = cty.StringVal("some value")
		secrets[fmt.Sprint("key", i)] = cty.StringVal("SECRET").Mark(value.Sensitive)
	}
	result := mustRender(t, input(t, `
		resource "r" "first" {
			expand "x" { for_each = var.table }
			a = var.table[late.r.s]
			b = var.secrets[late.r.s]
		}
		resource "r" "second" {
			expand "x" { for_each = var.table }
			a = r.first[late.r.s].id
		}`, "", cty.ObjectVal(map[string]cty.Value{"table": cty.MapVal(table), "secrets": cty.MapVal(secrets)})))
	if size := len(allContent(result)); size > 300*2*len(table) {
		t.Errorf("rendered %d bytes", size)
	}
}
