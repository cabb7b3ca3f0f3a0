package workdir

import (
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	_ "furrow/internal/dev/seeded"
	"furrow/internal/tf/module"
)

func TestTextIsTerragruntsWhereverThatWorks(t *testing.T) {
	anyType := &module.Variable{HasType: true, Type: cty.DynamicPseudoType}
	nested := cty.ObjectVal(map[string]cty.Value{"a": cty.StringVal("<${b} $${c} %{d}")})
	for _, c := range []struct {
		value    cty.Value
		variable *module.Variable
		legacy   bool
		want     string
	}{
		{cty.StringVal("${a} b"), nil, false, "${a} b"},
		{cty.StringVal(`["a"]`), anyType, false, `["a"]`},
		{cty.StringVal("two words"), anyType, false, `"two words"`},
		{nested, nil, false, `{"a":"\u003c$${b} $${c} %{d}"}`},
		{nested, nil, true, `{"a":"\u003c${b} $${c} %{d}"}`},
		{nested, anyType, true, `{"a":"\u003c$${b} $${c} %%{d}"}`},
		{cty.MustParseNumberVal("9007199254740993.5"), nil, false, "9007199254740993.5"},
	} {
		if got, err := encode(c.value, c.variable, c.legacy); err != nil || got != c.want {
			t.Errorf("%#v: got %s, %v; want %s", c.value, got, err, c.want)
		}
	}
}

func TestAStringArrivesAsData(t *testing.T) {
	for text, want := range map[string]string{
		"2024-01-15": `"2024-01-15"`, "1/2": `"1/2"`, "[0-9]": `"[0-9]"`, "012": `"012"`, "1.10": `"1.10"`, "1e9999": `"1e9999"`, "1 # one": `"1 # one"`,
		"-1.5": "-1.5", "true": "true", "{ a = [-1] }": "{ a = [-1] }", `"quoted"`: `"quoted"`,
		`{"home": "${aws:username}", "%{if}": "${1}"}`: `{ home = "$${aws:username}", "%%{if}" = "$${1}" }`,
		`["a\/b", "$${escaped}"]`:                      `["a/b", "$${escaped}"]`,
		strings.Repeat("[", 1_000_000):                 `"` + strings.Repeat("[", 1_000_000) + `"`,
	} {
		encoded, err := encode(cty.StringVal(text), &module.Variable{HasType: true, Type: cty.DynamicPseudoType}, false)
		got, ok := evaluate(encoded)
		if wanted, _ := evaluate(want); err != nil || !ok || !got.RawEquals(wanted) {
			t.Errorf("%.50s became %.50s, %v", text, encoded, err)
		}
	}
}

func TestTheEngineReadsBackWhatWasEncoded(t *testing.T) {
	piece := rapid.SampledFrom([]string{"$", "%", "{", "}", "${", "%{", `"`, `\`, "\n", "\b", "\f", "b", "é", " ", "~"})
	text := rapid.Map(rapid.SliceOf(piece), func(pieces []string) string { return strings.Join(pieces, "") }).
		Filter(func(s string) bool { return !strings.Contains(s, "$${") && !strings.Contains(s, "%%{") }) // escaped by the user
	rapid.Check(t, func(t *rapid.T) {
		want := cty.ObjectVal(map[string]cty.Value{
			text.Draw(t, "key"): cty.TupleVal([]cty.Value{cty.StringVal(text.Draw(t, "value")), cty.NumberIntVal(rapid.Int64().Draw(t, "n"))}),
		})
		encoded, err := encode(want, &module.Variable{HasType: true, Type: cty.DynamicPseudoType}, false)
		if got, ok := evaluate(encoded); err != nil || !ok || !got.RawEquals(want) {
			t.Fatalf("%#v became %s", want, encoded)
		}
	})
}

func TestManyMediumInputsStayUnderTheSystemsTotal(t *testing.T) {
	inputs, variables := map[string]cty.Value{}, map[string]*module.Variable{}
	for _, name := range strings.Split("abcdefghijklmnopqrstuvwxyz", "") {
		inputs[name], variables[name] = cty.StringVal(strings.Repeat(name, 100_000)), &module.Variable{}
	}
	set, err := EncodeInputs(inputs, variables, nil, false)
	if err != nil || len(set.Env)*100_000 > maxTotal || len(set.Env)+len(set.large) != len(inputs) {
		t.Errorf("%d in the environment, %d in the file, %v", len(set.Env), len(set.large), err)
	}
}
