package render

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"furrow/internal/lang/value"
)

// facts are values that a render relied on, by the expressions with which the engine can compute them again.
// None is a secret. A nil *facts takes no notes.
type facts struct {
	values map[string]cty.Value
}

func (f *facts) count() int { return len(f.values) }

func (f *facts) add(expr string, val cty.Value) {
	if f == nil || !value.Writable(val) {
		return
	}
	if f.values == nil {
		f.values = map[string]cty.Value{}
	}
	f.values[expr] = val
}

// describe notes the parts of a value that are neither secret nor unknown, and the shape around them.
func (f *facts) describe(expr string, val cty.Value) {
	ty := val.Type()
	switch {
	case val.IsMarked() || !val.IsKnown():
	case value.Writable(val):
		f.add(expr, val)
	case value.IsSequence(ty) || value.IsMapping(ty):
		f.describeElements(expr, val)
	}
}

func (f *facts) describeElements(expr string, val cty.Value) {
	ty := val.Type()
	if ty.IsSetType() {
		if items, ok := byName(val); ok {
			f.describeElements(byNameText(expr), items)
			return
		}
		expr = "tolist(" + expr + ")"
	}
	var keys []cty.Value
	for it := val.ElementIterator(); it.Next(); {
		key, element := it.Element()
		if ty.IsSetType() {
			key = cty.NumberIntVal(int64(len(keys)))
		}
		keys = append(keys, key)
		f.describe(expr+stepTo(ty, key), element)
	}
	if value.IsMapping(ty) {
		f.add("keys("+expr+")", cty.TupleVal(keys))
	} else {
		f.add("length("+expr+")", cty.NumberIntVal(int64(len(keys))))
	}
}

// check writes an expression that fails, with a message, unless the engine finds the facts to hold or cannot tell yet.
func (f *facts) check(changed string) string {
	exprs := slices.Sorted(maps.Keys(f.values))
	values := make([]cty.Value, len(exprs))
	for i, expr := range exprs {
		values[i] = f.values[expr]
	}
	encoded, _ := stdlib.JSONEncode(cty.TupleVal(values)) // what is Writable has a JSON form
	list := value.ListOf(exprs)
	if len(exprs) == 1 {
		list = "[" + exprs[0] + "]"
	}
	message := "furrow: stale render: " + changed + " since the templates were rendered. " +
		"Run this command through furrow, or run furrow expand with the same variables first."
	return fmt.Sprintf("try(sha256(jsonencode(%s)) == \"%x\", false) ? true : tobool(\n%s\n)",
		list, sha256.Sum256([]byte(encoded.AsString())), value.Quote(message))
}
