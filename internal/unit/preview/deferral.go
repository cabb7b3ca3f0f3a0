package preview

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
	"furrow/render"
)

// A Deferral works out which blocks of a module tree cannot be planned while some of its values are unknown.
type Deferral struct {
	source Source
	refs   *references
	inputs map[string]cty.Value       // from which the unknown variables come, with the marks that say what they await
	blocks map[string]render.Deferred // the blocks that wait, and all that read them
	state  *state.File                // nil until SetState
	scope  []string                   // if set, all that the user's -target flags reach
	// tentative are the providers with unknown settings that the engine may try to plan with.
	tentative []string
}

// NewDeferral defers what uses a backend with unknown settings. inputs are the unit's inputs for the variables of
// source. If there are targets, it leaves out what a plan of those would not touch anyway.
func NewDeferral(source Source, inputs map[string]cty.Value, targets []string) *Deferral {
	var keys map[*module.Child]*forecast
	if len(targets) == 0 { // which may name single instances
		keys = maps.Collect(forecasts(source.Tree, source.Tree.Rendered, source.Known))
	}
	d := &Deferral{source: source, refs: newReferences(source.Tree, keys), inputs: inputs, blocks: map[string]render.Deferred{}}
	for _, target := range targets {
		d.scope = append(d.scope, d.reach(target)...)
	}
	if settings := d.refs.objects[settingsAddress]; settings != nil {
		d.hold(settingsAddress, "its backend or encryption settings are not known yet", settings.reads)
	}
	return d
}

// NeedsState reports whether SetState has to be called before any other method. It does once something may be deferred.
func (d *Deferral) NeedsState() bool {
	return d.state == nil && !d.isHeld(settingsAddress) && len(d.blocks)+len(d.source.Unrendered)+len(d.unknownProviders()) > 0
}

// SetState gives the unit's state as it is now.
func (d *Deferral) SetState(current *state.File) {
	d.state = current
	d.holdProviders()
}

// reach lists the objects that the engine plans for a target.
func (d *Deferral) reach(target string) []string {
	target = plan.Resource(target)
	return d.refs.needs(slices.DeleteFunc(d.refs.addresses(), func(address string) bool {
		return !plan.Covers(target, address) && (!plan.Covers(address, target) || d.refs.objects[address].open)
	})...)
}

func (d *Deferral) concerns(address string) bool {
	return d.scope == nil || address == settingsAddress || strings.HasPrefix(address, "output.") || slices.Contains(d.scope, address)
}

