package relay

import (
	"iter"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"google.golang.org/protobuf/encoding/protowire"
)

// schemas are a provider's answers to the two schema calls, as protocol buffers.
type schemas struct {
	Protocol int
	Provider []byte // to GetProviderSchema
	// Identities is the answer to GetResourceIdentitySchemas, unless the provider is too old for that call.
	Identities    []byte
	HasIdentities bool
}

// The numbers of fields, on which protocols 5 and 6 agree.
const (
	// These are in the answer to GetProviderSchema. The first five are maps by the name of a type.
	resourcesField    = 2
	dataSourcesField  = 3
	ephemeralsField   = 8
	listsField        = 9
	actionsField      = 11
	diagnosticsField  = 4
	capabilitiesField = 6

	schemaOptionalField = 2 // of the capabilities

	// These are in the answer to GetResourceIdentitySchemas.
	identitiesField          = 1
	identityDiagnosticsField = 2

	mapKeyField = 1
)

// A field is one field of a message.
type field struct {
	number  protowire.Number
	whole   []byte // with its tag
	content []byte
}

// fields yields all of a message. What cannot be read comes last, as a field with the number 0.
func fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for rest := message; len(rest) > 0; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				yield(field{whole: rest})
				return
			}
			_, _, tag := protowire.ConsumeTag(rest)
			f := field{number: number, whole: rest[:size], content: rest[tag:size]}
			if kind == protowire.BytesType {
				f.content, _ = protowire.ConsumeBytes(f.content)
			}
			if rest = rest[size:]; !yield(f) {
				return
			}
		}
	}
}

func findField(message []byte, number protowire.Number) (content []byte, found bool) {
	for f := range fields(message) {
		if f.number == number {
			return f.content, true
		}
	}
	return nil, false
}

// isClean reports whether the provider gave its schemas without an error or a warning.
func (s schemas) isClean() bool {
	_, first := findField(s.Provider, diagnosticsField)
	_, second := findField(s.Identities, identityDiagnosticsField)
	return !first && !second
}

// isOptional reports whether a process of the provider works without having been asked for its schema.
func (s schemas) isOptional() bool {
	capabilities, _ := findField(s.Provider, capabilitiesField)
	value, _ := findField(capabilities, schemaOptionalField)
	return string(value) == "\x01"
}

// A selection says which types to keep. The zero value keeps all.
type selection struct {
	Trim     bool
	Words    []string // may be the name of a type
	Declared []string // are meant to be, and may be misspelt
}

// suggestionDistance is one more edit than the engines allow between a misspelt type and the one that they suggest.
const suggestionDistance = 3

// keeps returns the test of a type's name.
func (s selection) keeps() func(name string) bool {
	words := map[string]bool{}
	for _, word := range s.Words {
		words[word] = true
	}
	return func(name string) bool {
		return words[name] || strings.ContainsFunc(name, func(r rune) bool { return !isWordCharacter(r) }) ||
			slices.ContainsFunc(s.Declared, func(declared string) bool { return isNear(declared, name) })
	}
}

func isNear(a, b string) bool {
	if max(len(a)-len(b), len(b)-len(a)) > suggestionDistance {
		return false
	}
	return levenshtein.Distance(a, b, nil) <= suggestionDistance
}

// trimmed returns the schemas without the types that are not selected. Any other field stays, known or not.
func (s schemas) trimmed(keep selection) schemas {
	if keep.Trim {
		keeps := keep.keeps()
		s.Provider = trimMaps(s.Provider, keeps, resourcesField, dataSourcesField, ephemeralsField, listsField, actionsField)
		s.Identities = trimMaps(s.Identities, keeps, identitiesField)
	}
	return s
}

func trimMaps(message []byte, keeps func(string) bool, maps ...protowire.Number) (kept []byte) {
	for f := range fields(message) {
		if slices.Contains(maps, f.number) {
			if name, found := findField(f.content, mapKeyField); found && !keeps(string(name)) {
				continue
			}
		}
		kept = append(kept, f.whole...)
	}
	return kept
}
