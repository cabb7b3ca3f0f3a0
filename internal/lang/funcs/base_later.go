package funcs

import (
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/value"
)

// laterTable holds the functions that Terraform gained after 0.15.3 and Terragrunt has too.
var laterTable = sync.OnceValue(func() map[string]function.Function {
	return map[string]function.Function{
		"startswith":  stringPredicate("prefix", strings.HasPrefix),
		"endswith":    stringPredicate("suffix", strings.HasSuffix),
		"strcontains": stringPredicate("substr", strings.Contains),
		"timecmp":     timeComparison(),
	}
})

func stringPredicate(second string, holds func(s, part string) bool) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "str", Type: cty.String}, {Name: second, Type: cty.String}},
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.BoolVal(holds(args[0].AsString(), args[1].AsString())), nil
		},
	})
}

func timeComparison() function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "timestamp_a", Type: cty.String}, {Name: "timestamp_b", Type: cty.String}},
		Type:   function.StaticReturnType(cty.Number),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			var times [2]time.Time
			for i, arg := range args {
				var err error
				if times[i], err = time.Parse(time.RFC3339, arg.AsString()); err != nil {
					return cty.NilVal, function.NewArgError(i, errors.New("not an RFC 3339 timestamp, such as 2017-11-22T00:00:00Z"))
				}
			}
			return cty.NumberIntVal(int64(times[0].Compare(times[1]))), nil
		},
	})
}

// reveal is nonsensitive. As in today's engines, and since a mock may stand in for a secret, it accepts a value that is none.
func reveal(v cty.Value) (cty.Value, error) { return value.Reveal(v), nil }
