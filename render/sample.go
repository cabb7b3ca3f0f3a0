package render

import "github.com/zclconf/go-cty/cty"

// The engine validates the body of a block with for_each whatever its keys are. A group without items would leave it
// nothing to validate, so a render for validation gives such a group a sample: one block for an item that is unknown.

// sampleKey stands in a sample's name where an item's key would.
const sampleKey = "furrow_sample"

// waitIfEmpty treats a group without items like one whose items are not known. It is then deferred, which keeps the
// engine from planning its sample.
func (r *renderer) waitIfEmpty(b *block) {
	if r.input.Validating && len(b.expands) > 0 && b.root != nil && len(b.instances) == 0 && b.name != "" {
		b.root, b.waits = nil, append(b.waits, wait{what: "for_each", at: b.expands[0].forEach.Range()})
	}
}

// writeSamples writes the sample of each group that is deferred.
func (r *renderer) writeSamples() {
	for _, b := range r.blocks() {
		if !r.input.Validating || len(b.expands) == 0 || b.root != nil || b.name == "" {
			continue
		}
		b.sample = &instance{name: instanceName(b.name, []string{sampleKey})}
		b.sample.address = b.prefix + b.sample.name
		for _, x := range b.expands {
			// The list is there for the engine to check it too.
			unknown := r.hoist("[" + r.scope(b, b.sample.names).standaloneText(x.forEach) + ", " + deferredAddress + ".output][1]")
			key := newElement(cty.UnknownVal(cty.String), &provenance{}, func() string { return "tostring(" + unknown + ")" })
			item := newElement(cty.DynamicVal, &provenance{}, func() string { return unknown })
			b.sample.names, b.sample.keys = newIterator(x.name, b.sample.names, 0, key, item), append(b.sample.keys, sampleKey)
		}
		if r.write(b, b.sample); len(b.sample.text) == 0 {
			r.warn(b.syntax.DefRange(), "Not validating "+b.address(), "Its source or providers depend on items that are not known.")
		}
	}
}
