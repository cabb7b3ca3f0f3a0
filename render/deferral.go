package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/tf/module"
)

// deferral is a render in which some blocks wait.
type deferral struct {
	*renderer
	waiting []*block
	graph   *module.Graph
	seeds   map[string]bool // what waits itself
	held    map[string]bool // all that must not be planned, by its name in the graph
}

// deferBlocks works out what can be planned, probed and applied while some blocks wait.
func (r *renderer) deferBlocks(result *Result) {
	waiting := slices.DeleteFunc(append(r.blocks(), r.callBlocks()...), func(b *block) bool { return len(b.waits) == 0 })
	if len(waiting) == 0 {
		return
	}
	d := deferral{renderer: r, waiting: waiting, graph: r.referenceGraph(), seeds: map[string]bool{}, held: map[string]bool{}}
	separable := d.holdBack()
	if separable {
		result.Targets = d.targets()
	}
	result.Deferred, result.Probes = d.list(), d.readableProbes()
	result.ReadsDeferred = len(d.graph.Dependents(deferredAddress)) > 1
	d.stage(result, d.addDeferredCalls(result, separable))

	result.waitsUpstream = slices.ContainsFunc(d.waits(), wait.isUpstream)
	if len(result.Probes)+len(result.Stage)+len(result.stageVariables) == 0 && !result.waitsUpstream && !r.input.vacant {
		w := waiting[0].waits[0]
		r.errorf(w.at, "Value can never be known", "No apply can make this %s known: it depends on the block itself, "+
			"on another one that waits for this one, or on a function whose result the engine only knows while it applies.", w.what)
	}
}

func (d deferral) waits() (all []wait) {
	for _, b := range d.waiting {
		all = append(all, b.waits...)
	}
	return all
}

// referenceGraph reads the rendered text back, since computed meta-arguments add references that no template shows.
func (r *renderer) referenceGraph() *module.Graph {
	locals := r.sharedLocals()
	for key, probe := range r.probes {
		locals = append(locals, probeLocal(key)+" = "+probe.Expression)
	}
	shared := parseBlocks([]byte("locals {\n" + strings.Join(locals, "\n") + "\n}\n"))
	return module.NewGraph(slices.Concat(r.module.Blocks, r.module.Overrides, r.renderedBlocks(func(string) bool { return true }), r.ownPatches, shared))
}

// probeLocal is the name that a probe has in the graph.
func probeLocal(key string) string { return "furrow_probe_" + key }

// holdBack finds all that must not be planned. It reports false if that cannot be told from the rest.
func (d deferral) holdBack() (separable bool) {
	seeds, separable := []string{deferredAddress}, true
	for _, b := range d.waiting {
		subjects, known := d.affectedBy(b)
		seeds, separable = append(seeds, subjects...), separable && known
	}
	for _, name := range seeds {
		d.seeds[name] = true
	}
	for _, name := range d.graph.Dependents(seeds...) {
		d.held[name] = true
	}
	for _, b := range d.blocks() {
		for _, inst := range b.instances {
			inst.held = d.held[inst.address]
		}
	}
	return separable
}

// affectedBy lists what would be planned wrongly without a block that waits, besides what refers to the stub.
func (d deferral) affectedBy(b *block) (subjects []string, known bool) {
	var subject hclsyntax.Expression
	switch b.syntax.Type {
	case "provider": // the state may need any of its configurations, even for a plan that targets none of their resources
		return nil, false
	case "module": // what refers to a call that is left out is invalid
		return []string{b.address()}, !slices.ContainsFunc(b.waits, func(w wait) bool { return w.omits })
	case "moved", "import":
		subject = argument(b.syntax, "to")
	case "removed":
		return nil, true
	case "patch":
		if subject = argument(b.syntax, "module"); subject == nil {
			return []string{strings.Join(b.syntax.Labels, ".")}, true
		}
	default:
		return []string{b.address()}, true
	}
	if subject == nil {
		return nil, false
	}
	c, ok := chainOf(subject)
	name, _ := c.subject()
	if !ok || name == "" || c.root == "var" || c.root == "local" || b.hasIterator(c.root) {
		return nil, false
	}
	return d.instancesOf([]string{name}), true
}

// list names the blocks that wait, and then what is held back with them.
func (d deferral) list() (list []Deferred) {
	var all []Awaited
	listed := map[string]bool{}
	for _, b := range d.waiting {
		own := Deferred{Address: cmp.Or(b.address(), b.syntax.Type+" at "+place(b.syntax.DefRange())), Reason: b.waits[0].reason()}
		for _, w := range b.waits {
			own.Awaited = union(own.Awaited, w.awaited)
		}
		list, all, listed[own.Address] = append(list, own), union(all, own.Awaited), true
		for _, inst := range b.instances {
			listed[inst.address] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.held)) {
		if !listed[name] && (d.graph.Targetable(name) || strings.HasPrefix(name, "output.")) {
			list = append(list, Deferred{Address: name, Awaited: all, Reason: "it depends on a deferred block"})
		}
	}
	return list
}

// readableProbes lists, by key, the probes that have no answer and read nothing that is held back.
func (d deferral) readableProbes() (probes []Probe) {
	keys := map[string]bool{}
	for _, w := range d.waits() {
		if w.probe != "" && !d.held["local."+probeLocal(w.probe)] {
			keys[w.probe] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		probes = append(probes, d.probes[key])
	}
	return probes
}

// stage adds what the probes that were answered with unknown values read, as far as it can be applied. unknown lists what
// those of called modules read through their arguments.
func (d deferral) stage(result *Result, unknown []string) {
	for _, w := range d.waits() {
		if w.probe == "" {
			for _, key := range w.answers {
				unknown = append(unknown, "local."+probeLocal(key))
			}
		}
	}
	for _, name := range d.graph.Needs(unknown...) {
		if variable, ok := strings.CutPrefix(name, "var."); ok && d.variables.needs[variable].fromCaller {
			result.stageVariables = append(result.stageVariables, variable)
		} else if d.graph.Targetable(name) && !d.held[name] {
			result.Stage = append(result.Stage, name)
		}
	}
}

// targets includes where things may have to be moved from, as the engine refuses to leave a move out.
func (d deferral) targets() []string {
	targets := slices.DeleteFunc(d.graph.Targets(), func(name string) bool { return d.held[name] })
	if len(targets) == 0 {
		return nil
	}
	for _, move := range d.graph.Moves() {
		from, _ := module.Subject(move.From)
		if to, _ := module.Subject(move.To); !d.held[to] && !d.held[from] {
			targets = append(targets, module.FormatAddress(move.From))
		}
	}
	for _, b := range d.blocks() {
		targets = append(targets, d.formerAddresses(b)...)
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

// formerAddresses covers the from of each moved block that adopt writes for a block.
func (d deferral) formerAddresses(b *block) (addresses []string) {
	// One target covers all former instances, unless some of them have to stay where they are.
	whole := !slices.ContainsFunc(b.instances, func(inst *instance) bool { return inst.held })
	for _, inst := range b.instances {
		if item, ok := d.formerItem(inst); ok {
			addresses = append(addresses, item)
		}
		if !b.isStatefulGroup() || inst.held {
			continue
		}
		for _, former := range inst.history[:len(inst.history)-1] {
			if whole {
				former, _, _ = strings.Cut(former, "[")
			}
			addresses = append(addresses, former)
		}
	}
	return addresses
}
