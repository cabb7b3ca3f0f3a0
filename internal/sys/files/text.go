package files

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns text as UTF-8 without a byte order mark. It converts UTF-16 that has such a mark, as PowerShell
// writes it, and leaves other bytes and all line ends as they are.
func Decode(text []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), text) // Broken UTF-16 becomes U+FFFD, not an error.
	return decoded
}
