package tfmodule

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Call is a module block, with override files applied.
type Call struct {
	Name            string
	Source, Version string // empty where not a literal
	Computed        bool   // source or version is an expression over variables or locals
	Block           *hcl.Block
	SourceAttribute *hcl.Attribute // nil if the block has none
}

// IsLocal reports whether a module source is a path, which the engine reads where it lies.
func IsLocal(source string) bool {
	return slices.ContainsFunc([]string{"./", "../", `.\`, `..\`}, func(prefix string) bool {
		return strings.HasPrefix(source, prefix)
	})
}

// Calls returns the module blocks of Files, sorted by name.
func (m *Module) Calls() []Call {
	byName := map[string]Call{}
	for _, block := range labelled(slices.Concat(m.Blocks, m.Overrides), "module") {
		call, seen := byName[block.Labels[0]]
		if !seen {
			call = Call{Name: block.Labels[0], Block: block}
		}
		if attr := Attribute(block.Body, "source"); attr != nil {
			call.SourceAttribute, call.Source = attr, literal(attr.Expr)
			call.Computed = call.Computed || len(attr.Expr.Variables()) > 0 || call.Source == ""
		}
		if attr := Attribute(block.Body, "version"); attr != nil {
			call.Version = literal(attr.Expr)
			call.Computed = call.Computed || len(attr.Expr.Variables()) > 0
		}
		byName[call.Name] = call
	}
	return sortedValues(byName)
}

// Provider is a provider that a module needs.
type Provider struct {
	Name    string // the local name
	Source  string // as written; hashicorp/NAME where it is implied
	Version string // the constraint; may be empty
}

// Providers returns the providers that Files require or imply, sorted by name, without the built-in one.
func (m *Module) Providers() []Provider {
	byName := map[string]Provider{}
	blocks := slices.Concat(m.Blocks, m.Overrides)
	for _, block := range blocks {
		if name := impliedProvider(block); name != "" && name != "terraform" {
			byName[name] = Provider{Name: name, Source: "hashicorp/" + name}
		}
	}
	for _, required := range m.settings("required_providers") {
		attrs, _ := required.Body.JustAttributes() // the engine reports what is malformed here
		for name, attr := range attrs {
			byName[name] = requiredProvider(name, attr.Expr)
		}
	}
	for _, block := range labelled(blocks, "provider") {
		provider, needed := byName[block.Labels[0]]
		if attr := Attribute(block.Body, "version"); attr != nil && needed {
			provider.Version = strings.TrimPrefix(provider.Version+", "+literal(attr.Expr), ", ")
			byName[provider.Name] = provider
		}
	}
	return sortedValues(byName)
}

func impliedProvider(block *hcl.Block) string {
	if block.Type == "check" {
		for _, data := range Blocks(block.Body, "data", "type", "name") {
			return impliedProvider(data)
		}
	}
	if len(block.Labels) == 0 {
		return ""
	}
	switch block.Type {
	case "provider":
		return block.Labels[0]
	case "resource", "data", "ephemeral", "action":
		if attr := Attribute(block.Body, "provider"); attr != nil {
			if used := attr.Expr.Variables(); len(used) > 0 {
				return used[0].RootName()
			}
			name, _, _ := strings.Cut(literal(attr.Expr), ".")
			return name
		}
		name, _, _ := strings.Cut(block.Labels[0], "_")
		return name
	}
	return ""
}

func requiredProvider(name string, expr hcl.Expression) Provider {
	provider := Provider{Name: name, Source: "hashicorp/" + name}
	pairs, diags := hcl.ExprMap(expr)
	if diags.HasErrors() {
		provider.Version = literal(expr)
	}
	for _, pair := range pairs {
		switch literal(pair.Key) {
		case "source":
			provider.Source = literal(pair.Value)
		case "version":
			provider.Version = literal(pair.Value)
		}
	}
	return provider
}

// Backend is a module's backend or cloud block.
type Backend struct {
	Type  string // "cloud" for a cloud block
	Block *hcl.Block
}

// Backend returns the block that decides where state is kept, or nil if Files have none.
func (m *Module) Backend() *Backend {
	var last *Backend
	for _, settings := range slices.Concat(m.Blocks, m.Overrides) {
		if settings.Type != "terraform" {
			continue
		}
		for _, block := range Blocks(settings.Body, "backend", "type") {
			last = &Backend{Type: block.Labels[0], Block: block}
		}
		for _, block := range Blocks(settings.Body, "cloud") {
			last = &Backend{Type: "cloud", Block: block}
		}
	}
	return last
}

// EncryptsState reports whether Files have an encryption block.
func (m *Module) EncryptsState() bool {
	return len(m.settings("encryption")) > 0
}

// settings returns the unlabelled blocks of one type inside terraform blocks, those of override files last.
func (m *Module) settings(blockType string) (found []*hcl.Block) {
	for _, block := range slices.Concat(m.Blocks, m.Overrides) {
		if block.Type == "terraform" {
			found = append(found, Blocks(block.Body, blockType)...)
		}
	}
	return found
}

// literal returns the string that expr is, or "" if it is anything else.
func literal(expr hcl.Expression) string {
	// With a context, even an empty one, a JSON string is read as a template.
	value, diags := expr.Value(&hcl.EvalContext{})
	if diags.HasErrors() || value.Type() != cty.String || value.IsNull() || !value.IsKnown() {
		return ""
	}
	return value.AsString()
}

func sortedValues[V any](byName map[string]V) []V {
	values := make([]V, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values = append(values, byName[name])
	}
	return values
}