// awaited lists the upstream outputs on which the value of some reads may depend. It is nil if there are none.
func (d *Deferral) awaited(reads dependence) []value.Awaited {
	var unknown []cty.Value
	variables := slices.Clone(reads.variables)
	for _, address := range d.refs.needs(reads.objects...) {
		if o := d.refs.objects[address]; o != nil {
			variables = append(variables, o.reads.variables...)
		}
		for _, pending := range d.source.Reads {
			for _, output := range pending.Awaited {
				if plan.Covers(address, pending.address) && !d.refs.objects[address].open {
					unknown = append(unknown, cty.DynamicVal.Mark(output))
				}
			}
		}
	}
	for _, read := range variables {
		input, ok := d.inputs[variableName(read)]
		if !ok {
			continue
		}
		variable := d.source.Seen(variableName(read))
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

func (d *Deferral) isHeld(address string) bool {
	_, held := d.blocks[address]
	return held
}

// hold defers a block, with all that reads it, if what it needs is awaited.
func (d *Deferral) hold(address, reason string, needs dependence) {
	if awaited := d.awaited(needs); awaited != nil {
		d.holdFor(render.Deferred{Address: address, Awaited: awaited, Reason: reason})
	}
}

func (d *Deferral) holdFor(block render.Deferred) {
	if d.isHeld(block.Address) || !d.concerns(block.Address) {
		return
	}
	d.blocks[block.Address] = block
	for _, reader := range d.refs.dependents(block.Address) {
		if !d.isHeld(reader) && d.concerns(reader) {
			d.blocks[reader] = render.Deferred{Address: reader, Awaited: block.Awaited, Reason: "it depends on " + block.Address}
		}
	}
}

// HoldBlamed defers more after the engine has failed to plan what was left. It returns false if no unknown explains the
// failure.
func (d *Deferral) HoldBlamed(failures []engine.Diagnostic) bool {
	before, explained := len(d.blocks), true
	for _, failure := range failures {
		explained = failure.Has(engine.ErrUnknownKey) && d.blame(failure) && explained
	}
	switch {
	case !explained && len(d.tentative) > 0:
		d.holdTentative()
	case !explained:
		return false
	case len(d.blocks) == before: // the engine knows of a reference that leads into a module, and furrow does not
		return d.HoldWholeCalls()
	}
	return true
}

// blame defers the blocks at which a failure points, and reports whether one of them is now deferred.
func (d *Deferral) blame(failure engine.Diagnostic) (explained bool) {
	dir := d.source.Tree.Path(path.Dir(failure.File))
	isAt := func(rng hcl.Range) bool {
		return rng.Filename == path.Base(failure.File) && rng.Start.Line <= failure.Line && failure.Line <= rng.End.Line
	}
	for _, address := range d.refs.addresses() {
		o, blamed := d.refs.objects[address], false
		if d.isSwitchedOff(address) {
			continue
		}
		if o.module != nil && o.module.Dir == dir {
			for _, key := range o.keys {
				if isAt(key.Range) {
					blamed = true
					d.hold(address, "its "+key.Name+" is not known yet", key.reads)
				}
			}
			if !blamed && slices.ContainsFunc(o.blocks, func(block *hcl.Block) bool { return isAt(extent(block)) }) {
				blamed = true
				d.hold(address, "the engine needs a value in it that is not known yet", o.reads)
			}
		}
		if slices.ContainsFunc(o.below, func(m *module.Module) bool { return m.Dir == dir }) {
			blamed = true
			d.hold(address, "a count or for_each inside it is not known yet", o.reads)
		}
		explained = explained || blamed && d.isHeld(address)
	}
	return explained
}

func extent(block *hcl.Block) hcl.Range {
	if body, native := block.Body.(*hclsyntax.Body); native {
		return hcl.RangeOver(block.DefRange, body.SrcRange)
	}
	return hcl.RangeOver(block.DefRange, block.Body.MissingItemRange())
}

// HoldWholeCalls defers each module call of the root module that is deferred in part. It returns false if there is none.
func (d *Deferral) HoldWholeCalls() bool {
	before := len(d.blocks)
	for _, block := range d.List() {
		if call := plan.RootBlock(block.Address); call != block.Address && strings.HasPrefix(call, "module.") {
			d.holdFor(render.Deferred{Address: call, Awaited: block.Awaited, Reason: "it cannot be planned without " + block.Address})
		}
	}
	return len(d.blocks) > before
}

// IsIndivisible reports whether something waits, and no -target can leave it out of a plan with these arguments.
func (d *Deferral) IsIndivisible(args engine.Args) bool {
	return d.isHeld(settingsAddress) || len(d.blocks) > 0 && len(args.Flags(engine.TargetingFlags()...)) > len(args.Values("-target"))
}

// Narrow limits a plan to what is not deferred, and defers more if that would take a secret key. It returns false if nothing is left.
func (d *Deferral) Narrow(args engine.Args) (engine.Args, bool) {
	if len(d.blocks) == 0 {
		return args, true
	}
	asked := args.Values("-target")
	if len(asked) == 0 {
		asked = slices.DeleteFunc(d.refs.addresses(), func(address string) bool {
			return !d.refs.objects[address].targetable || address != d.refs.objects[address].local
		})
		for _, move := range d.refs.moves { // the engine wants both ends of a move, or neither
			if from, to := subject(move.From), subject(move.To); slices.Contains(asked, to) && !d.isHeld(to) && !slices.Contains(asked, from) {
				asked = append(asked, from)
			}
		}
	}
	var targets []string
	for _, target := range asked {
		reached := d.reach(target)
		if !slices.ContainsFunc(reached, d.isHeld) {
			targets = append(targets, target)
			continue
		}
		for _, address := range reached { // the engine would have planned these too
			if o := d.refs.objects[address]; o != nil && o.targetable && !o.open && !d.isHeld(address) {
				targets = append(targets, d.instances(address)...)
			}
		}
	}
	addsSecret := func(target string) bool { return d.source.Hide(target) != target && !slices.Contains(asked, target) }
	if slices.ContainsFunc(targets, addsSecret) && d.HoldWholeCalls() {
		return d.Narrow(args)
	}
	slices.Sort(targets)
	return args.Without("-target").WithTargets(slices.Compact(targets)), len(targets) > 0
}

// List returns what is deferred, without what means nothing to a reviewer: locals, variables, the outputs of child
// modules, and the parts of a module call that is listed itself.
func (d *Deferral) List() (deferred []render.Deferred) {
	for _, address := range slices.Sorted(maps.Keys(d.blocks)) {
		kind, _, _ := strings.Cut(d.refs.objects[address].local, ".")
		inner := address != d.refs.objects[address].local
		if !slices.Contains([]string{"", "local", "var"}, kind) && (!inner || kind != "output") &&
			!slices.ContainsFunc(deferred, func(call render.Deferred) bool { return inner && plan.Covers(call.Address, address) }) {
			deferred = append(deferred, d.blocks[address])
		}
	}
	return deferred
}
