package render

import (
	"crypto/sha256"
	"encoding/hex"

	"furrow/internal/tf/module"
)

// hoist gives an expression a local of its own, so that the engine evaluates it once and not for each item.
func (r *renderer) hoist(text string) string {
	name := "furrow_" + digest(text)
	r.hoisted[name] = text
	return "local." + name
}

// asPath gives a path that has the value of an expression.
func (r *renderer) asPath(text string) string {
	if isPath(text) {
		return text
	}
	return r.hoist(text)
}

// isPath reports whether text is a name with static steps.
func isPath(text string) bool {
	_, err := module.ParseAddress(text)
	return err == nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
