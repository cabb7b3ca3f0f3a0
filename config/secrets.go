package config

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
)

// IsSecret reports whether text is a string of one of the configuration's blocks that was made from a secret, such as
// an argument in extra_arguments or the contents of a generate block. Inputs are left out: they carry marks.
func (c *Config) IsSecret(text string) bool {
	return c.document != nil && c.document.nestsSecret(text)
}

// nestsSecret searches the blocks in b, at any depth.
func (b *block) nestsSecret(text string) bool {
	return slices.ContainsFunc(b.blocks, func(nested *block) bool {
		for _, f := range nested.fields {
			if holdsSecret(f.value, text) {
				return true
			}
		}
		return nested.nestsSecret(text)
	})
}

// holdsSecret reports whether v is text and secret, or has such an element.
func holdsSecret(v cty.Value, text string) bool {
	if !value.IsSecret(v) || v.IsNull() || !v.IsWhollyKnown() {
		return false
	}
	bare, own := v.Unmark()
	if !bare.CanIterateElements() {
		return value.Plain(v).RawEquals(cty.StringVal(text))
	}
	return slices.ContainsFunc(bare.AsValueSlice(), func(item cty.Value) bool { return holdsSecret(item.WithMarks(own), text) })
}
