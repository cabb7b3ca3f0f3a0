package syntax

import "bytes"

// Without returns native HCL with some attributes cut out, so that a reader who has no use for them need not pay for
// parsing them. Every line keeps its number. drop is asked about each attribute that starts a line, with the type of the
// block that holds it, which is "" at the top level. Text that cannot be followed is returned whole.
func Without(src []byte, drop func(block, name string) bool) []byte {
	out := make([]byte, 0, len(src))
	var blocks []string
	for at := 0; at < len(src); {
		line := bytes.TrimLeft(src[at:], " \t")
		name := line[:identifierLength(line)]
		after := bytes.TrimLeft(line[len(name):], " \t")
		isAttribute := len(name) > 0 && bytes.HasPrefix(after, []byte("="))
		end, depth, ok := skipLine(src, at)
		if !ok || len(blocks)+depth < 0 || depth > 1 {
			return src
		}
		parent := ""
		if len(blocks) > 0 {
			parent = blocks[len(blocks)-1]
		}
		if isAttribute && depth == 0 && drop(parent, string(name)) {
			out = append(out, bytes.Repeat([]byte("\n"), bytes.Count(src[at:end], []byte("\n")))...)
		} else {
			out = append(out, src[at:end]...)
		}
		if depth == 1 {
			if len(name) == 0 {
				return src
			}
			blocks = append(blocks, string(name))
		} else {
			blocks = blocks[:len(blocks)+depth]
		}
		at = end
	}
	return out
}

func identifierLength(text []byte) int {
	for i, b := range text {
		if b != '_' && b != '-' && b < 0x80 && (b < '0' || b > '9') && (b|0x20 < 'a' || b|0x20 > 'z') {
			return i
		}
	}
	return len(text)
}

// skipLine finds the end of the line that starts at offset at, and the number of braces that it leaves open. A line goes
// on through strings, comments and brackets and, for an attribute, through braces too. It gives up at a heredoc.
func skipLine(src []byte, at int) (end, depth int, ok bool) {
	var open []byte // of ( [ { and "; an interpolation counts as {
	isAttribute := false
	for i := at; i < len(src); i++ {
		b, rest := src[i], src[i:]
		quoted := len(open) > 0 && open[len(open)-1] == '"'
		switch {
		case quoted && b == '"':
			open = open[:len(open)-1]
		case quoted && b == '\\':
			i++
		case quoted && (b == '$' || b == '%') && len(rest) > 2 && (rest[1] == b || rest[1] == '{'):
			if rest[1] == b {
				return 0, 0, false // an escape, whose rules are the lexer's to know
			}
			open, i = append(open, '{'), i+1
		case quoted:
		case b == '\n' && len(open) == 0:
			return i + 1, depth, true
		case b == '#' || b == '/' && bytes.HasPrefix(rest, []byte("//")):
			comment, _, _ := bytes.Cut(rest, []byte("\n"))
			i += len(comment) - 1
		case b == '/' && bytes.HasPrefix(rest, []byte("/*")):
			comment, _, closed := bytes.Cut(rest[2:], []byte("*/"))
			if !closed {
				return 0, 0, false
			}
			i += len(comment) + 3
		case b == '<' && bytes.HasPrefix(rest, []byte("<<")):
			return 0, 0, false
		case b == '=' && len(open) == 0 && depth == 0:
			isAttribute = true
		case b == '{' && len(open) == 0 && !isAttribute:
			depth++
		case b == '}' && len(open) == 0:
			depth--
		case b == '(' || b == '[' || b == '{' || b == '"':
			open = append(open, b)
		case b == ')' || b == ']' || b == '}':
			if len(open) == 0 {
				return 0, 0, false
			}
			open = open[:len(open)-1]
		}
	}
	return len(src), depth, len(open) == 0
}
