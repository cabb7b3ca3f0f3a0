// Package value works with cty values: the marks that furrow puts on them, merging and converting them, and writing
// them as HCL.
package value

import (
	"cmp"
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Sensitive marks a secret. It is the mark that the built-in sensitive() and nonsensitive() use.
const Sensitive = "sensitive"

// Awaited marks each unknown leaf of a planned output with where its value will come from.
// Packages config and render export it, so its fields can never change.
type Awaited struct {
	Unit   string `json:"unit"`
	Output string `json:"output"`
}

// IsSecret reports whether any part of v is sensitive.
func IsSecret(v cty.Value) bool { return v.HasMarkDeep(Sensitive) }

// AwaitedBy lists, in order, the outputs for which v waits.
func AwaitedBy(v cty.Value) []Awaited {
	_, found := v.UnmarkDeep()
	var awaited []Awaited
	for mark := range found {
		if output, ok := mark.(Awaited); ok {
			awaited = append(awaited, output)
		}
	}
	slices.SortFunc(awaited, func(a, b Awaited) int {
		return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(a.Output, b.Output))
	})
	return awaited
}

// Plain returns v without any mark.
func Plain(v cty.Value) cty.Value {
	if !v.ContainsMarked() {
		return v
	}
	plain, _ := v.UnmarkDeep()
	return plain
}
