package engine

import (
	"errors"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

func TestOutputsKeepTypesDigitsAndSensitivity(t *testing.T) {
	outputs := `{"n":{"type":"number","value":9007199254740993},"s":{"sensitive":true,"type":["set","string"],"value":["a"]}}`
	want := cty.ObjectVal(map[string]cty.Value{
		"n": cty.NumberIntVal(9007199254740993),
		"s": cty.SetVal([]cty.Value{cty.StringVal("a")}).Mark(value.Sensitive),
	})
	if got, err := ParseOutputs([]byte("a wrapper says {hello}\n" + outputs)); err != nil || !got.RawEquals(want) {
		t.Errorf("from stdout: %#v, %v", got, err)
	}
	if got, err := StateOutputs([]byte(`{"version":4,"outputs":` + outputs + `}`)); err != nil || !got.RawEquals(want) {
		t.Errorf("from state: %#v, %v", got, err)
	}
}

func TestUnreadableStateIsNeverEmpty(t *testing.T) {
	for state, opaque := range map[string]bool{
		`{"encrypted_data":"x","encryption_version":"v0"}`: true,
		`{"version":3}`:           true,
		`{"version":4,"outputs":`: false,
	} {
		if _, err := StateOutputs([]byte(state)); err == nil || errors.Is(err, errOpaqueState) != opaque {
			t.Errorf("%s: got %v", state, err)
		}
	}
}
