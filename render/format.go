package render

import (
	"bytes"

	"github.com/hashicorp/hcl/v2/hclwrite"
)

// maxShapes bounds what a formatter remembers.
const maxShapes = 4096

// formatter is hclwrite.Format for many similar blocks, where that would take most of a render's time.
// Formatting changes spaces alone, and does so alike for texts that differ only in their letters and digits.
type formatter map[string][]byte

func (f formatter) format(text []byte) []byte {
	if bytes.Contains(text, []byte("<<")) { // the letters of a heredoc's marker say where it ends
		return hclwrite.Format(text)
	}
	shape := shapeOf(text)
	laidOut, known := f[string(shape)]
	if !known {
		if laidOut = hclwrite.Format(shape); len(f) < maxShapes {
			f[string(shape)] = laidOut
		}
	}
	formatted, next := bytes.Clone(laidOut), 0
	for i, c := range formatted {
		if isAlphanumeric(c) {
			for !isAlphanumeric(text[next]) {
				next++
			}
			formatted[i] = text[next]
			next++
		}
	}
	return formatted
}

// shapeOf blanks out words, except for the keyword in, which affects spacing, and letters in numbers.
func shapeOf(text []byte) []byte {
	shape := bytes.Clone(text)
	for start := 0; start < len(text); start++ {
		end := start
		for end < len(text) && isAlphanumeric(text[end]) {
			end++
		}
		for i := start; i < end && string(text[start:end]) != "in"; i++ {
			if !isDigit(text[start]) {
				shape[i] = 'a'
			} else if isDigit(text[i]) {
				shape[i] = '0'
			}
		}
		start = end
	}
	return shape
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isAlphanumeric(c byte) bool {
	return isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
