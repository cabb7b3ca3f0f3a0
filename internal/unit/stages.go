package unit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/render"
)

// A stage is a render to which no probe can add. Its deferred blocks wait for an apply, of this unit or of another.
type stage struct {
	render.Result
	// moving are the addresses with pending moves that the engine had the probes target. An apply has to as well.
	moving []string
}

// errNothingToPlan ends a probe that would read what waits for another unit.
var errNothingToPlan = errors.New("a template reads something that cannot be planned yet")

// probe reads what the templates need from their own unit's resources, and renders again, until no probe can tell
// more. The directory must have been rendered without answers.
func (pl planner) probe(ctx context.Context) (s stage, _ error) {
	answers := map[string]cty.Value{}
	for s.Result = pl.lastRender(); len(s.Probes) > 0; s.Result = pl.lastRender() {
		read, err := pl.readProbes(ctx, &s)
		if err != nil {
			return s, fmt.Errorf("reading what %s needs from its own unit: %w", s.Deferred[0].Address, err)
		}
		// A probe tells what a value will be after an apply, and the other commands see what is in the state.
		if args := pl.call.Args; args.Destroys() || args.Has("-refresh-only") || !args.Is(engine.Plans) {
			read = render.Unchecked(read)
		}
		maps.Copy(answers, read)
		if err := pl.renderReady(ctx, answers); err != nil {
			return s, err
		}
	}
	return s, nil
}

// readProbes plans the scratch resource whose input holds the answers. That plan is never applied.
func (pl planner) readProbes(ctx context.Context, s *stage) (map[string]cty.Value, error) {
	dir, err := pl.runner.services.Vault.Dir()
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, "probe")
	var resources []string
	args := pl.withItemReplacements(pl.call.Args).Only("-var", "-var-file", "-replace", "-refresh", "-lock", "-lock-timeout", "-parallelism", "-state").
		WithCommand("plan").With("-input=false", "-no-color", "-out="+file, "-var="+render.ProbeVariable+"=true")
	for _, probe := range s.Probes {
		resource, _ := probe.Place()
		resources = append(resources, resource)
	}
	args = args.WithTargets(slices.Compact(slices.Sorted(slices.Values(resources))))
	for {
		run, err := pl.runPlan(ctx, args.WithTargets(s.moving), asProbe)
		if err == nil && !run.made {
			return nil, errNothingToPlan
		} else if err == nil {
			break
		}
		moving := slices.DeleteFunc(engine.PendingMoves(err), func(address string) bool { return slices.Contains(s.moving, address) })
		if len(moving) == 0 {
			return nil, err
		}
		s.moving = append(s.moving, moving...)
	}
	shown, err := pl.show(ctx, file)
	if err != nil {
		return nil, err
	}
	return answersIn(shown, s.Probes)
}

func answersIn(shown *plan.Plan, probes []render.Probe) (map[string]cty.Value, error) {
	inputs, answers := map[string]cty.Value{}, map[string]cty.Value{}
	for _, change := range slices.Concat(shown.Changes, shown.Unchanged) {
		if render.IsProbe(change.Address) {
			inputs[module.Canonical(change.Address)] = attribute(change.MarkedAfter(), "input")
		}
	}
	for _, probe := range probes {
		resource, name := probe.Place()
		input, planned := inputs[resource]
		if !planned {
			return nil, errors.New("the probe's plan has no " + resource)
		}
		answers[probe.Key] = attribute(input, name)
	}
	return answers, nil
}

