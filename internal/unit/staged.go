package unit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/plan"
	"furrow/render"
)

// Execute is Run, with the probes, stages and targeting that templates need.
func (s *Prepared) Execute(ctx context.Context, args engine.Args) error {
	if s.Rendered == nil || len(s.Rendered.Deferred) == 0 || args.SavedPlan() != "" || args.Has("-help") {
		return s.Run(ctx, args)
	}
	switch args.Command() {
	case "plan", "apply", "destroy", "refresh", "import", "console":
	case "validate": // it needs no state and no credentials, and a probe would
		s.logDeferred("Not validating", s.Rendered.Result)
		return s.Run(ctx, args)
	default:
		return s.Run(ctx, args)
	}
	settled, err := s.settle(ctx, args)
	if err != nil {
		return err
	}
	all, err := args.WithStanding(s.Env)
	switch command := args.Command(); {
	case err != nil:
		return err
	case len(settled.Deferred) == 0 || command == "import" || command == "console":
		return s.Run(ctx, args)
	case all.Destroys():
		return s.destroyWithStubs(ctx, args, settled.Result)
	case command == "apply" && !all.Has("-refresh-only") && !all.IsTargeted():
		return s.applyInStages(ctx, args, settled)
	}
	if deferred, found := deferredMove(settled); found && !all.IsTargeted() {
		s.Out.Log.Warn("Deferring the whole unit: the engine cannot leave out the pending move of " + deferred.Address)
		settled.Targets = nil
	}
	return s.runWithoutDeferred(ctx, args, all, settled.Result)
}

// settle probes for what the templates need from their own unit, and renders again, until no probe can tell more.
// The session must have been rendered without answers.
func (s *Prepared) settle(ctx context.Context, args engine.Args) (Settled, error) {
	return Settle(ctx, ProbeUnit{
		Args: args, Env: s.Env,
		Render: func(ctx context.Context, answers map[string]cty.Value) (render.Result, error) {
			if err := s.Render(ctx, answers); err != nil || s.Rendered == nil {
				return render.Result{}, err
			}
			return s.Rendered.Result, nil
		},
		Capture: func(ctx context.Context, args engine.Args, env proc.Env) ([]byte, error) {
			defer func(before proc.Env) { s.Env = before }(s.Env)
			s.Env = env
			stdout, err := s.Capture(ctx, args)
			if exit, ok := errors.AsType[*proc.ExitError](err); ok && s.Rendered != nil {
				exit.Stderr = render.ExplainText(exit.Stderr, s.Rendered.Files)
			}
			return stdout, err
		},
	}, s.Rendered.Result)
}

// applyInStages applies what the deferred blocks wait for, as often as it takes, and then everything.
func (s *Prepared) applyInStages(ctx context.Context, args engine.Args, settled Settled) (err error) {
	applied := map[string]bool{}
	for stage := 1; len(settled.Deferred) > 0; stage++ {
		if err := checkStage(settled); err != nil {
			return err
		}
		first, needs := settled.Deferred[0], strings.Join(settled.Stage, ", ")
		if applied[needs] {
			return fmt.Errorf("%s cannot be applied: %s, even though %s has just been applied. "+
				"Does something there change in every plan, as timestamp() does?", first.Address, first.Reason, needs)
		}
		applied[needs] = true

		s.Out.Log.Info(fmt.Sprintf("Stage %d: applying %s, which %s waits for", stage, needs, first.Address))
		targets := slices.Concat(settled.Stage, settled.Moving)
		if err := s.Run(ctx, args.WithTargets(targets)); err != nil {
			return err
		}
		args = withoutReplacing(args, targets)
		if err := s.Render(ctx, nil); err != nil {
			return err
		}
		if settled, err = s.settle(ctx, args); err != nil {
			return err
		}
	}
	s.Out.Log.Info("Last stage: applying the rest")
	return s.Run(ctx, args)
}

