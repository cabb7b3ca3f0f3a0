package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/marks"
	"furrow/internal/refgraph"
	"furrow/internal/render/address"
	"furrow/internal/render/literal"
	"furrow/internal/render/probing"
)

const (
	// ProbeAddress is the resource whose planned input answers a result's Probes.
	ProbeAddress = probing.Address
	// ProbingVariable is set to true in a plan of ProbeAddress, which may have to reach a stub and is never applied.
	ProbingVariable = probing.Variable

	// deferredAddress is the stub that stands for all that is deferred. Whatever refers to it is left out of the
	// targets, and its precondition fails any plan that has none.
	deferredAddress = "terraform_data.furrow_deferred"
)

// probeSource is the expression of a probe, and where in a template it comes from.
type probeSource struct {
	text string
	at   hcl.Range
}

// wait is a value that a block needs and cannot have yet.
type wait struct {
	what    string
	at      hcl.Range
	awaited []marks.Awaited
	probe   string   // the key of a probe that has no answer
	answers []string // or the keys of those whose answers are not known well enough
	// inherited is set if what is a deferred group.
	inherited bool
	// omits is set if an instance is left out, as it is not valid without the value.
	omits bool
}

// settle works out what can be planned, probed and applied while some blocks wait.
func (r *renderer) settle(result *Result) {
	waiting := slices.DeleteFunc(r.blocks(), func(b *block) bool { return len(b.waits) == 0 })
	if len(waiting) == 0 {
		return
	}
	g := r.referenceGraph()
	held, everything := r.holdings(g, waiting)
	for _, b := range r.blocks() {
		for _, inst := range b.instances {
			inst.held = held[inst.address]
		}
	}
	result.Deferred = r.deferred(g, waiting, held)
	result.ReadsDeferred = len(g.Dependents(deferredAddress)) > 1
	r.plan(result, g, waiting, held)
	if !everything {
		result.Targets = r.targets(g, held)
	}
	waitsForOthers := func(b *block) bool { return slices.ContainsFunc(b.waits, wait.isUpstream) }
	if len(result.Probes)+len(result.Stage) == 0 && !slices.ContainsFunc(waiting, waitsForOthers) {
		w := waiting[0].waits[0]
		r.errorf(w.at, "Value can never be known", "No apply can make this %s known: it depends on the block itself, "+
			"on another one that waits for this one, or on a function whose result the engine only knows while it applies.", w.what)
	}
}

// isUpstream reports whether the value waits for an unknown input, rather than for something in this unit.
func (w wait) isUpstream() bool {
	return len(w.awaited) > 0 || !w.inherited && w.probe == "" && len(w.answers) == 0
}

// referenceGraph reads the rendered text back, since computed meta-arguments add references that no template shows.
func (r *renderer) referenceGraph() *refgraph.Graph {
	locals := r.sharedLocals()
	for key, probe := range r.probes {
		locals = append(locals, probeLocal(key)+" = "+probe.text)
	}
	shared := parseBlocks([]byte("locals {\n" + strings.Join(locals, "\n") + "\n}\n"))
	return refgraph.New(slices.Concat(r.Module.Blocks, r.Module.Overrides, r.renderedBlocks(func(string) bool { return true }), shared))
}

// probeLocal is the name that a probe has in the graph.
func probeLocal(key string) string { return "furrow_probe_" + key }

func (r *renderer) renderedBlocks(wanted func(blockType string) bool) (blocks []*hcl.Block) {
	for _, b := range r.blocks() {
		if wanted(b.syntax.Type) {
			for _, inst := range b.instances {
				blocks = append(blocks, parseBlocks(inst.text)...)
			}
		}
	}
	return blocks
}

func parseBlocks(text []byte) (blocks []*hcl.Block) {
	file, _ := hclsyntax.ParseConfig(text, "", hcl.InitialPos) // the engine reports what is wrong with it
	for _, block := range file.Body.(*hclsyntax.Body).Blocks {
		blocks = append(blocks, block.AsHCLBlock())
	}
	return blocks
}

// holdings finds all that must not be planned. It reports true if that cannot be told from the rest.
func (r *renderer) holdings(g *refgraph.Graph, waiting []*block) (held map[string]bool, everything bool) {
	seeds := []string{deferredAddress}
	for _, b := range waiting {
		subjects, known := r.concerns(b)
		seeds, everything = append(seeds, subjects...), everything || !known
	}
	held = map[string]bool{}
	for _, name := range g.Dependents(seeds...) {
		held[name] = true
	}
	return held, everything
}

