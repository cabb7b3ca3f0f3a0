package generate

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

	"furrow/internal/values"
)

// An Address leads into the outputs of a stack, by names, keys and indexes.
type Address []string

// ParseAddress reads an address such as network.vpc.subnets[0].id. An empty text is the whole stack.
func ParseAddress(text string) Address {
	return strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(`.[]"`, c) })
}

// narrow keeps only the addressed part of value, inside the objects that lead to it.
func (a Address) narrow(value cty.Value) (cty.Value, bool) {
	if len(a) == 0 {
		return value, true
	}
	if values.IsMap(value) {
		if inner, ok := value.AsValueMap()[a[0]]; ok {
			inner, found := a[1:].narrow(inner)
			return cty.ObjectVal(map[string]cty.Value{a[0]: inner}), found
		}
	} else if i, err := strconv.Atoi(a[0]); err == nil && !value.IsNull() && value.CanIterateElements() && i >= 0 && i < value.LengthInt() {
		return a[1:].narrow(value.AsValueSlice()[i])
	}
	return cty.EmptyObjectVal, false
}

// HCL writes the attributes of an object.
func HCL(outputs cty.Value) ([]byte, error) {
	var text bytes.Buffer
	attributes := outputs.AsValueMap()
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		key := []byte(name)
		if !values.IsName(name) {
			key = hclwrite.TokensForValue(cty.StringVal(name)).Bytes()
		}
		literal, err := values.Literal(attributes[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		text.Write(slices.Concat(key, []byte(" = "), literal, []byte("\n")))
	}
	return hclwrite.Format(text.Bytes()), nil
}

// JSON writes an object, indented.
func JSON(outputs cty.Value) ([]byte, error) {
	compact, err := ctyjson.SimpleJSONValue{Value: outputs}.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = json.Indent(&text, compact, "", "  ")
	return text.Bytes(), err
}

// Raw writes the one string, number or bool that an object holds, at any depth.
func Raw(outputs cty.Value) ([]byte, error) {
	for values.IsMap(outputs) && outputs.LengthInt() == 1 {
		outputs = outputs.AsValueSlice()[0]
	}
	text, err := convert.Convert(outputs, cty.String)
	if err != nil || text.IsNull() {
		return nil, errors.New("--raw prints one string, number or bool; give the address of one, or use --json")
	}
	return []byte(text.AsString()), nil
}
