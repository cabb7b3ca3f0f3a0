package funcs

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"go.yaml.in/yaml/v3"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
)

// limited returns inner for the functions that make a huge result of small arguments. It refuses a call before the work
// is done, if the size that measure gives is over the limit. The first argument that measure gets is known.
func limited(inner function.Function, measure func(args []cty.Value) value.Size) function.Function {
	return around(inner, func(inner function.Function, args []cty.Value) (cty.Value, error) {
		bare := make([]cty.Value, len(args))
		for i, arg := range args {
			bare[i], _ = arg.Unmark()
		}
		if len(bare) == 0 || !bare[0].IsKnown() || bare[0].IsNull() {
			return inner.Call(args)
		}
		if err := measure(bare).Check(); err != nil {
			return cty.NilVal, fmt.Errorf("the result would have %w", err)
		}
		return inner.Call(args)
	})
}

// yamlDecode parses a document once, where the library's function does so for its type and again for its value.
func yamlDecode() function.Function {
	return function.New(&function.Spec{
		Params: ctyyaml.YAMLDecodeFunc.Params(),
		Type:   function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, ty cty.Type) (cty.Value, error) {
			text := []byte(args[0].AsString())
			if err := checkYAML(text); err != nil {
				return cty.NilVal, err
			}
			return ctyyaml.Standard.Unmarshal(text, ty)
		},
	})
}

// checkYAML asks another parser about a document that could pass a limit, since the decoder has none. That parser stops at
// 10,000 levels, each of which takes one of the characters that are counted, or a longer line. Other mistakes are left to
// the decoder.
func checkYAML(text []byte) error {
	count := func(part string) int { return bytes.Count(text, []byte(part)) }
	if hasAliases := count("&") > 0 && count("*") > 0; !hasAliases && count("[")+count("{")+count("- ")+count("? ") <= 10_000 {
		return nil
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil && strings.Contains(err.Error(), "exceeded max depth") {
		return function.NewArgErrorf(0, "the text is nested too deeply")
	}
	if err := yamlSize(&document).Check(); err != nil {
		return fmt.Errorf("the result would have %w", err)
	}
	return nil
}

// yamlSize counts the values of a document with its aliases written out.
func yamlSize(document *yaml.Node) value.Size {
	sizes := map[*yaml.Node]value.Size{}
	var sizeOf func(*yaml.Node) value.Size
	sizeOf = func(node *yaml.Node) value.Size {
		if node.Alias != nil {
			return sizes[node.Alias] // an anchor comes before its aliases
		}
		size := value.Size{Values: 1, Bytes: float64(len(node.Value))}
		for _, child := range node.Content {
			inner := sizeOf(child)
			size.Values, size.Bytes = size.Values+inner.Values, size.Bytes+inner.Bytes
		}
		if node.Anchor != "" {
			sizes[node] = size
		}
		return size
	}
	return sizeOf(document)
}

func productSize(args []cty.Value) value.Size {
	size := value.Size{Values: float64(len(args))}
	for _, arg := range args {
		if arg.IsKnown() && !arg.IsNull() && arg.CanIterateElements() {
			size.Values *= float64(arg.LengthInt())
		}
	}
	return size
}

var formatVerb = regexp.MustCompile(`%%|%[-+# 0]*(\d*)(?:\.(\d+))?`)

// paddingSize adds up the widths and precisions of a format.
func paddingSize(args []cty.Value) (size value.Size) {
	for _, verb := range formatVerb.FindAllStringSubmatch(args[0].AsString(), -1) {
		for _, digits := range verb[1:] {
			n, _ := strconv.ParseFloat(digits, 64) // none is 0
			size.Bytes += n
		}
	}
	return size
}

func indentSize(args []cty.Value) value.Size {
	spaces, _ := args[0].AsBigFloat().Float64()
	lines := 1
	if args[1].IsKnown() && !args[1].IsNull() {
		lines = max(1, strings.Count(args[1].AsString(), "\n"))
	}
	return value.Size{Bytes: spaces * float64(lines)}
}

// separatorsSize is what join adds to its lists.
func separatorsSize(args []cty.Value) (size value.Size) {
	for _, list := range args[1:] {
		if list.IsKnown() && !list.IsNull() && list.CanIterateElements() {
			size.Bytes += float64(len(args[0].AsString())) * float64(list.LengthInt())
		}
	}
	return size
}

// replacementsSize is what replace puts into a text. It looks for matches only if enough of them could pass the limit.
func replacementsSize(args []cty.Value) value.Size {
	text := args[0].AsString()
	search, _ := knownText(args[1])
	replacement, _ := knownText(args[2])
	if !args[1].IsKnown() || float64(len(text)+1)*float64(len(replacement)) <= value.MaxBytes {
		return value.Size{}
	}
	matches := strings.Count(text, search)
	if len(search) > 1 && search[0] == '/' && search[len(search)-1] == '/' {
		if pattern, err := regexp.Compile(search[1 : len(search)-1]); err == nil {
			matches = len(pattern.FindAllStringIndex(text, value.MaxBytes/len(replacement)+1))
		}
	}
	return value.Size{Bytes: float64(matches) * float64(len(replacement))}
}

func isTooDeep(document cty.Value) bool {
	text, _ := knownText(document)
	return syntax.IsTooDeepJSON([]byte(text))
}
