package approval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/plan"
)

// Comparison holds a new plan of a unit to the approved one.
type Comparison struct {
	Record           *Record
	Approved, Actual *plan.Plan
	History          History
	Checkout         Checkout // in which Actual was made
	Early            bool     // as in Approval
	// Targets, if set, are all that Actual covers, because the rest is left for a later stage.
	Targets []string
	// Generated lists the blocks of the root module that generated files declare. Only a record of version 1 needs it.
	Generated []string

	waiting, planned, targets blockSet // Record.Waiting, Record.Targets and Targets
}

// Verdict is the outcome of a Comparison.
type Verdict struct {
	Breaches []Finding // what was not approved
	Unseen   []Finding // deferred work that needs a yes of its own
	Creating []string  // the instances that deferred work creates
}

// Finding names an address, and in its text perhaps an attribute, but never a value.
type Finding struct{ Address, Text string }

// Verdict compares the plans.
func (c Comparison) Verdict() (v Verdict) {
	c.waiting, c.planned, c.targets = newBlockSet(c.Record.Waiting), newBlockSet(c.Record.Targets), newBlockSet(c.Targets)
	promised := byAddress(c.Approved.Changes)
	for _, change := range c.Actual.Changes {
		switch breach := c.firstBreach(promised[change.Address], change); {
		case change.Own || breach == "":
		case c.isDeferred(change.Address, change.Block, change.Action) && len(promised[change.Address]) == 0:
			c.judgeDeferred(change, &v)
		default:
			v.Breaches = append(v.Breaches, Finding{change.Address, breach})
		}
	}
	v.Breaches = slices.Concat(v.Breaches, c.omissions(), c.strangers(promised), c.invocationBreaches(), c.outputBreaches())
	return v
}

func byAddress(changes []plan.Change) map[string][]plan.Change {
	found := map[string][]plan.Change{}
	for _, change := range changes {
		found[change.Address] = append(found[change.Address], change)
	}
	return found
}

// isDeferred reports whether an instance belongs to the work that the approved plan could not show.
func (c Comparison) isDeferred(address, block string, action plan.Action) bool {
	r := c.Record
	switch {
	case !r.Deferred:
		return false
	case len(r.Targets) == 0, c.waiting.has(address):
		return true
	case c.planned.has(address):
		return false
	}
	// A plan that leaves blocks out also leaves out the removal of what the module no longer declares.
	return c.waiting[block] || action == plan.Delete || action == plan.Forget
}

// A blockSet holds the addresses of resources and module calls, without keys.
type blockSet map[string]bool

func newBlockSet(addresses []string) blockSet {
	set := blockSet{}
	for _, address := range addresses {
		set[plan.Resource(address)] = true
	}
	return set
}

// has reports whether an instance belongs to one of the blocks.
func (s blockSet) has(instance string) bool {
	for address := plan.Resource(instance); strings.Contains(address, "."); address = address[:strings.LastIndex(address, ".")] {
		if s[address] {
			return true
		}
	}
	return false
}

// judgeDeferred lets work that nobody saw create and update, as long as its code and its state are the approved ones.
func (c Comparison) judgeDeferred(change plan.Change, v *Verdict) {
	r, finding := c.Record, Finding{change.Address, wouldBe(change.Action)}
	resumed := change.Tainted && slices.Contains(r.Creating, change.Address) // an earlier try left it half made
	finishing := resumed || change.Action == plan.Create && (r.Progress != "" && r.Reached == nil || r.plannedForNoState())
	switch {
	case r.Blocks != nil && !change.After.IsNull() && r.Blocks.lacks(plan.Resource(change.Address), change.Block, slices.Contains(c.Generated, change.Block)):
		v.Breaches = append(v.Breaches, Finding{change.Address, finding.Text + ", but was added after the approval"})
	case r.Version > 1 && c.History == Unexplained && r.State != nil && r.State.Revision != nil && !finishing:
		v.Breaches = append(v.Breaches, Finding{change.Address, finding.Text + " unseen, in a state that has changed since the plan"})
	case r.Version > 1 && (r.Code == nil || c.History == Unexplained && !finishing):
		v.Unseen = append(v.Unseen, finding) // its code or its state could not be read for the plan
	case change.Action == plan.Create:
		v.Creating = append(v.Creating, change.Address)
	case !resumed && !slices.Contains([]plan.Action{plan.Update, plan.Import, plan.Move}, change.Action):
		v.Unseen = append(v.Unseen, finding)
	}
}

// firstBreach says why none of the promises for an address covers a change, or returns "".
func (c Comparison) firstBreach(promises []plan.Change, change plan.Change) string {
	breach := wouldBe(change.Action) + ", which the approved plan does not have"
	for _, promise := range promises {
		if !promise.Deposed || change.Deposed {
			if breach = c.breach(promise, change); breach == "" {
				break
			}
		}
	}
	return breach
}

