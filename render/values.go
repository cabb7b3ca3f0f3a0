package render

import (
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// isText reports whether v is a string that is known and not null.
func isText(v cty.Value) bool {
	return v.Type() == cty.String && v.IsKnown() && !v.IsNull()
}

func isWhollyKnown(v cty.Value) bool {
	return value.Plain(v).IsWhollyKnown()
}

// keysOf lists the keys of a map or an object, in order.
func keysOf(mapping cty.Value) cty.Value {
	var keys []cty.Value
	for key := range mapping.Elements() {
		keys = append(keys, key)
	}
	return cty.TupleVal(keys)
}