// concerns lists what would be planned wrongly without a block that waits, besides what refers to the stub.
func (r *renderer) concerns(b *block) (subjects []string, known bool) {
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
	return r.instancesOf([]string{name}), true
}

func (b *block) hasIterator(name string) bool {
	return slices.ContainsFunc(b.expands, func(x *expansion) bool { return x.name == name })
}

func (r *renderer) deferred(g *refgraph.Graph, waiting []*block, held map[string]bool) (list []Deferred) {
	var all []marks.Awaited
	listed := map[string]bool{}
	for _, b := range waiting {
		d := Deferred{Address: cmp.Or(b.address(), b.syntax.Type+" at "+place(b.syntax.DefRange())), Reason: b.waits[0].reason()}
		for _, w := range b.waits {
			d.Awaited = union(d.Awaited, w.awaited)
		}
		list, all, listed[d.Address] = append(list, d), union(all, d.Awaited), true
		for _, inst := range b.instances {
			listed[inst.address] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(held)) {
		if !listed[name] && (g.Targetable(name) || strings.HasPrefix(name, "output.")) {
			list = append(list, Deferred{Address: name, Awaited: all, Reason: "it depends on a deferred block"})
		}
	}
	return list
}

func (w wait) reason() string {
	switch {
	case w.inherited:
		return "it refers to " + w.what + ", which is deferred"
	case w.probe != "" && len(w.awaited) == 0:
		return fmt.Sprintf("its %s at %s depends on other objects of the unit", w.what, place(w.at))
	}
	return fmt.Sprintf("its %s at %s is known only after apply", w.what, place(w.at))
}

// plan finds the probes that can be read now, and what the answered ones wait for.
func (r *renderer) plan(result *Result, g *refgraph.Graph, waiting []*block, held map[string]bool) {
	asked, unknown := map[string]bool{}, map[string]bool{}
	for _, b := range waiting {
		for _, w := range b.waits {
			if w.probe != "" {
				asked[w.probe] = true
				continue
			}
			for _, key := range w.answers {
				unknown["local."+probeLocal(key)] = true
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(asked)) {
		if !held["local."+probeLocal(key)] {
			result.Probes = append(result.Probes, Probe{Key: key})
		}
	}
	for _, name := range g.Needs(slices.Collect(maps.Keys(unknown))...) {
		if g.Targetable(name) && !held[name] {
			result.Stage = append(result.Stage, name)
		}
	}
}

// targets includes where things may have to be moved from, as the engine refuses to leave a move out.
func (r *renderer) targets(g *refgraph.Graph, held map[string]bool) []string {
	targets := slices.DeleteFunc(g.Targets(), func(name string) bool { return held[name] })
	if len(targets) == 0 {
		return nil
	}
	for _, move := range g.Moves() {
		from, _ := address.Subject(move.From)
		if to, _ := address.Subject(move.To); !held[to] && !held[from] {
			targets = append(targets, address.Format(move.From))
		}
	}
	for _, b := range r.blocks() {
		if b.syntax.Type == "moved" {
			for _, inst := range b.instances {
				if item, ok := r.formerItem(inst); ok {
					targets = append(targets, item)
				}
			}
		}
		if len(b.expands) == 0 || !b.isGuarded() {
			continue
		}
		// One target covers all former instances, unless some of them have to stay where they are.
		whole := !slices.ContainsFunc(b.instances, func(inst *instance) bool { return inst.held })
		for _, inst := range b.instances {
			for _, former := range inst.history[:len(inst.history)-1] {
				if whole {
					former, _, _ = strings.Cut(former, "[")
				}
				if !inst.held {
					targets = append(targets, former)
				}
			}
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

func (r *renderer) writeStubs(p *page, result *Result) {
	message := "furrow: incomplete render: " + result.Deferred[0].Address + " is deferred, because " + result.Deferred[0].Reason +
		". Planning without it could destroy its instances. Run furrow plan or furrow apply."
	p.block(`variable "` + probing.Variable + `" {
type = bool
default = false
}

resource "terraform_data" "furrow_deferred" {
lifecycle {
precondition {
condition = var.` + probing.Variable + `
error_message = ` + literal.String(message) + `
}
}
}`)
	if len(result.Probes) == 0 {
		return
	}
	var probes page
	probes.line(`resource "terraform_data" "furrow_probe" {`+"\ninput = {", hcl.Range{})
	for _, probe := range result.Probes {
		probes.line(probe.Key+" = "+r.probes[probe.Key].text, r.probes[probe.Key].at)
	}
	probes.line("}\n}", hcl.Range{})
	p.gap = true
	p.include(probes.formatted(), probes.origins)
}
