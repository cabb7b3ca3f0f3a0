package render_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/rogpeppe/go-internal/txtar"
	"pgregory.net/rapid"

	"furrow/internal/lang/syntax"
	"furrow/internal/tf/module"
	"furrow/render"
)

// Each file in an archive of testdata is a case: a template, then optional sections, then what is expected.
//
//	>> variables   an HCL object, in which sensitive(x) is an upstream secret and later() a planned string
//	>> main.tf     a plain file
//	>> applied     a template that was applied before, with the same plain file unless there is an "applied main.tf"
//	>> state       more objects, one to a line: an address, and perhaps the provider's alias
//	>> answers     an HCL list that answers the probes, in order
//	>> want        lines that the result has, in this order; one that starts with ! is nowhere in it
//	>> exactly     the whole rendered file, after its header
//
// The result is the errors if there are any, and otherwise the files, the patches and what is deferred.
func TestCases(t *testing.T) {
	eachCase(t, func(topic, name string, c map[string]string) {
		t.Run(topic+"/"+name, func(t *testing.T) { runCase(t, c, topic == "errors" || strings.HasPrefix(name, "refused: ")) })
	})
}

func eachCase(t tester, use func(topic, name string, c map[string]string)) {
	for _, topic := range []string{"expand", "secrets", "meta", "moves", "patch", "deferral", "former", "errors"} {
		archive, err := txtar.ParseFile("testdata/" + topic + ".txtar")
		if err != nil {
			t.Fatalf("%v", err)
		}
		for _, file := range archive.Files {
			use(topic, file.Name, sections(string(file.Data)))
		}
	}
}

