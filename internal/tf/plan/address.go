package plan

import (
	"regexp"
	"strings"
)

// RootBlock returns the address of the root module's block that an instance or a -target lies in: "a.b" for a.b[0],
// and "module.m" for module.m["x"].a.b.
func RootBlock(address string) string {
	address, _, _ = strings.Cut(address, "[")
	parts := strings.Split(address, ".")
	length := 2
	if parts[0] == "data" || parts[0] == "ephemeral" || parts[0] == "action" {
		length = 3
	}
	return strings.Join(parts[:min(length, len(parts))], ".")
}

var instanceKey = regexp.MustCompile(`\[(?:\d+|"(?:[^"\\]|\\.)*")\]`)

// InBlock reports whether an instance comes from a block, such as module.m.a.b, or from inside it.
func InBlock(address, block string) bool {
	return strings.HasPrefix(instanceKey.ReplaceAllString(address, "")+".", block+".")
}
