package preview

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
)

// The engine does not object to a provider with unknown settings. But a provider that takes an unknown for "not set"
// looks in the wrong place: it finds its resources gone, and reads another account's data. So such a provider may plan
// only what is to be created.

const unknownSettings = "its settings are not known yet"

// unknownProviders lists the providers whose settings may be unknown, and the module calls that may have one inside.
func (d *Deferral) unknownProviders() []string {
	return slices.DeleteFunc(d.refs.addresses(), func(address string) bool {
		o := d.refs.objects[address]
		configures := strings.HasPrefix(o.local, "provider.") || slices.ContainsFunc(o.below, configuresProviders)
		return !configures || !d.concerns(address) || d.awaited(o.reads) == nil
	})
}

func configuresProviders(mod *module.Module) bool {
	return slices.ContainsFunc(mod.Blocks, func(block *hcl.Block) bool {
		return block.Type == "provider" && len(module.References(block.Body)) > 0
	})
}

// holdProviders defers what would have a provider with unknown settings look anything up: all that uses it if it has
// objects in the state, and otherwise its data sources and imports.
func (d *Deferral) holdProviders() {
	for _, address := range d.unknownProviders() {
		provider := d.refs.objects[address]
		if provider.below != nil || provider.keys != nil || d.state.Opaque() || slices.ContainsFunc(d.state.Resources, provider.manages) {
			d.hold(address, unknownSettings, provider.reads)
			continue
		}
		d.tentative = append(d.tentative, address)
		names := d.namesOf(address)
		for _, user := range slices.Sorted(slices.Values(d.refs.dependents(address))) {
			if d.refs.objects[user].looksUp(names) {
				d.hold(user, "the settings of "+address+" are not known yet", provider.reads)
			}
		}
	}
}

// holdTentative gives up on the providers with unknown settings.
func (d *Deferral) holdTentative() {
	for _, address := range d.tentative {
		d.hold(address, unknownSettings, d.refs.objects[address].reads)
	}
	d.tentative = nil
}

// providerType is the last part of the source of the provider that a module calls by a name.
func providerType(mod *module.Module, name string) string {
	for _, provider := range mod.Providers() {
		if provider.Name == name {
			name = provider.Source[strings.LastIndex(provider.Source, "/")+1:]
			break
		}
	}
	return strings.ToLower(name)
}

// manages reports whether a resource in the state may belong to the provider configuration o.
func (o *object) manages(resource state.Resource) bool {
	name, alias, _ := strings.Cut(strings.TrimPrefix(o.local, "provider."), ".")
	suffix := strings.TrimSuffix("/"+providerType(o.module, name)+`"].`+alias, ".")
	return len(resource.Instances) > 0 && (strings.HasSuffix(resource.Provider, suffix) || resource.Provider == "")
}

// namesOf lists the names by which the tree's modules may know a provider configuration's provider.
func (d *Deferral) namesOf(address string) []string {
	o := d.refs.objects[address]
	names := []string{o.blocks[0].Labels[0]}
	wanted := providerType(o.module, names[0])
	for _, child := range d.source.Tree.Children {
		if child.Installed == nil {
			continue
		}
		for _, provider := range child.Installed.Providers() {
			if providerType(child.Installed, provider.Name) == wanted {
				names = append(names, provider.Name)
			}
		}
	}
	return names
}

// looksUp reports whether planning an object has a provider with one of these names read something.
func (o *object) looksUp(names []string) bool {
	reads := func(block *hcl.Block) bool {
		return block.Type == "import" || block.Type != "resource" && block.Type != "provider" && slices.Contains(names, module.ImpliedProvider(block))
	}
	return slices.ContainsFunc(o.blocks, reads) || slices.ContainsFunc(o.below, func(mod *module.Module) bool { return slices.ContainsFunc(mod.Blocks, reads) })
}