// checkStage refuses a stage that has nothing to apply, or that a move would make reach a deferred block.
func checkStage(settled Settled) error {
	if first := settled.Deferred[0]; len(settled.Stage) == 0 {
		return fmt.Errorf("%s cannot be applied: %s", first.Address, first.Reason)
	}
	if deferred, found := deferredMove(settled); found {
		return fmt.Errorf("%s has a pending move, which no stage can leave out, and is deferred (%s): "+
			"apply the move and the change that defers it one after the other", deferred.Address, deferred.Reason)
	}
	return nil
}

// deferredMove finds a deferred block that a pending move concerns. The items of a deferred group have no blocks, so
// they are known by their names alone.
func deferredMove(settled Settled) (render.Deferred, bool) {
	for _, deferred := range settled.Deferred {
		if slices.ContainsFunc(settled.Moving, func(address string) bool {
			isItem := strings.HasPrefix(address, deferred.Address+"_") && !slices.Contains(settled.Targets, plan.RootBlock(address))
			return isItem || covers(deferred.Address, address)
		}) {
			return deferred, true
		}
	}
	return render.Deferred{}, false
}

// withoutReplacing drops each -replace that a stage has carried out, or every later one would do so again.
func withoutReplacing(args engine.Args, applied []string) engine.Args {
	kept := args.Without("-replace")
	for _, address := range args.Values("-replace") {
		if !slices.ContainsFunc(applied, func(target string) bool { return covers(target, address) }) {
			kept = kept.With("-replace=" + address)
		}
	}
	return kept
}

// covers reports whether an address is a target or lies within it.
func covers(target, address string) bool {
	rest, ok := strings.CutPrefix(address, target)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// destroyWithStubs needs no targets: the instances of a deferred block are in the state, which also has their order.
func (s *Prepared) destroyWithStubs(ctx context.Context, args engine.Args, result render.Result) error {
	if result.ReadsDeferred {
		// The refresh before a destroy evaluates the configuration, and would take the stub for the real thing.
		s.Out.Log.Info("Not refreshing, because parts of the configuration depend on " + result.Deferred[0].Address + ", which is deferred")
		args = args.With("-refresh=false")
	}
	return s.Run(ctx, args)
}

// runWithoutDeferred plans, refreshes or applies what does not depend on a deferred block. The arguments in all
// include those that the environment adds.
func (s *Prepared) runWithoutDeferred(ctx context.Context, args, all engine.Args, result render.Result) error {
	if all.IsTargeted() {
		if err := checkTargets(all, result); err != nil {
			return err
		}
		return s.Run(ctx, args)
	}
	s.result.Deferred = append(s.result.Deferred, result.Deferred...)
	s.logDeferred("Deferring", result)
	s.result.Changes = s.result.Changes || all.Has("-detailed-exitcode")
	if len(result.Targets) > 0 {
		return s.Run(ctx, args.WithTargets(result.Targets))
	}
	// No plan is made, so an older one must not be taken for it.
	for _, file := range all.Values("-out") {
		if err := files.Remove(s.root().Path(file)); err != nil {
			return err
		}
	}
	return nil
}

// checkTargets refuses a choice of the user's that could reach the instances of a deferred block. They are missing
// from the configuration, so the engine would destroy them.
func checkTargets(args engine.Args, result render.Result) error {
	first := result.Deferred[0]
	for _, flag := range args.Flags(engine.TargetingFlags()...) {
		if flag.Name != "-target" || !slices.Contains(result.Targets, plan.RootBlock(flag.Value)) {
			return fmt.Errorf("%s=%s cannot be used while %s is deferred (%s): target something that does not depend on it, or apply the whole unit first",
				flag.Name, flag.Value, first.Address, first.Reason)
		}
	}
	return nil
}

func (s *Prepared) logDeferred(verb string, result render.Result) {
	for _, deferred := range result.Deferred {
		s.Out.Log.Warn(verb + " " + deferred.Address + ": " + deferred.Reason)
	}
}

// planHasStubs reports whether the rendered files, which came out of a saved plan, stand in for deferred blocks.
func (s *Prepared) planHasStubs() bool {
	return s.Rendered != nil && len(s.Rendered.Files) > 0 && s.loadModule() != nil && s.module.Variables[render.ProbeVariable] != nil
}