// TestAnyExpressionAnywhere replaces one expression of a case. Whatever comes of that must be an error
// or valid HCL, and hold no secret that the template does not release.
func TestAnyExpressionAnywhere(t *testing.T) {
	var cases []map[string]string
	odd := []string{"null", "[]", "{}", "[null]", `""`, "-1", "1/0", "var", "local", "x", "x.key", "x.value", "x.nothing", "x[0]", "a.n", "a.n[null]",
		`a.n[x.key]`, "module.m[*]", "data.a", "each.key", "try()", "try([]...)", "path", "f()", "[for x in x.value : x]", `"${x}-"`, "(<<E\n${x.key}\nE\n)"}
	eachCase(t, func(_, name string, c map[string]string) {
		if !strings.HasPrefix(name, "too many") {
			cases = append(cases, c)
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		c := cases[rapid.IntRange(0, len(cases)-1).Draw(t, "case")]
		template, choices, places := c["template"], slices.Clone(odd), expressionsIn(t, c["template"])
		for _, at := range places {
			choices = append(choices, template[at.Start.Byte:at.End.Byte])
		}
		at := rapid.SampledFrom(places).Draw(t, "place")
		template = template[:at.Start.Byte] + rapid.SampledFrom(choices).Draw(t, "text") + template[at.End.Byte:]
		if _, diags := (&module.Module{}).With(map[string][]byte{"t.furrow.hcl": []byte(template)}); diags.HasErrors() {
			return
		}
		in := input(t, template, c["main.tf"], valueOf(t, c["variables"]))
		in.State = stateOf(t, c)
		_, more := render.Programs(in)
		result, diags := render.Render(in)
		if text := describe(t, result) + fmt.Sprint(syntax.Err(append(diags, more...))); strings.Contains(text, "SECRET") && !strings.Contains(template, "nonsensitive") {
			t.Fatalf("%s\n%s", template, text)
		}
	})
}

func expressionsIn(t tester, source string) (places []hcl.Range) {
	_ = hclsyntax.VisitAll(parseBody(t, source), func(node hclsyntax.Node) hcl.Diagnostics {
		if expr, ok := node.(hclsyntax.Expression); ok {
			places = append(places, expr.Range())
		}
		return nil
	})
	slices.SortFunc(places, func(a, b hcl.Range) int { return cmp.Or(a.Start.Byte-b.Start.Byte, a.End.Byte-b.End.Byte) })
	return places
}

func sections(text string) map[string]string {
	parts := strings.Split(text, "\n>> ")
	found := map[string]string{"template": parts[0] + "\n", "variables": "{}", "answers": "[]"}
	for _, part := range parts[1:] {
		name, body, _ := strings.Cut(part, "\n")
		found[name] = body
	}
	return found
}

var (
	generatedName = regexp.MustCompile(`(furrow_|furrow_guard_|\bp)[0-9a-f]{16}`)
	fileEnd       = regexp.MustCompile(`locals \{ furrow_end_\w+ = true \}\n$`)
)

func runCase(t *testing.T, c map[string]string, fails bool) {
	in := input(t, c["template"], c["main.tf"], valueOf(t, c["variables"]))
	in.State = stateOf(t, c)
	result, diags := render.Render(in)
	if _, more := render.Programs(in); more.HasErrors() {
		diags = more
	}
	for answers := valueOf(t, c["answers"]).AsValueSlice(); len(answers) > 0; {
		if len(result.Probes) == 0 {
			t.Fatalf("no probe for the answers: %v", diags)
		}
		for _, probe := range result.Probes {
			in.Probed, answers = withAnswer(in.Probed, probe, answers[0]), answers[1:]
		}
		result, diags = render.Render(in)
	}
	if diags.HasErrors() != fails {
		t.Fatalf("%v\n%s", syntax.Err(diags), describe(t, result))
	}
	got := generatedName.ReplaceAllString(describe(t, result), "${1}HASH")
	if fails {
		got = syntax.Err(diags).Error()
	} else {
		for _, warning := range diags {
			got += "warning: " + syntax.Describe(warning) + "\n"
		}
	}
	if want, ok := c["exactly"]; ok {
		if _, body, _ := strings.Cut(content(result, "t.furrow.tf"), "\n\n"); strings.TrimSpace(fileEnd.ReplaceAllString(body, "")) != strings.TrimSpace(want) {
			t.Errorf("got\n%s\nwant\n%s", body, want)
		}
	}
	expect(t, got, c["want"]+"\n!SECRET")
}

func expect(t *testing.T, got, want string) {
	rest := squeeze(got)
	for line := range strings.Lines(want) {
		unwanted, negated := strings.CutPrefix(squeeze(line), "!")
		_, after, found := strings.Cut(rest, squeeze(line))
		switch {
		case negated && strings.Contains(squeeze(got), unwanted):
			t.Errorf("found %q in\n%s", unwanted, got)
		case negated:
		case !found:
			t.Fatalf("missing %q in\n%s", strings.TrimSpace(line), got)
		default:
			rest = after
		}
	}
}

func describe(t tester, result render.Result) string {
	var b strings.Builder
	for _, file := range slices.Backward(result.Files) {
		parseBody(t, string(file.Content))
		if formatted := hclwrite.Format(file.Content); string(formatted) != string(file.Content) {
			t.Fatalf("%s is not formatted:\n%s", file.Name, file.Content)
		}
		b.Write(file.Content)
	}
	for _, patch := range result.Patches {
		fmt.Fprintf(&b, "patch %s.%s in %v:\n%s", patch.Type, patch.Name, strings.Fields(strings.ReplaceAll(patch.Key, ".", " ")), patch.Body)
	}
	for _, deferred := range result.Deferred {
		fmt.Fprintf(&b, "deferred %s %v: %s\n", deferred.Address, deferred.Awaited, deferred.Reason)
	}
	fmt.Fprintf(&b, "targets %v\nstage %v\nprobes %d\nexpanded %v\n", result.Targets, result.Stage, len(result.Probes), result.Expanded)
	fmt.Fprintf(&b, "needs state %t\n", result.NeedsState)
	return b.String()
}
