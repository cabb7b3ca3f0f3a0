package render

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/tf/module"
	"furrow/render/patch"
)

// This file finds the instances of a call, and the values that each of them gives the called module's variables.

// enabledArgument is the key of lifecycle's enabled among a call's arguments. No variable can have this name.
const enabledArgument = "lifecycle.enabled"

type instanceKind int

const (
	onlyInstance instanceKind = iota
	// A sharedInstance is one of a call with count or for_each. Its values stay references, so that instances with the
	// same keys get the same render.
	sharedInstance
	// noInstance stands in for those of a call that has none. The engine still reads the module's code.
	noInstance
)

// argumentValue is what a call gives a variable. The value keeps the marks of the caller's render.
type argumentValue struct {
	value cty.Value
	needs needs
}

// renderInstances sets the instances of a call, and the render that they share.
func (r *renderer) renderInstances(c *call) {
	// An analysis depends on the names in scope, and each and count were not among them when the call was written.
	defer func(written map[hcl.Expression]*analysis) { r.cache.analyses = written }(r.cache.analyses)
	if r.cache.analyses = r.cache.callAnalyses; c.arguments[enabledArgument] != nil {
		if enabled, _ := r.scope(c.block, c.names).evaluate(c.arguments[enabledArgument].Expr, realView); value.Plain(enabled).RawEquals(cty.False) {
			c.shared = r.renderInstance(c, c.names, "", noInstance).Result
			return
		}
	}
	repeat := cmp.Or(c.arguments["for_each"], c.arguments["count"])
	if repeat == nil {
		c.instances = []callInstance{r.renderInstance(c, c.names, "", onlyInstance)}
		c.shared = c.instances[0].Result
		return
	}
	s := r.scope(c.block, c.names)
	collection, _ := s.evaluate(repeat.Expr, realView) // the engine reports its errors
	from := s.provenance(s.analyze(repeat.Expr))
	unknown := newElement(cty.DynamicVal, from, nil)
	anyInstance := newIterator(iteratorOf(repeat), c.names, 0, unknown, unknown)
	anyInstance.object.real, anyInstance.object.masked = cty.DynamicVal, cty.DynamicVal // count.index is not known either

	if !hasInstanceKeys(collection) || r.input.vacant {
		c.shared = r.renderInstance(c, anyInstance, "", sharedInstance).Result
		if len(c.shared.Deferred) == 0 || r.input.Validating {
			return
		}
		var ok bool
		if collection, from, ok = s.resolveInstances(repeat); !ok {
			return
		}
	}
	for key, names := range instancesIn(repeat, collection, c.names, from) {
		if c.instances = append(c.instances, r.renderInstance(c, names, key, sharedInstance)); r.diags.HasErrors() {
			return
		}
	}
	if len(c.instances) == 0 {
		c.shared = r.renderInstance(c, anyInstance, "", noInstance).Result
		return
	}
	r.shareRender(c, repeat)
}

func iteratorOf(repeat *hcl.Attribute) string {
	if repeat.Name == "count" {
		return "count"
	}
	return "each"
}

// hasInstanceKeys reports whether the value of a count or a for_each tells the instances.
func hasInstanceKeys(marked cty.Value) bool {
	val, _ := marked.Unmark()
	return val.IsKnown() && !marked.HasMark(value.Sensitive) && (!val.Type().IsSetType() || val.IsWhollyKnown())
}

// resolveInstances probes a count or a for_each that reads resources, or has the call wait for it.
func (s scope) resolveInstances(repeat *hcl.Attribute) (cty.Value, *provenance, bool) {
	expr, native := repeat.Expr.(hclsyntax.Expression)
	if !native {
		s.errorf(repeat.Expr.Range(), "Value is not known while rendering",
			"The called module has templates that need this %s, and furrow cannot probe a file in JSON syntax. Move the call to a .tf file.", repeat.Name)
		return cty.NilVal, nil, false
	}
	return s.resolve(expr, demand{what: repeat.Name, enough: hasInstanceKeys})
}

// instancesIn yields the key of each instance, such as ["a"], and the scope of its arguments. It yields none for a value
// that the engine refuses.
func instancesIn(repeat *hcl.Attribute, marked cty.Value, outer *binding, from *provenance) func(yield func(string, *binding) bool) {
	return func(yield func(string, *binding) bool) {
		val, marks := marked.Unmark()
		if count, err := convert.Convert(val, cty.Number); repeat.Name == "count" && err == nil && module.IsKey(count) {
			n, _ := count.AsBigFloat().Int64()
			for i := range int(min(n, maxItems)) {
				index := knownElement(cty.NumberIntVal(int64(i)), from)
				if !yield(module.AddressStep(hcl.TraverseIndex{Key: index.real}), newIterator("count", outer, i, index, index)) {
					return
				}
			}
		}
		if repeat.Name == "count" || val.IsNull() || !val.CanIterateElements() {
			return
		}
		for key, item := range val.Elements() {
			if marked.HasMark(probed) && value.IsSequence(val.Type()) {
				key = value.Plain(item) // the plan's JSON has made a list of a set
			}
			names := newIterator("each", outer, 0, knownElement(key, from), newElement(item.WithMarks(marks), from, nil))
			if !isText(key) || !yield(module.AddressStep(hcl.TraverseIndex{Key: key}), names) {
				return
			}
		}
	}
}

