package render_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/rogpeppe/go-internal/txtar"

	"furrow/internal/hclfile"
	"furrow/render"
)

// Each file in an archive of testdata is a case: a template, then optional sections, then what is expected.
//
//	>> variables   an HCL object, in which sensitive(x) is an upstream secret and later() a planned string
//	>> main.tf     a plain file
//	>> answers     an HCL list that answers the probes, in order
//	>> want        lines that the result has, in this order; one that starts with ! is nowhere in it
//	>> exactly     the whole rendered file, after its header
//
// The result is the errors if there are any, and otherwise the files, the patches and what is deferred.
func TestCases(t *testing.T) {
	for _, topic := range []string{"expand", "secrets", "meta", "moves", "patch", "deferral", "errors"} {
		archive, err := txtar.ParseFile("testdata/" + topic + ".txtar")
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range archive.Files {
			t.Run(topic+"/"+file.Name, func(t *testing.T) { runCase(t, sections(string(file.Data)), topic == "errors") })
		}
	}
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

var generatedName = regexp.MustCompile(`(furrow_|furrow_guard_|\bp)[0-9a-f]{16}`)

func runCase(t *testing.T, c map[string]string, fails bool) {
	in := input(t, c["template"], c["main.tf"], value(t, c["variables"]))
	result, diags := render.Render(in)
	if _, more := render.Programs(in); more.HasErrors() {
		diags = more
	}
	for answers := value(t, c["answers"]).AsValueSlice(); len(answers) > 0; {
		if len(result.Probes) == 0 {
			t.Fatalf("no probe for the answers: %v", diags)
		}
		for _, probe := range result.Probes {
			in.Probed, answers = withAnswer(in.Probed, probe, answers[0]), answers[1:]
		}
		result, diags = render.Render(in)
	}
	if diags.HasErrors() != fails {
		t.Fatalf("%v\n%s", hclfile.Err(diags), describe(t, result))
	}
	got := generatedName.ReplaceAllString(describe(t, result), "${1}HASH")
	if fails {
		got = hclfile.Err(diags).Error()
	}
	if want, ok := c["exactly"]; ok {
		if _, body, _ := strings.Cut(content(result, "t.furrow.tf"), "\n\n"); strings.TrimSpace(body) != strings.TrimSpace(want) {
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

func describe(t *testing.T, result render.Result) string {
	var b strings.Builder
	for _, file := range slices.Backward(result.Files) {
		parseBody(t, string(file.Content))
		if formatted := hclwrite.Format(file.Content); string(formatted) != string(file.Content) {
			t.Errorf("%s is not formatted:\n%s", file.Name, file.Content)
		}
		b.Write(file.Content)
	}
	for _, patch := range result.Patches {
		fmt.Fprintf(&b, "patch %s.%s in %v:\n%s", patch.Type, patch.Name, patch.Module, patch.Body)
	}
	for _, deferred := range result.Deferred {
		fmt.Fprintf(&b, "deferred %s %v: %s\n", deferred.Address, deferred.Awaited, deferred.Reason)
	}
	fmt.Fprintf(&b, "targets %v\nstage %v\nprobes %d\nexpanded %v\n", result.Targets, result.Stage, len(result.Probes), result.Expanded)
	return b.String()
}
