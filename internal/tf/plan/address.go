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

// Resource returns an instance's address without any key, such as module.m.a.b.
func Resource(address string) string { return instanceKey.ReplaceAllString(address, "") }

// A Key is a string that names an instance of a block.
type Key struct {
	Block string // a resource or a module call, as Resource spells it
	Text  string // as an address spells it, without the quotes
}

// Keys lists those of an address, from the outside in.
func Keys(address string) (keys []Key) {
	HideKeys(address, func(key Key) bool {
		keys = append(keys, key)
		return false
	})
	return keys
}

// HideKeys blanks out the keys of an address for which isSecret is true.
func HideKeys(address string, isSecret func(Key) bool) string {
	hidden, done := "", 0
	for _, at := range instanceKey.FindAllStringIndex(address, -1) {
		text, quoted := strings.CutPrefix(address[at[0]:at[1]], `["`)
		if quoted && isSecret(Key{Resource(address[:at[0]]), strings.TrimSuffix(text, `"]`)}) {
			hidden, done = hidden+address[done:at[0]]+"[(sensitive)]", at[1]
		}
	}
	return hidden + address[done:]
}

// TypeOf returns the resource type in an instance's address.
func TypeOf(address string) string {
	steps := strings.Split(Resource(address), ".")
	for len(steps) > 2 && steps[0] == "module" {
		steps = steps[2:]
	}
	return steps[0]
}

// Covers reports whether an address is a target or lies within it.
func Covers(target, address string) bool {
	rest, ok := strings.CutPrefix(address, target)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

var ownRecord = regexp.MustCompile(`^(module\.[^.]+\.)*terraform_data\.furrow_`)

// IsOwn reports whether an instance is one of the records that furrow renders for itself, which nothing counts.
func IsOwn(address string) bool {
	return strings.Contains(address, "furrow_") && ownRecord.MatchString(Resource(address))
}