// attribute is unknown where the object is. The engine may leave out an attribute that is null.
func attribute(object cty.Value, name string) cty.Value {
	switch {
	case !object.IsKnown():
		return object
	case !object.Type().IsObjectType() || !object.Type().HasAttribute(name):
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return object.GetAttr(name)
}

// argsForDeferred probes if the call evaluates the module, and returns the arguments with which it can be made. They
// have no command if all is deferred.
func (p *Prepared) argsForDeferred(ctx context.Context) (engine.Args, []render.Deferred, error) {
	args := p.call.Args
	if !args.Is(engine.Evaluates) || args.Has("-help") {
		return args, nil, nil
	}
	s, err := planner{Prepared: p}.probe(ctx)
	if err != nil || args.Is(engine.OneUnit) { // import and console run without the deferred blocks
		return args, nil, err
	}
	args, deferred, err := p.withoutDeferred(s, args)
	p.logDeferred("Deferring", deferred)
	return args, deferred, err
}

// withoutDeferred returns the arguments of one call that does not touch the stage's deferred blocks, and what that
// leaves undone. The instances of those blocks are missing from the configuration, so the engine would destroy them.
// The arguments have no command if nothing is left.
func (p *Prepared) withoutDeferred(s stage, args engine.Args) (engine.Args, []render.Deferred, error) {
	args = p.withItemFlags(args)
	switch move, moves := s.deferredMove(); {
	case len(s.Deferred) == 0:
		return args, nil, nil
	case args.Destroys() && s.ReadsDeferred:
		// The refresh before a destroy evaluates the configuration, and would take the stub for the real thing.
		p.log().Info("Not refreshing, because parts of the configuration depend on " + s.Deferred[0].Address + ", which is deferred")
		return args.With("-refresh=false"), nil, nil
	case args.Destroys(): // the instances are in the state, which also has their order
		return args, nil, nil
	case args.IsTargeted():
		return args, nil, s.checkTargets(args)
	case moves:
		p.log().Warn("Deferring the whole unit: the engine cannot leave out the pending move of " + move.Address)
		return engine.Args{}, s.Deferred, nil
	case len(s.Targets) == 0:
		return engine.Args{}, s.Deferred, nil
	}
	return args.WithTargets(s.Targets), s.Deferred, nil
}

// checkTargets refuses a choice of the user's that could reach the instances of a deferred block.
func (s stage) checkTargets(args engine.Args) error {
	for _, flag := range args.Flags(engine.TargetingFlags()...) {
		if flag.Name != "-target" || !slices.Contains(s.Targets, plan.RootBlock(flag.Value)) && !plan.IsOwn(flag.Value) {
			return fmt.Errorf("%s=%s cannot be used while %s is deferred (%s): target something that does not depend on it, or apply the whole unit first",
				flag.Name, flag.Value, s.Deferred[0].Address, s.Deferred[0].Reason)
		}
	}
	return nil
}

// isLast reports whether an apply with these arguments needs no further stage.
func (s stage) isLast(args engine.Args) bool {
	return len(s.Deferred) == 0 || args.Destroys() || args.Has("-refresh-only") || args.IsTargeted()
}

// needs returns what to apply so that the deferred blocks can be rendered. done holds what earlier stages applied.
func (s stage) needs(done map[string]bool) ([]string, error) {
	first, key := s.Deferred[0], strings.Join(s.Stage, ", ")
	switch move, moves := s.deferredMove(); {
	case len(s.Stage) == 0:
		return nil, fmt.Errorf("%s cannot be applied: %s", first.Address, first.Reason)
	case moves:
		return nil, fmt.Errorf("%s has a pending move, which no stage can leave out, and is deferred (%s): "+
			"apply the move and the change that defers it one after the other", move.Address, move.Reason)
	case done[key]:
		return nil, fmt.Errorf("%s cannot be applied: %s, even though %s has just been applied. "+
			"Does something there change in every plan, as timestamp() does?", first.Address, first.Reason, key)
	}
	done[key] = true
	return slices.Concat(s.Stage, s.moving), nil
}

// deferredMove finds a deferred block that a pending move concerns. The items of a deferred group have no blocks, so
// they are known by their names alone.
func (s stage) deferredMove() (render.Deferred, bool) {
	for _, deferred := range s.Deferred {
		if slices.ContainsFunc(s.moving, func(address string) bool {
			isItem := strings.HasPrefix(address, deferred.Address+"_") && !slices.Contains(s.Targets, plan.RootBlock(address))
			return isItem || plan.Covers(deferred.Address, address)
		}) {
			return deferred, true
		}
	}
	return render.Deferred{}, false
}

func (p *Prepared) logDeferred(verb string, deferred []render.Deferred) {
	for _, d := range deferred {
		p.log().Warn(verb + " " + d.Address + ": " + d.Reason)
	}
}