func (c Comparison) breach(promise, change plan.Change) string {
	values := c.matcher(promise.Action == plan.Replace && change.Action != plan.Replace && change.Action != plan.Create)
	switch {
	case !c.mayBecome(promise, change):
		return fmt.Sprintf("%s, but the approved plan has it %s", wouldBe(change.Action), participle(promise.Action))
	case change.Deposed:
		return ""
	case promise.Action == plan.Replace && change.Action == plan.Replace && promise.Steps != change.Steps:
		return fmt.Sprintf("would be replaced in the order %q, but the approved plan has %q", change.Steps, promise.Steps)
	case change.Requested && c.History == Unexplained && idOf(promise.Before).IsNull():
		return "may have been replaced already: the state has changed, and the object has no id to tell by"
	case change.MovedFrom != "" && change.MovedFrom != promise.MovedFrom:
		return "would be moved, which the approved plan does not have"
	case !change.Importing.IsNull() && (promise.Importing.IsNull() || !values.fulfils(promise.Importing, change.Importing, cty.NilType)):
		return "would import another object than was approved"
	}
	if attribute, differs := values.difference(promise.After, change.After, change.ValueType); differs {
		return "would get another value for " + cmp.Or(attribute, "its attributes") + " than was approved"
	}
	if attribute, differs := c.formerDifference(promise, change); differs {
		return "has another value for " + cmp.Or(attribute, "its attributes") + " than when the plan was made"
	}
	return ""
}

// mayBecome allows less than was approved where unknowns caused an action, and what is left of one that failed half way.
func (c Comparison) mayBecome(promise, change plan.Change) bool {
	begun := c.History != Untouched || c.Record.Version == 1 && c.Record.State == nil
	switch {
	case change.Deposed:
		return promise.Deposed && promise.Action == change.Action || promise.Action == plan.Replace && begun
	case promise.Action == change.Action:
		return true
	case change.Action == plan.Import, change.Action == plan.Move, promise.Action == plan.Replace && change.Action == plan.Update:
		return c.Record.Unknowns
	case promise.Action == plan.Replace && change.Action == plan.Create:
		return begun
	}
	return promise.Action == plan.Create && change.Action == plan.Replace && change.Tainted && begun
}

// formerDifference finds an attribute whose value the change would take away, and which is not as it was shown. That
// is how a change shows that someone else has applied in between.
func (c Comparison) formerDifference(promise, change plan.Change) (attribute string, differs bool) {
	halfMade := change.Tainted && c.History != Untouched
	if c.History == OwnProgress || halfMade || !isObject(promise.Before) || !isObject(change.Before) {
		return "", false
	}
	values, shown := c.matcher(false), promise.Before.AsValueMap()
	after := map[string]cty.Value{}
	if isObject(change.After) {
		after = change.After.AsValueMap()
	}
	for key, was := range change.Before.Elements() {
		name := key.AsString()
		next, stays := after[name]
		isSet := stays && next.IsKnown() && !next.RawEquals(was)
		isLost := (change.Action != plan.Update || stays && !next.IsKnown()) && c.History == Unexplained // drift alone may change what is computed
		if former, known := shown[name]; known && (name == "id" || isSet || isLost) && !values.fulfils(former, was, attributeType(change.ValueType, name)) {
			return name, true
		}
	}
	return "", false
}

// omissions finds what was approved and would not be done, unless it is done already or was never needed.
func (c Comparison) omissions() (found []Finding) {
	changing, staying := byAddress(c.Actual.Changes), byAddress(c.Actual.Unchanged)
	for _, promise := range c.Approved.Changes {
		left := c.Early || len(c.Targets) > 0 && !c.targets.has(promise.Address)
		current := slices.DeleteFunc(slices.Clone(changing[promise.Address]), func(change plan.Change) bool { return change.Deposed })
		if promise.Own || promise.Deposed || left || len(current) > 0 {
			continue
		}
		objects := staying[promise.Address]
		if removes := promise.After.IsNull(); removes && len(objects) > 0 || !removes && (len(objects) == 0 || !c.isDone(promise, objects[0])) {
			found = append(found, Finding{promise.Address, "would not be " + participle(promise.Action) + ", as the approved plan has it"})
		}
	}
	return found
}