// shareRender picks the render for all instances. While an instance has something deferred, all get its render.
func (r *renderer) shareRender(c *call, repeat *hcl.Attribute) {
	for _, waits := range []func(callInstance) bool{
		func(inst callInstance) bool { return len(inst.Probes) > 0 },
		func(inst callInstance) bool { return len(inst.Deferred) > 0 },
	} {
		if i := slices.IndexFunc(c.instances, waits); i >= 0 {
			c.shared = c.instances[i].Result
			return
		}
	}
	first := c.instances[0]
	c.shared = first.Result
	if i := slices.IndexFunc(c.instances, func(inst callInstance) bool { return !sameRender(inst.Result, c.shared) }); i >= 0 {
		r.errorf(repeat.Range, "Instances need different code", "The templates of the called module give %s and %s other blocks, "+
			`and all instances of a call with %s share their code. Move the call to a *%s file, and write expand "item" { for_each = ... } in its place.`,
			first.address, c.instances[i].address, repeat.Name, module.TemplateSuffix)
	}
}

func sameRender(a, b Result) bool {
	return slices.EqualFunc(a.Children, b.Children, func(a, b Child) bool { return a.Key == b.Key && maps.EqualFunc(a.Files, b.Files, bytes.Equal) }) &&
		slices.EqualFunc(a.Patches, b.Patches, func(a, b patch.Patch) bool {
			return a.Key == b.Key && a.Type == b.Type && a.Name == b.Name && bytes.Equal(a.Body, b.Body)
		})
}

// passArguments evaluates a call's arguments. variables has the marks that say what an unknown value awaits, and reads
// has the objects of this module that each variable is computed from.
func (s scope) passArguments(c *call, kind instanceKind) (variables map[string]cty.Value, passed map[string]argumentValue, reads map[string][]string) {
	variables, passed, reads = map[string]cty.Value{}, map[string]argumentValue{}, map[string][]string{}
	for name, declared := range c.child.Module.Variables {
		arg, from := argumentValue{value: declared.Default}, &provenance{}
		if attr := c.arguments[name]; attr != nil {
			arg, from = s.passArgument(attr.Expr, declared)
			arg.value = s.markFrom(attr.Range.Filename, arg.value)
		} else if declared.Required() {
			arg.value = cty.DynamicVal
			arg.needs.setObstacle(declared.Range, "The call does not set var."+name+".")
		} else if s.holdsSecret(c.child.Module, declared.Range.Filename) {
			arg.value = undeclaredSecret(arg.value)
		}
		if kind == sharedInstance && c.arguments[name] != nil {
			arg.value = arg.value.Mark(withheld)
		}
		if kind == noInstance || s.input.vacant { // the engine evaluates nothing, so nothing can be wrong or worth a probe
			arg.needs = needs{}
		}
		variables[name], passed[name] = arg.value, arg
		if !isWhollyKnown(arg.value) {
			for _, output := range s.awaited(withLocals(from.analyses...)) {
				variables[name] = variables[name].Mark(output)
			}
		}
		for _, a := range from.analyses {
			reads[name] = append(reads[name], module.Subjects(a.paths)...)
		}
	}
	return variables, passed, reads
}

func (s scope) passArgument(expr hcl.Expression, declared *module.Variable) (argumentValue, *provenance) {
	a := s.analyze(expr)
	from := s.provenance(a)
	arg := argumentValue{value: cty.DynamicVal, needs: needs{
		needsProbe: from.needsProbe, fromCaller: from.needsProbe,
		unchecked: from.unchecked || slices.ContainsFunc(from.answers, func(key string) bool { return isUnchecked(s.input.Probed[key]) }),
	}}
	val, diags := s.evaluate(expr, realView)
	if diags.HasErrors() {
		diags = s.withoutSecrets(expr, diags)
	} else {
		if from.unprobed && s.hasUnprobedBranch(a) {
			val = withoutConvertible(val)
		}
		converted, err := declared.Accept(val)
		if err == nil {
			arg.value = converted
		} else if diags = syntax.Errorf(expr.Range(), "Invalid value for variable", "It does not fit: %v.", err); val.ContainsMarked() {
			diags = hidden(diags)
		}
	}
	if isWhollyKnown(arg.value) || s.input.Validating {
		return arg, from
	}
	for _, part := range withLocals(from.analyses...) {
		for _, l := range part.locals {
			diags = append(diags, l.failure...)
		}
	}
	if !from.unprobed && from.obstacle != nil {
		diags = append(diags, from.obstacle)
	}
	if len(diags) > 0 {
		cause := *diags[0]
		if cause.Subject != nil {
			cause.Subject = new(*cause.Subject)
			cause.Subject.Filename = s.pathOf(cause.Subject.Filename)
		}
		arg.needs.needsProbe = false
		arg.needs.setObstacle(declared.Range, "The call's value for var."+declared.Name+" is not known. "+syntax.Describe(&cause))
	}
	return arg, from
}
