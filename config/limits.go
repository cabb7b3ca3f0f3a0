package config

import (
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// checkSize refuses an evaluation that took too many rounds, or gave too large a value.
func (e *expression) checkSize(v cty.Value, rounds syntax.Rounds) error {
	if rounds.Exceeded() {
		return errorAt(e.at(), "Expression too large",
			"Its loops, with those of its templates, take more than %d rounds in all. Look items up in a map, in place of nested loops.", syntax.MaxRounds)
	}
	if len(e.references) == 0 && rounds == 0 {
		return nil // it is no larger than its text, and what functions allow
	}
	if err := value.Measure(v).Check(); err != nil {
		return syntax.Err(syntax.Errorf(e.at(), "Value too large", "It has %s. Look for values that repeat each other.", err))
	}
	return nil
}
