package preview

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/render"
)

// A Deferral works out which blocks of a root module cannot be planned while some of its variables are unknown.
type Deferral struct {
	tree     *module.Tree
	refs     *references
	below    map[string][]*module.Module // by the call in the root module that leads to them
	variable func(name string) cty.Value // one of those with unknown parts, as the engine sees it
	inputs   map[string]cty.Value        // from which those come, with the marks that say what they await
	blocks   map[string]render.Deferred  // the blocks that wait, and all that read them
	scope    []string                    // if set, all that the user's -target flags reach
}

// NewDeferral defers what uses a provider or backend with unknown settings. inputs are the unit's inputs for the
// variables of source. If there are targets, it leaves out what a plan of those would not touch anyway.
func NewDeferral(tree *module.Tree, source Source, inputs map[string]cty.Value, targets []string) *Deferral {
	d := &Deferral{
		tree: tree, refs: newReferences(tree.Rendered), below: map[string][]*module.Module{},
		variable: source.Seen, inputs: inputs, blocks: map[string]render.Deferred{},
	}
	for _, child := range tree.Children {
		if call := "module." + child.Top().Name; child.Installed != nil {
			d.below[call] = append(d.below[call], child.Installed)
		}
	}
	for _, target := range targets {
		d.scope = append(d.scope, d.refs.Needs(plan.RootBlock(target))...)
	}
	d.holdSettings()
	return d
}

func (d *Deferral) concerns(address string) bool {
	return d.scope == nil || address == settingsAddress || strings.HasPrefix(address, "output.") || slices.Contains(d.scope, address)
}

// awaited lists the upstream outputs on which the value of some reads may depend. It is nil if there are none.
func (d *Deferral) awaited(reads []hcl.Traversal) []value.Awaited {
	var unknown []cty.Value
	for _, read := range d.refs.variablesBehind(reads) {
		input, ok := d.inputs[variableName(read)]
		if !ok {
			continue
		}
		variable := d.variable(variableName(read))
		part, diags := read[2:].TraverseRel(variable)
		if diags.HasErrors() {
			part = variable
		}
		if !value.Plain(part).IsWhollyKnown() {
			if len(value.AwaitedBy(part)) == 0 { // a function or a conversion dropped the mark
				part = input
			}
			unknown = append(unknown, part)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	return append([]value.Awaited{}, value.AwaitedBy(cty.TupleVal(unknown))...)
}

// hold defers a block, with all that reads it, if what it needs is awaited.
func (d *Deferral) hold(address, reason string, needs []hcl.Traversal) {
	awaited := d.awaited(needs)
	if _, held := d.blocks[address]; held || awaited == nil || !d.concerns(address) {
		return
	}
	d.blocks[address] = render.Deferred{Address: address, Awaited: awaited, Reason: reason}
	for _, reader := range d.refs.Dependents(address) {
		if _, held := d.blocks[reader]; !held && d.concerns(reader) {
			d.blocks[reader] = render.Deferred{Address: reader, Awaited: awaited, Reason: "it depends on " + address}
		}
	}
}

// holdSettings defers what uses a provider or backend with unknown settings. The engine would not object, and a
// provider that takes an unknown for "not set" looks in the wrong place and finds its resources gone.
func (d *Deferral) holdSettings() {
	for _, address := range slices.Sorted(maps.Keys(d.refs.reads)) {
		reads := d.refs.reads[address]
		switch {
		case address == settingsAddress:
			d.hold(address, "its backend or encryption settings are not known yet", reads)
		case strings.HasPrefix(address, "provider."):
			d.hold(address, "its settings are not known yet", reads)
		case slices.ContainsFunc(d.below[address], configuresProviders):
			d.hold(address, "it configures a provider, whose settings may not be known yet", reads)
		}
	}
}

func configuresProviders(mod *module.Module) bool {
	return slices.ContainsFunc(mod.Blocks, func(block *hcl.Block) bool {
		return block.Type == "provider" && len(module.References(block.Body)) > 0
	})
}

// HoldBlamed defers the blocks that the engine refused for unknown keys. It returns false unless that explains every failure.
func (d *Deferral) HoldBlamed(failures []engine.Diagnostic) bool {
	before := len(d.blocks)
	for _, failure := range failures {
		if !failure.Has(engine.ErrUnknownKey) || !d.blame(failure) {
			return false
		}
	}
	return len(d.blocks) > before
}

// blame defers the blocks at whose keys a failure points, and reports whether one of them is now deferred.
func (d *Deferral) blame(failure engine.Diagnostic) (explained bool) {
	dir := d.tree.Path(path.Dir(failure.File))
	for _, address := range slices.Sorted(maps.Keys(d.refs.reads)) {
		blamed := false
		for _, key := range d.refs.keys[address] {
			if rng := key.Range; rng.Filename == failure.File && rng.Start.Line <= failure.Line && failure.Line <= rng.End.Line {
				blamed = true
				d.hold(address, "its "+key.Name+" is not known yet", key.Expr.Variables())
			}
		}
		if slices.ContainsFunc(d.below[address], func(m *module.Module) bool { return m.Dir == dir }) {
			blamed = true
			d.hold(address, "a count or for_each inside it is not known yet", d.refs.reads[address])
		}
		_, held := d.blocks[address]
		explained = explained || blamed && held
	}
	return explained
}

// IsIndivisible reports whether something waits, and no -target can leave it out of a plan with these arguments.
func (d *Deferral) IsIndivisible(args engine.Args) bool {
	_, settingsWait := d.blocks[settingsAddress]
	return settingsWait || len(d.blocks) > 0 && len(args.Flags(engine.TargetingFlags()...)) > len(args.Values("-target"))
}

// Narrow limits a plan to what is not deferred. It returns false if nothing is left.
func (d *Deferral) Narrow(args engine.Args) (engine.Args, bool) {
	if len(d.blocks) == 0 {
		return args, true
	}
	isHeld := func(target string) bool { _, held := d.blocks[plan.RootBlock(target)]; return held }
	targets := args.Values("-target")
	if len(targets) == 0 {
		targets = d.refs.Targets()
		for _, move := range d.refs.Moves() { // the engine wants both ends of a move, or neither
			if from, to := subject(move.From), subject(move.To); d.refs.Targetable(to) && !isHeld(to) && !slices.Contains(targets, from) {
				targets = append(targets, from)
			}
		}
	}
	for _, target := range targets {
		if isHeld(target) { // the engine would have planned what it reads
			targets = append(targets, slices.DeleteFunc(d.refs.Needs(plan.RootBlock(target)), func(need string) bool {
				return !d.refs.Targetable(need) || slices.Contains(targets, need)
			})...)
		}
	}
	targets = slices.DeleteFunc(targets, isHeld)
	return args.Without("-target").WithTargets(targets), len(targets) > 0
}

// List returns what is deferred, without locals and variables, which mean nothing to a reviewer.
func (d *Deferral) List() (deferred []render.Deferred) {
	for _, address := range slices.Sorted(maps.Keys(d.blocks)) {
		if !strings.HasPrefix(address, "local.") && !strings.HasPrefix(address, "var.") {
			deferred = append(deferred, d.blocks[address])
		}
	}
	return deferred
}
