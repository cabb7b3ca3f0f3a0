package funcs

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

// revisedTable holds the functions that today's engines define otherwise than old, which is Terraform 0.15.3's table.
func revisedTable(dir string, old map[string]function.Function) map[string]function.Function {
	return map[string]function.Function{
		"abspath":      stringFunction("path", func(path string) (string, error) { return absolutePath(dir, path) }),
		"base64decode": stringFunction("str", decodeBase64),
		"contains":     refusing(old["contains"], 1, cty.Value.IsNull, "the value must not be null"),
		"jsondecode":   refusing(old["jsondecode"], 0, hasByteOrderMark, `the text begins with a byte order mark; remove that with trimprefix(file(...), "\ufeff")`),
		"length":       around(old["length"], lengthOfShape),
		"lookup":       around(old["lookup"], lookupOnly),
		"transpose":    around(old["transpose"], whollyKnown),
		"signum":       refusing(old["signum"], 0, isFraction, "a whole number is required"),
		"sum":          numericElements(around(old["sum"], whollyKnown)),
		"cidrhost":     decimalOctets(old["cidrhost"]),
		"cidrnetmask":  refusing(decimalOctets(old["cidrnetmask"]), 0, isIPv6, "an IPv6 prefix has no netmask"),
		"cidrsubnet":   decimalOctets(old["cidrsubnet"]),
		"cidrsubnets":  decimalOctets(old["cidrsubnets"]),
		"issensitive":  valueFunction(isSensitive),
		"nonsensitive": valueFunction(reveal),
		"tobool":       conversion(cty.Bool),
		"tolist":       conversion(cty.List(cty.DynamicPseudoType)),
		"tomap":        conversion(cty.Map(cty.DynamicPseudoType)),
		"tonumber":     conversion(cty.Number),
		"toset":        conversion(cty.Set(cty.DynamicPseudoType)),
		"tostring":     conversion(cty.String),
	}
}

func absolutePath(dir, path string) (string, error) {
	path, err := filepath.Abs(files.From(dir, path))
	return filepath.ToSlash(path), err
}

func isSensitive(val cty.Value) (cty.Value, error) {
	if !val.IsKnown() && !val.HasMark(value.Sensitive) {
		return cty.UnknownVal(cty.Bool), nil
	}
	return cty.BoolVal(val.HasMark(value.Sensitive)), nil
}

// conversion accepts an untyped null, and keeps marks on the elements that carry them.
func conversion(to cty.Type) function.Function {
	return valueFunction(func(val cty.Value) (cty.Value, error) {
		converted, err := value.Convert(val, to)
		if err != nil {
			return cty.NilVal, function.NewArgError(0, fmt.Errorf("cannot convert %s to %s: %w",
				val.Type().FriendlyName(), to.FriendlyNameForConstraint(), err))
		}
		return converted, nil
	})
}

var leadingZeros = regexp.MustCompile(`(^|[./])0+(\d)`)

// withoutLeadingZeros reads 010.0.0.0/08 as the engines do: in decimal. Go's own parser refuses it.
func withoutLeadingZeros(address string) string {
	return leadingZeros.ReplaceAllString(address, "$1$2")
}

func decimalOctets(inner function.Function) function.Function {
	return intercept(inner, func(args []cty.Value) (cty.Value, error) {
		if prefix, found := args[0].Unmark(); prefix.IsKnown() && !prefix.IsNull() {
			args = slices.Clone(args)
			args[0] = cty.StringVal(withoutLeadingZeros(prefix.AsString())).WithMarks(found)
		}
		return inner.Call(args)
	})
}

// refusing returns inner, but failing when the argument at index is known and bad.
func refusing(inner function.Function, index int, bad func(cty.Value) bool, reason string) function.Function {
	return intercept(inner, func(args []cty.Value) (cty.Value, error) {
		if arg, _ := args[index].Unmark(); arg.IsKnown() && bad(arg) {
			return cty.NilVal, function.NewArgError(index, errors.New(reason))
		}
		return inner.Call(args)
	})
}

func isIPv6(prefix cty.Value) bool {
	return !prefix.IsNull() && strings.Contains(prefix.AsString(), ":")
}

func hasByteOrderMark(text cty.Value) bool {
	return !text.IsNull() && strings.HasPrefix(text.AsString(), "\ufeff")
}

// lookupOnly looks at no element but the one that is asked for, so the others may be secret or unknown.
func lookupOnly(inner function.Function, args []cty.Value) (cty.Value, error) {
	collection, marks := args[0].Unmark()
	key, keyMarks := args[1].Unmark()
	if len(args) > 3 || !value.IsMap(collection) || !key.IsKnown() || key.IsNull() {
		return inner.Call(args)
	}
	found, diags := hcl.Index(collection, key, nil)
	if len(args) == 2 && diags.HasErrors() {
		return cty.NilVal, function.NewArgErrorf(0, "there is no element with the key %q", key.AsString())
	}
	fallback := args[len(args)-1]
	if ty := collection.Type(); len(args) == 3 && ty.IsMapType() {
		var err error
		if fallback, err = value.Convert(fallback, ty.ElementType()); err != nil {
			return cty.NilVal, function.NewArgErrorf(2, "the default value must have the same type as the map elements")
		}
	}
	if diags.HasErrors() {
		found = fallback
	}
	return found.WithMarks(marks, keyMarks), nil
}

func isFraction(number cty.Value) bool {
	return !number.IsNull() && !number.AsBigFloat().IsInt()
}

// numericElements converts a list before inner sees it, so that its first element too may be a numeric string.
func numericElements(inner function.Function) function.Function {
	return intercept(inner, func(args []cty.Value) (cty.Value, error) {
		if numbers, err := value.Convert(args[0], cty.List(cty.Number)); err == nil {
			args = []cty.Value{numbers}
		}
		return inner.Call(args)
	})
}

// decodeBase64 stands in for a function that writes what it cannot decode, perhaps a secret, to the log.
func decodeBase64(encoded string) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", fmt.Errorf("not base64: %w", err)
	}
	if !utf8.Valid(decoded) {
		return "", errors.New("the decoded bytes are not UTF-8 text")
	}
	return string(decoded), nil
}
