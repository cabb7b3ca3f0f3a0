package syntax

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// maxNesting is how deep brackets, braces and interpolations may nest. HCL's parsers recurse without a limit of their own.
const maxNesting = 500

// maxChain is how many operators one expression may have in a row. HCL recurses once for each, as it does for a bracket.
const maxChain = 10_000

// checkNesting refuses text in which tooDeep finds an offset, and not -1.
func checkNesting(name string, src []byte, tooDeep func(src []byte) int) hcl.Diagnostics {
	openers, operators := 0, 0
	for _, b := range src {
		if b == '(' || b == '[' || b == '{' || b == '!' || b == '-' {
			openers++
		} else if strings.IndexByte("+*/%?&|<>=", b) >= 0 {
			operators++
		}
	}
	if openers <= maxNesting && operators <= maxChain { // spares nearly every file a second scan
		return nil
	}
	offset := tooDeep(src)
	if offset < 0 {
		return nil
	}
	return Errorf(lineAt(name, src, offset), "Nested too deeply",
		"The limit is %d levels, and %d operators in a row. Move inner parts into locals.", maxNesting, maxChain)
}

func tooDeepNative(src []byte) int {
	tokens, _ := hclsyntax.LexConfig(src, "", hcl.InitialPos)
	return tooDeepTokens(tokens)
}

func tooDeepTemplate(src []byte) int {
	tokens, _ := hclsyntax.LexTemplate(src, "", hcl.InitialPos)
	return tooDeepTokens(tokens)
}

// tooDeepJSONFile also looks into the templates that the strings of a file in JSON syntax are.
func tooDeepJSONFile(src []byte) int {
	if offset := tooDeepJSON(src); offset >= 0 {
		return offset
	}
	for decoder := json.NewDecoder(bytes.NewReader(src)); ; {
		token, err := decoder.Token()
		if err != nil {
			return -1 // the parser reports any mistake
		}
		if text, _ := token.(string); len(text) > maxNesting && tooDeepTemplate([]byte(text)) >= 0 {
			return int(decoder.InputOffset())
		}
	}
}

// tooDeepTokens returns the offset at which the limit is passed, or -1.
func tooDeepTokens(tokens hclsyntax.Tokens) int {
	depth, unary := 0, 0
	var chains [maxNesting + 2]int // the operators so far in the expression at each depth, and in those around it
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			chains[depth+1] = chains[depth]
		case hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual,
			hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			chains[depth+1]++
		}
		switch token.Type {
		case hclsyntax.TokenBang, hclsyntax.TokenMinus:
			unary++
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen,
			hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if depth++; depth <= maxNesting {
				chains[depth+1] = chains[depth]
			}
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(depth-1, 0)
		default:
			unary = 0
		}
		if depth+unary > maxNesting || chains[depth+1] > maxChain {
			return token.Range.Start.Byte
		}
	}
	return -1
}

// IsTooDeepJSON reports whether JSON text is nested deeper than a file may be.
func IsTooDeepJSON(src []byte) bool { return tooDeepJSON(src) >= 0 }

func tooDeepJSON(src []byte) int {
	depth, quoted := 0, false
	for i := 0; i < len(src); i++ {
		switch b := src[i]; {
		case quoted && b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '[' || b == '{':
			if depth++; depth > maxNesting {
				return i
			}
		case b == ']' || b == '}':
			depth = max(depth-1, 0)
		}
	}
	return -1
}
