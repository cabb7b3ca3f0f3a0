package preview

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/unit"
	"furrow/internal/unit/scratch"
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
	Encrypted bool                 // the engine encrypts its plan files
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
	plan.logDeferred(task.Job.Out.Log)
	return plan, nil
}

// logDeferred names the deferred blocks that the unit's run has not named itself.
func (p *Plan) logDeferred(log *slog.Logger) {
	for _, d := range p.Deferred {
		logged := slices.ContainsFunc(p.Run.Deferred, func(other render.Deferred) bool { return other.Address == d.Address })
		if !logged && !strings.HasPrefix(d.Address, "output.") {
			log.Info("Deferred: " + Describe(d))
		}
	}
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
