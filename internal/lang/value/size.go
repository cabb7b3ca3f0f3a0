package value

import (
	"fmt"

	"github.com/zclconf/go-cty/cty"
)

// The limits of one value. A few lines that each use the last one twice would otherwise fill any memory.
const (
	MaxValues = 2_000_000
	MaxBytes  = 256 << 20
)

// Size is how large a value is with every part written out, however often the parts are shared. It is in floats, which
// cannot overflow.
type Size struct {
	Values float64 // the value itself and its elements, at any depth
	Bytes  float64 // of its strings
}

// Check names the limit that the size is over, if any.
func (s Size) Check() error {
	switch {
	case s.Values > MaxValues:
		return fmt.Errorf("more than %d elements", MaxValues)
	case s.Bytes > MaxBytes:
		return fmt.Errorf("more than %d MB of text", MaxBytes>>20)
	}
	return nil
}

// Measure returns the size of v. It stops counting once that is over a limit.
func Measure(v cty.Value) (size Size) {
	size.add(v)
	return size
}

func (s *Size) add(v cty.Value) {
	s.Values++
	switch v, _ = v.Unmark(); {
	case !v.IsKnown() || v.IsNull():
	case v.Type() == cty.String:
		s.Bytes += float64(len(v.AsString()))
	case v.Type().IsSetType(): // going through a set would sort it, and building it has taken as long as writing it out
		s.Values += float64(v.LengthInt())
	case v.CanIterateElements():
		for _, element := range v.Elements() {
			if s.add(element); s.Values > MaxValues {
				return
			}
		}
	}
}
