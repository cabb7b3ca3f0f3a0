package render

import (
	"strings"

	"github.com/zclconf/go-cty/cty"
)

const (
	// ProbeAddress is the rendered resource whose planned input holds the answers, by the probes' keys.
	ProbeAddress = "terraform_data.furrow_probe"
	// ProbeVariable is set to true in a plan of ProbeAddress, which may have to reach a stub and is never applied.
	ProbeVariable = "furrow_probing"
)

// IsProbe reports whether an address is ProbeAddress, in any module.
func IsProbe(address string) bool { return strings.HasSuffix("."+address, "."+ProbeAddress) }

type unchecked struct{}

// Unchecked returns answers that the guard does not hold the engine to. A probe tells what a value will be after an
// apply, which is not what a destroy, a refresh or an import finds in the state.
func Unchecked(answers map[string]cty.Value) map[string]cty.Value {
	marked := make(map[string]cty.Value, len(answers))
	for key, answer := range answers {
		marked[key] = answer.Mark(unchecked{})
	}
	return marked
}

// isUnchecked reports whether an answer comes from Unchecked.
func isUnchecked(answer cty.Value) bool {
	return answer.HasMark(unchecked{})
}
