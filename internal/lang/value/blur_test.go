package value

import (
	"slices"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"pgregory.net/rapid"
)

// A planned output's unknown parts have no type. Hiding a part so must not make a conversion fail or say anything untrue.
func TestAnUntypedUnknownTakesNoShapeFromItsPeers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			ty := drawType(t, 3)
			value := drawValue(t, ty)
			value, _ = value.UnmarkDeep()
			value = cty.UnknownAsNull(value)
			want, err := convert.Convert(value, ty)
			if err != nil {
				continue
			}
			hidden, _ := cty.Transform(value, func(_ cty.Path, v cty.Value) (cty.Value, error) {
				if rapid.IntRange(0, 5).Draw(t, "hide") == 5 {
					return cty.DynamicVal, nil
				}
				return v, nil
			})
			if got, err := Convert(hidden, ty); err != nil || !mayBecome(got, want) {
				t.Fatalf("%#v\nto %#v\n got %#v, %v\nwant %#v", hidden, ty, got, err, want)
			}
		}
	})
}

func mayBecome(partial, final cty.Value) bool {
	switch ty := partial.Type(); {
	case !partial.IsKnown():
		return final.IsNull() || final.Type().TestConformance(ty) == nil
	case partial.IsNull() || final.IsNull():
		return partial.IsNull() == final.IsNull()
	case ty.IsPrimitiveType():
		return partial.RawEquals(final)
	}
	return partial.Type().IsSetType() || slices.EqualFunc(partial.AsValueSlice(), final.AsValueSlice(), mayBecome)
}
