package state

import (
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

func TestOutputsKeepTypesDigitsAndSensitivity(t *testing.T) {
	text := `{"n":{"type":"number","value":9007199254740993},"s":{"sensitive":true,"type":["set","string"],"value":["a"]}}`
	want := cty.ObjectVal(map[string]cty.Value{
		"n": cty.NumberIntVal(9007199254740993),
		"s": cty.SetVal([]cty.Value{cty.StringVal("a")}).Mark(value.Sensitive),
	})
	printed, err := ParseOutputs([]byte("a wrapper says {hello}\n" + text))
	if err != nil {
		t.Fatal(err)
	}
	file, err := Parse([]byte(`{"version":4,"outputs":` + text + `}`))
	if err != nil {
		t.Fatal(err)
	}
	for _, outputs := range []Outputs{printed, file.Outputs} {
		if got, err := outputs.Lazy().Whole(); err != nil || !got.RawEquals(want) {
			t.Errorf("got %#v, %v", got, err)
		}
	}
}

func TestUnreadableStateIsNeverEmpty(t *testing.T) {
	for _, text := range []string{`{"encrypted_data":"x","encryption_version":"v0"}`, `{"version":3}`, `{"version":4,"outputs":`} {
		if file, err := Parse([]byte(text)); err == nil && (file.IsEmpty() || !file.Opaque()) {
			t.Errorf("%s counts as readable and empty", text)
		}
	}
}
