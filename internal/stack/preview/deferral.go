package preview

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/engine"
	"furrow/internal/graph"
	"furrow/internal/marks"
	"furrow/render"
	"furrow/internal/tfmodule"
	"furrow/internal/tfplan"
)

// deferral works out which blocks of a root module cannot be planned while some of its variables are unknown.
type deferral struct {
	tree    *tree
	refs    *references
	readers func(address string) []string
	inputs  map[string]cty.Value       // those with unknown parts, still marked
	blocks  map[string]render.Deferred // the blocks that wait, and all that read them
}

func newDeferral(t *tree, inputs map[string]cty.Value) *deferral {
	refs := newReferences(t)
	return &deferral{tree: t, refs: refs, readers: refs.readers(), inputs: inputs, blocks: map[string]render.Deferred{}}
}

// awaited lists the upstream outputs on which the value of some reads may depend. It is nil if there are none.
func (d *deferral) awaited(reads []hcl.Traversal) []marks.Awaited {
	var unknown []cty.Value
	for _, read := range d.refs.variablesBehind(reads) {
		name, _ := read[1].(hcl.TraverseAttr)
		input, ok := d.inputs[name.Name]
		if !ok {
			continue
		}
		part, diags := read[2:].TraverseRel(input)
		if diags.HasErrors() {
			part = input
		}
		if !marks.Plain(part).IsWhollyKnown() {
			if len(marks.AwaitedBy(part)) == 0 { // a function dropped the mark
				part = input
			}
			unknown = append(unknown, part)
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	return append([]marks.Awaited{}, marks.AwaitedBy(cty.TupleVal(unknown))...)
}

// hold defers a block, with all that reads it, if what it needs is awaited. It reports whether that is news.
func (d *deferral) hold(address, reason string, needs []hcl.Traversal) bool {
	awaited := d.awaited(needs)
	if _, held := d.blocks[address]; held || awaited == nil {
		return false
	}
	d.blocks[address] = render.Deferred{Address: address, Awaited: awaited, Reason: reason}
	for _, reader := range graph.Reach([]string{address}, 0, d.readers) {
		if _, held := d.blocks[reader]; !held {
			d.blocks[reader] = render.Deferred{Address: reader, Awaited: awaited, Reason: "it depends on " + address}
		}
	}
	return true
}

// holdSettings defers what uses a provider or backend with unknown settings. The engine would not object, and a
// provider that takes an unknown for "not set" looks in the wrong place and finds its resources gone.
func (d *deferral) holdSettings() {
	for _, address := range d.refs.addresses() {
		reads := d.refs.nodes[address].reads
		switch {
		case address == "terraform":
			d.hold(address, "its backend or encryption settings are not known yet", reads)
		case strings.HasPrefix(address, "provider."):
			d.hold(address, "its settings are not known yet", reads)
		case slices.ContainsFunc(d.tree.below[address], configuresProviders):
			d.hold(address, "it configures a provider, whose settings may not be known yet", reads)
		}
	}
}

func configuresProviders(module *tfmodule.Module) bool {
	return slices.ContainsFunc(module.Blocks, func(block *hcl.Block) bool {
		return block.Type == "provider" && len(bodyReads(block.Body)) > 0
	})
}

// holdBlamed defers the blocks that the engine refused for unknown keys. It returns false unless that explains every failure.
func (d *deferral) holdBlamed(failures []tfplan.Failure) bool {
	before := len(d.blocks)
	for _, failure := range failures {
		if !isUnknownKey(failure) || !d.blame(failure) {
			return false
		}
	}
	return len(d.blocks) > before
}

func (d *deferral) blame(failure tfplan.Failure) (explained bool) {
	dir := within(d.tree.root.Dir, filepath.FromSlash(path.Dir(failure.File)))
	for _, address := range d.refs.addresses() {
		n := d.refs.nodes[address]
		blamed := false
		for _, key := range n.keys {
			if rng := key.Range; rng.Filename == failure.File && rng.Start.Line <= failure.Line && failure.Line <= rng.End.Line {
				blamed = true
				d.hold(address, "its "+key.Name+" is not known yet", key.Expr.Variables())
			}
		}
		if slices.ContainsFunc(d.tree.below[address], func(m *tfmodule.Module) bool { return m.Dir == dir }) {
			blamed = true
			d.hold(address, "a count or for_each inside it is not known yet", n.reads)
		}
		_, held := d.blocks[address]
		explained = explained || blamed && held
	}
	return explained
}

func isUnknownKey(failure tfplan.Failure) bool {
	about := func(word string) bool { return strings.Contains(failure.Summary, word) }
	says := func(words string) bool { return strings.Contains(failure.Detail, words) }
	return slices.ContainsFunc([]string{"count", "for_each", "import", "enabled"}, about) &&
		slices.ContainsFunc([]string{"until apply", "during the apply", "only after apply"}, says)
}

// needsWholeUnit recognizes the failures after which no part of a unit can be planned with unknowns.
func needsWholeUnit(failure tfplan.Failure) bool {
	return slices.ContainsFunc([]string{
		"excluded by targeting", "Unable to compute static value", "static context", "Failed to request input from user for variable",
	}, func(words string) bool { return strings.Contains(failure.Summary, words) })
}

// narrow limits a plan to what is not deferred. It returns false if nothing can be planned.
func (d *deferral) narrow(args engine.Args) (engine.Args, bool) {
	if len(d.blocks) == 0 {
		return args, true
	}
	if _, held := d.blocks["terraform"]; held || len(args.Flags("-exclude", "-exclude-file", "-target-file")) > 0 {
		return args, false
	}
	isHeld := func(target string) bool { _, held := d.blocks[tfplan.RootBlock(target)]; return held }
	targets := args.Values("-target")
	if len(targets) == 0 {
		targets = slices.DeleteFunc(d.refs.addresses(), func(address string) bool { return !isTarget(address) })
		for _, move := range d.refs.moves { // the engine wants both ends of a move, or neither
			if d.refs.nodes[move[1]] != nil && !isHeld(move[1]) && !slices.Contains(targets, move[0]) {
				targets = append(targets, move[0])
			}
		}
	}
	args = args.Without("-target")
	targets = slices.DeleteFunc(targets, isHeld)
	for _, target := range targets {
		args = args.With("-target=" + target)
	}
	return args, len(targets) > 0
}

// list returns what is deferred, without locals, which mean nothing to a reviewer.
func (d *deferral) list() (deferred []render.Deferred) {
	for _, address := range slices.Sorted(maps.Keys(d.blocks)) {
		if !strings.HasPrefix(address, "local.") {
			deferred = append(deferred, d.blocks[address])
		}
	}
	return deferred
}
