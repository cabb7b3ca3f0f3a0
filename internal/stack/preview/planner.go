package preview

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/marks"
	"furrow/internal/stack/scratch"
	"furrow/internal/unit"
	"furrow/render"
)

// Planner plans units. It is safe for concurrent use.
type Planner struct {
	Runner *unit.Runner
	Vault  *scratch.Vault
	Dir    string // the start directory, from which units are named
}

// Task is one unit to plan.
type Task struct {
	Job      unit.Job
	Name     string
	Upstream map[string]*Result // by Key; any other dependency's outputs come from its state
	Wants    Wants
	// KeepMocks and KeepStage keep a plan that the engine can apply even if it was made with mocks, or leaves blocks for
	// a later stage of the unit.
	KeepMocks, KeepStage bool
	// Then, if set, runs after a plan that succeeded, while the unit's session lasts.
	Then unit.Step
}

// Wants says what the caller needs. Each may cost an engine call, and without any a plan is one call.
type Wants struct {
	Outputs bool // Result.Outputs, for dependents
	JSON    bool // Plan.JSON and Result.Resources
	Saved   bool // Plan.File or else Plan.JSON, and Plan.Module
}

// Plan is a unit's plan. The caller must close it.
type Plan struct {
	Result
	Run unit.Result

	File      string // for the engine to apply; empty for a plan that was made with unknowns or mocks, or is incomplete
	JSON      []byte
	Encrypted bool                 // the engine's plan file is
	Targets   []string             // the -target flags with which the engine ran
	Module    *Module              // nil if it could not be read
	StandIns  []string             // the paths to the dependencies that have no outputs, and whose mocks were used
	Assumed   map[string]cty.Value // the outputs of dependencies, by Key

	dir string // in the vault
}

// Close removes the plan's files.
func (p *Plan) Close() {
	if p.dir != "" {
		_ = os.RemoveAll(p.dir) // the vault tries again
	}
}

// Secrets lists the secret strings among the unit's inputs. The engine does not know that they are secret.
func (p *Plan) Secrets() (secrets []string) {
	if p.Run.Config == nil {
		return nil
	}
	var visit func(v cty.Value, secret bool)
	visit = func(v cty.Value, secret bool) {
		secret = secret || v.HasMark(marks.Sensitive)
		switch v, _ = v.Unmark(); {
		case !v.IsKnown() || v.IsNull():
		case v.Type() == cty.String && secret && v.AsString() != "":
			secrets = append(secrets, v.AsString())
		case v.CanIterateElements():
			for key, item := range v.Elements() {
				if v.Type().IsMapType() {
					visit(key, secret)
				}
				visit(item, secret)
			}
		}
	}
	for input := range maps.Values(p.Run.Config.Inputs) {
		visit(input, false)
	}
	return secrets
}

// Plan plans a unit. Work that waits for an unknown output is no error: it is listed in Result.Deferred.
func (p *Planner) Plan(ctx context.Context, task Task) (*Plan, error) {
	first := p.newAttempt(task, task.Job.Mocks)
	plan, err := first.run(ctx)
	if mayHaveReadTooEarly(err) && ctx.Err() == nil {
		if blurred, changed := withChangesUnknown(task.Upstream); changed {
			task.Job.Out.Log.Warn("What could not be read may not exist until the dependencies are applied. " +
				"Planning again, with the outputs that they change taken as unknown.")
			task.Upstream = blurred
			first = p.newAttempt(task, task.Job.Mocks)
			plan, err = first.run(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(plan.Deferred) > 0 && plan.Outline == nil && first.mocksWouldHelp(ctx, plan.Deferred) {
		plan = p.previewWithMocks(ctx, task, plan)
	}
	if ctx.Err() != nil {
		plan.Close()
		return nil, context.Cause(ctx)
	}
	for _, d := range plan.Deferred {
		logged := slices.ContainsFunc(plan.Run.Deferred, func(other render.Deferred) bool { return other.Address == d.Address })
		if !logged && !strings.HasPrefix(d.Address, "output.") {
			task.Job.Out.Log.Info("Deferred: " + Describe(d))
		}
	}
	return plan, nil
}

// previewWithMocks adds to a deferred unit what it would do with its mock_outputs. None of that is a promise.
func (p *Planner) previewWithMocks(ctx context.Context, task Task, deferred *Plan) *Plan {
	log := task.Job.Out.Log
	log.Warn("This unit waits for outputs that are not known yet. What follows is a preview with mock_outputs.")
	task.Wants.Outputs, task.Wants.Saved = false, false
	mocked, err := p.newAttempt(task, config.MocksForUnknown).run(ctx)
	if err != nil {
		log.Warn("The preview with mock_outputs failed, so the unit is only deferred: " + err.Error())
		return deferred
	}
	mocked.Close()
	if mocked.Outline != nil {
		deferred.MockPreview, deferred.Mocked = true, mocked.Mocked
		deferred.Outline, deferred.Resources, deferred.JSON = mocked.Outline, mocked.Resources, mocked.JSON
	}
	return deferred
}

// configDeferral turns an error that an unknown output caused, before the plan began, into the deferral of the unit.
func configDeferral(err error, upstream *Upstream) (render.Deferred, bool) {
	if unknown, ok := errors.AsType[*config.UnknownError](err); ok {
		deferred := render.Deferred{Awaited: unknown.Awaited, Reason: unknown.What + " is not known yet"}
		if len(deferred.Awaited) == 0 {
			deferred.Awaited = upstream.awaited()
		}
		return deferred, len(deferred.Awaited) > 0
	}
	if slices.ContainsFunc(Failures(err), needsStaticValue) {
		awaited := upstream.awaited()
		return render.Deferred{Awaited: awaited, Reason: "init needs a variable that is not known yet"}, len(awaited) > 0
	}
	return render.Deferred{}, false
}

// Describe says in one line what is deferred, why, and for which outputs it waits.
func Describe(d render.Deferred) string {
	text := d.Address
	if text == "" {
		text = "the whole unit"
	}
	for i, awaited := range d.Awaited {
		if i == 0 {
			text += " waits for "
		} else {
			text += ", "
		}
		if awaited.Output == "" {
			text += "the outputs of " + awaited.Unit
		} else {
			text += "output " + awaited.Output + " of " + awaited.Unit
		}
	}
	return text + " (" + strings.TrimSuffix(d.Reason, ".") + ")"
}
