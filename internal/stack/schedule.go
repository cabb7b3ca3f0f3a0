// Package stack runs one engine command in many units, in dependency order.
//
// A Schedule says which units run, with what arguments and after which others. An Executor runs one of them, here or
// on another machine. A Ledger keeps how each ended.
package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/config"
	"furrow/internal/graph"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/tf/engine"
	"furrow/internal/unit/preview"
)

// Request is a command for many units.
type Request struct {
	Args   engine.Args
	Policy Policy
	// Destroys says that the command destroys although Args does not show it: it applies plans made with -destroy.
	Destroys bool

	NoAutoApprove bool // the engine asks in each unit
	AllowDestroy  bool // units that a git filter found removed are destroyed, not left out
	FromState     bool // a plan sees the applied outputs of dependencies, not their planned ones
}

// Check refuses a command that makes sense in one unit only.
func (r Request) Check() error {
	if command := r.Args.Command(); slices.Contains([]string{"import", "taint", "untaint", "console", "force-unlock"}, command) {
		return fmt.Errorf("%s cannot be run in many units, since it concerns one: run it in that unit's directory", command)
	}
	return nil
}

// Changes reports whether the command alters infrastructure or state, and so needs a yes.
func (r Request) Changes() bool {
	return slices.Contains([]string{"apply", "destroy", "state"}, r.Args.Command())
}

// Schedule is a request, worked out for the units that were selected.
type Schedule struct {
	Request
	// Graph has an edge from each unit to those that must end before it. It also holds units that do not run.
	Graph *graph.DAG[*discover.Component]

	excluded map[*discover.Component]exclusion
	// unapplied are the units that an apply would leave out. Their plans change nothing for their dependents.
	unapplied []*discover.Component
}

type exclusion struct {
	reason report.Reason // empty where the report's format has none that fits
	why    string        // completes "... is left out, because"
}

// NewSchedule orders a selection, and leaves out the units whose configuration asks for that. A unit that cannot be
// evaluated stays in, to fail in its turn and hold up what waits for it.
func NewSchedule(ctx context.Context, selection *discover.Selection, applied config.Outputs, request Request) *Schedule {
	request.Destroys = request.Destroys || request.Args.Destroys()
	s := &Schedule{Request: request, Graph: selection.Graph, excluded: map[*discover.Component]exclusion{}}
	if s.Destroys {
		s.Graph = s.Graph.Reverse()
	}
	var protected []*discover.Component
	for _, c := range selection.Selected() {
		settings, block := readRules(ctx, c.Unit, applied, s.Destroys)
		switch {
		case c.Removed && !s.AllowDestroy:
			s.excluded[c] = exclusion{why: "it was removed, and only --filter-allow-destroy destroys it"}
		case block.Applies(s.Args.Command()):
			s.excluded[c] = exclusion{report.ExcludeBlock, "of its exclude block"}
			if block.ExcludeDependencies {
				s.exclude(c.Dependencies, exclusion{report.ExcludeBlock, "of the exclude block of " + c.Name})
			}
		case settings.Skip:
			s.excluded[c] = exclusion{why: "it sets skip = true"}
		}
		if block.Applies("apply") {
			if s.unapplied = append(s.unapplied, c); block.ExcludeDependencies {
				s.unapplied = append(s.unapplied, c.Dependencies...)
			}
		}
		if s.Destroys && settings.PreventDestroy {
			protected = append(protected, c)
		}
	}
	s.exclude(protected, exclusion{why: "it sets prevent_destroy"})
	s.exclude(graph.Reach(protected, 0, selection.Graph.Dependencies), exclusion{why: "a unit that sets prevent_destroy depends on it"})
	return s
}

// readRules reads what may keep a unit from running. It fetches outputs only if the answer needs them.
func readRules(ctx context.Context, u *config.Unit, applied config.Outputs, destroys bool) (config.Settings, *config.Exclude) {
	settings, settingsErr := u.Settings(ctx)
	block, blockErr := u.Exclude(ctx)
	if errors.Is(blockErr, config.ErrNeedsOutputs) || destroys && errors.Is(settingsErr, config.ErrNeedsOutputs) {
		if cfg, err := u.Resolve(ctx, applied, config.MocksWhenEmpty); err == nil {
			return cfg.Settings, cfg.Exclude
		}
	}
	return settings, block
}

func (s *Schedule) exclude(units []*discover.Component, e exclusion) {
	for _, c := range units {
		if _, already := s.excluded[c]; c.Selected && !already {
			s.excluded[c] = e
		}
	}
}

// Runs reports whether a unit of Graph is run.
func (s *Schedule) Runs(c *discover.Component) bool {
	_, excluded := s.excluded[c]
	return c.Selected && !excluded
}

// Units lists the units that run, each after those that it waits for.
func (s *Schedule) Units() []*discover.Component { return s.Graph.Order(s.Runs) }

// Task describes the run of one unit. planned returns the result of a dependency's plan, or nil.
func (s *Schedule) Task(c *discover.Component, planned func(*discover.Component) *preview.Result) Task {
	task := Task{Name: c.Name, Path: c.Unit.Path, Args: s.args(c).List()}
	if !s.passesPlansOn() || c.Removed {
		return task
	}
	task.Feeds = slices.ContainsFunc(s.Graph.Dependents(c), s.Runs)
	for _, dependency := range s.Graph.Dependencies(c) {
		if result := planned(dependency); result != nil && !slices.Contains(s.unapplied, dependency) {
			if task.Upstream == nil {
				task.Upstream = map[string]*preview.Result{}
			}
			task.Upstream[preview.Key(c.Unit, dependency.Unit)] = result
		}
	}
	return task
}

// passesPlansOn reports whether units are planned with the planned outputs of their dependencies.
func (s *Schedule) passesPlansOn() bool {
	return s.Args.Command() == "plan" && !s.Destroys && !s.FromState && !s.Policy.IgnoreOrder
}

// Unattended adds the flags that keep engines, which run side by side, from asking questions.
func Unattended(args engine.Args, approve bool) engine.Args {
	command := args.Command()
	if slices.Contains([]string{"apply", "init", "plan", "refresh"}, command) && len(args.Values("-input")) == 0 {
		args = args.With("-input=false")
	}
	if (command == "apply" || command == "destroy") && approve && !args.Has("-auto-approve") {
		args = args.With("-auto-approve")
	}
	return args
}

func (s *Schedule) args(c *discover.Component) engine.Args {
	args := Unattended(s.Args, !s.NoAutoApprove)
	if c.Removed && !args.Destroys() {
		args = args.With("-destroy")
	}
	return args
}
