package module

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// Provider is a provider that a module needs.
type Provider struct {
	Name    string // the local name
	Source  string // as written; hashicorp/NAME where it is implied
	Version string // the constraint; may be empty
}

// Providers returns the providers that Files require or imply, sorted by name, without the built-in one.
func (m *Module) Providers() []Provider {
	byName := map[string]Provider{}
	blocks := m.allBlocks()
	for _, block := range blocks {
		if name := ImpliedProvider(block); name != "" && name != "terraform" {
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

// ImpliedProvider is the local name of the provider that a block uses or configures, or "".
func ImpliedProvider(block *hcl.Block) string {
	if block.Type == "check" {
		for _, data := range Blocks(block.Body, "data", "type", "name") {
			return ImpliedProvider(data)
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
