package discover

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/value"
)

// An OutputAddress leads into the outputs of a stack, by names, keys and indexes.
type OutputAddress []string

// ParseOutputAddress reads an address such as network.vpc.subnets[0].id. An empty text is the whole stack.
func ParseOutputAddress(text string) OutputAddress {
	return strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(`.[]"`, c) })
}

// narrow keeps only the addressed part of value, inside the objects that lead to it.
func (a OutputAddress) narrow(val cty.Value) (cty.Value, bool) {
	if len(a) == 0 {
		return val, true
	}
	if value.IsMap(val) {
		if inner, ok := val.AsValueMap()[a[0]]; ok {
			inner, found := a[1:].narrow(inner)
			return cty.ObjectVal(map[string]cty.Value{a[0]: inner}), found
		}
	} else if i, err := strconv.Atoi(a[0]); err == nil && !val.IsNull() && val.CanIterateElements() && i >= 0 && i < val.LengthInt() {
		return a[1:].narrow(val.AsValueSlice()[i])
	}
	return cty.EmptyObjectVal, false
}

// OutputsHCL writes the attributes of an object.
func OutputsHCL(outputs cty.Value) ([]byte, error) {
	var text bytes.Buffer
	attributes := outputs.AsValueMap()
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		key := []byte(name)
		if !value.IsName(name) {
			key = hclwrite.TokensForValue(cty.StringVal(name)).Bytes()
		}
		literal, err := value.Source(attributes[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		text.Write(slices.Concat(key, []byte(" = "), literal, []byte("\n")))
	}
	return hclwrite.Format(text.Bytes()), nil
}

// OutputsJSON writes an object, indented.
func OutputsJSON(outputs cty.Value) ([]byte, error) {
	compact, err := ctyjson.SimpleJSONValue{Value: outputs}.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = json.Indent(&text, compact, "", "  ")
	return text.Bytes(), err
}

// OutputsRaw writes the one string, number or bool that an object holds, at any depth.
func OutputsRaw(outputs cty.Value) ([]byte, error) {
	for value.IsMap(outputs) && outputs.LengthInt() == 1 {
		outputs = outputs.AsValueSlice()[0]
	}
	text, err := convert.Convert(outputs, cty.String)
	if err != nil || text.IsNull() {
		return nil, errors.New("--raw prints one string, number or bool; give the address of one, or use --json")
	}
	return []byte(text.AsString()), nil
}
