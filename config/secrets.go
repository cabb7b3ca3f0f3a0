package config

import (
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/marks"
	"furrow/internal/values"
)

// IsSecret reports whether text, which is one of the Arguments or EnvVars of an extra_arguments
// block or the Contents of a generate block, was made from a secret.
func (c *Config) IsSecret(text string) bool {
	if c.document == nil {
		return false
	}
	var candidates []cty.Value
	for _, extra := range c.document.one("terraform").all("extra_arguments") {
		candidates = append(candidates, extra.get("arguments"), extra.get("env_vars"))
	}
	for _, file := range c.document.all("generate") {
		candidates = append(candidates, file.get("contents"))
	}
	return slices.ContainsFunc(candidates, func(v cty.Value) bool { return holdsSecret(v, text) })
}

// holdsSecret takes a string, or a collection of strings.
func holdsSecret(v cty.Value, text string) bool {
	if !values.IsSecret(v) || v.IsNull() || !v.IsWhollyKnown() {
		return false
	}
	bare, own := v.Unmark()
	if !bare.CanIterateElements() {
		return marks.Plain(v).RawEquals(cty.StringVal(text))
	}
	return slices.ContainsFunc(bare.AsValueSlice(), func(item cty.Value) bool { return holdsSecret(item.WithMarks(own), text) })
}