// isDone reports whether an object that needs no change is what a promise would have made of it.
func (c Comparison) isDone(promise, unchanged plan.Change) bool {
	object := unchanged.Before
	asPromised := c.matcher(true).fulfils(promise.After, object, unchanged.ValueType)
	switch {
	case promise.Action == plan.Replace && c.Record.Unknowns: // a new object would also have lost what ignore_changes keeps
		return true
	case c.History == OwnProgress: // a provider may store other values than it planned
		return asPromised || !object.RawEquals(promise.Before)
	case promise.Action == plan.Replace:
		return asPromised && c.History == Unexplained && (idOf(object).IsNull() || !idOf(object).RawEquals(idOf(promise.Before)))
	}
	return asPromised
}

// strangers finds the objects that show a state to be someone else's, where the plan was made for no state.
func (c Comparison) strangers(promised map[string][]plan.Change) (found []Finding) {
	if c.History != Unexplained || !c.Record.plannedForNoState() {
		return nil
	}
	for _, object := range c.Actual.Unchanged {
		if !object.Own && promised[object.Address] == nil && !c.isDeferred(object.Address, object.Block, plan.NoOp) {
			found = append(found, Finding{object.Address, "is in the state, which was empty when the plan was made"})
		}
	}
	return found
}

// invocationBreaches compares the calls of Terraform's actions.
func (c Comparison) invocationBreaches() (found []Finding) {
	open, values, changing := slices.Clone(c.Approved.Invocations), c.matcher(false), byAddress(c.Actual.Changes)
	for _, call := range c.Actual.Invocations {
		i := slices.IndexFunc(open, func(promise plan.Invocation) bool {
			return promise.Address == call.Address && promise.Trigger == call.Trigger && promise.Event == call.Event &&
				values.fulfils(promise.Config, call.Config, cty.DynamicPseudoType)
		})
		if i >= 0 {
			open = slices.Delete(open, i, i+1)
		} else if !c.isDeferred(call.Trigger, call.Block, plan.NoOp) {
			found = append(found, Finding{call.Address, "would be invoked in a way that the approved plan does not have"})
		}
	}
	for _, promise := range open {
		if triggers := changing[promise.Trigger]; len(triggers) > 0 && c.History == Untouched && !c.Record.Unknowns {
			found = append(found, Finding{promise.Address, "would not be invoked, as the approved plan has it"})
		}
	}
	return found
}

func (c Comparison) outputBreaches() (found []Finding) {
	if c.Record.Deferred || c.Early || len(c.Targets) > 0 {
		return nil
	}
	values := c.matcher(false)
	for _, name := range slices.Sorted(maps.Keys(c.Actual.Outputs)) {
		promise, wasPlanned := c.Approved.Outputs[name]
		actual := c.Actual.Outputs[name]
		want, wantErr := promise.Decode()
		got, gotErr := actual.Decode()
		switch {
		case !wasPlanned || !actual.Changes && (!promise.Changes || c.History == OwnProgress):
		case wantErr != nil || gotErr != nil || !values.fulfils(want, got, outputType(actual)):
			found = append(found, Finding{"output." + name, "would get another value than was approved"})
		case actual.Changes && c.History == Unexplained && len(c.Approved.Changes) == 0 && !values.fulfils(promise.Before, actual.Before, cty.DynamicPseudoType):
			found = append(found, Finding{"output." + name, "has another value than when the plan was made"})
		}
	}
	return found
}

// outputType is cty.DynamicPseudoType for an output whose type the plan does not give.
func outputType(output plan.Output) cty.Type {
	typed, err := output.Typed()
	if err != nil {
		return cty.DynamicPseudoType
	}
	return typed.Type()
}

// Replaced lists the instances that -replace would replace once more, since an earlier try has done so.
func (c Comparison) Replaced() (addresses []string) {
	promised := byAddress(c.Approved.Changes)
	for _, change := range c.Actual.Changes {
		hasNewID := slices.ContainsFunc(promised[change.Address], func(promise plan.Change) bool {
			former := idOf(promise.Before)
			return !promise.Deposed && !former.IsNull() && !former.RawEquals(idOf(change.Before))
		})
		if change.Requested && (hasNewID || c.History != Untouched && slices.Contains(c.Record.Replaced, change.Address)) {
			addresses = append(addresses, change.Address)
		}
	}
	return addresses
}

func isObject(v cty.Value) bool { return v.IsKnown() && !v.IsNull() && v.Type().IsObjectType() }

// idOf is null for an object whose id is not to be had.
func idOf(object cty.Value) cty.Value {
	if isObject(object) && object.Type().HasAttribute("id") && object.GetAttr("id").IsKnown() {
		return object.GetAttr("id")
	}
	return cty.NullVal(cty.String)
}

func wouldBe(action plan.Action) string { return "would be " + participle(action) }

func participle(action plan.Action) string {
	switch action {
	case plan.Delete:
		return "destroyed"
	case plan.Forget:
		return "forgotten"
	}
	return strings.TrimSuffix(string(action), "e") + "ed"
}
