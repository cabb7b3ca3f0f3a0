// Package stack runs one engine command in one unit or in many, in dependency order.
//
// A Command selects units from a Repository, and makes a Schedule of them: which units run, with what arguments and
// after which others. An Executor runs each one here, or Workers do so elsewhere. Their Results lead to a Conclusion.
package stack

import (
	"context"
	"errors"
	"slices"

	"furrow/config"
	"furrow/internal/graph"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/report"
	"furrow/internal/tf/engine"
	"furrow/internal/unit"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
)

// Request is what a schedule is made for.
type Request struct {
	Args   engine.Args // as typed
	Policy Policy

	NoAutoApprove bool // the engine asks in each unit
	AllowDestroy  bool // units that a git filter found removed are destroyed, not left out
	FromState     bool // a plan sees the applied outputs of dependencies, not their planned ones

	single   bool        // one unit runs alone, and itself acts on its exclude block, skip and prevent_destroy
	planDir  string      // the saved plans that the command applies, if any
	reviewed engine.Args // the apply or destroy that this plan is to show, if any
}

// Schedule is a request, worked out for the units that were selected.
type Schedule struct {
	Request
	// Graph has an edge from each unit to those that must end before it. It also holds units that do not run.
	Graph *graph.DAG[*discover.Component]
	// Destroys says that every selected unit destroys, or plans to.
	Destroys bool

	applyOrder *graph.DAG[*discover.Component] // Graph as it is when nothing destroys
	excluded   map[*discover.Component]exclusion
	// unapplied are the units that an apply would leave out. Their plans change nothing for their dependents.
	unapplied []*discover.Component
	// removals has, by name, the units that are no longer in the configuration, if the command plans. Not all are in Graph.
	removals map[string]*report.Removal

	// What follows comes from each unit's effective arguments: those typed, its extra_arguments and TF_CLI_ARGS.
	added      map[*discover.Component][]string // the flags that its plan lacks to show the reviewed command
	effective  map[*discover.Component]engine.Args
	destroying map[*discover.Component]bool // also through a saved plan
	detailed   map[*discover.Component]bool // it gets -detailed-exitcode
}

type exclusion struct {
	reason report.Reason // empty where the report's format has none that fits
	why    string        // completes "... is left out, because"
}

// unitReader tells what a schedule must know of units before they run. A *unit.Runner is one.
type unitReader interface {
	Args(context.Context, unit.Job) engine.Args
	NamesDestroyPlan(context.Context, unit.Job) bool
}

// newSchedule orders the selected units of a graph, and leaves out those whose configuration asks for that. A unit that
// cannot be evaluated stays in, to fail in its turn and hold up what waits for it.
func newSchedule(ctx context.Context, applyOrder *graph.DAG[*discover.Component], applied config.Outputs, reader unitReader, request Request) (*Schedule, error) {
	s := &Schedule{
		Request: request, Graph: applyOrder, applyOrder: applyOrder, excluded: map[*discover.Component]exclusion{},
		added: map[*discover.Component][]string{}, effective: map[*discover.Component]engine.Args{},
		destroying: map[*discover.Component]bool{}, detailed: map[*discover.Component]bool{},
	}
	selected := slices.DeleteFunc(applyOrder.Nodes(), func(c *discover.Component) bool { return !c.Selected })
	s.readArguments(ctx, selected, reader)
	if err := s.findDestroys(selected); err != nil || s.single {
		return s, errors.Join(err, context.Cause(ctx))
	}
	s.findExclusions(ctx, selected, applied)
	return s, errors.Join(s.order(), context.Cause(ctx))
}

func (s *Schedule) readArguments(ctx context.Context, selected []*discover.Component, reader unitReader) {
	added, effective := make([][]string, len(selected)), make([]engine.Args, len(selected))
	planDestroys := make([]bool, len(selected))
	discover.Each(ctx, selected, func(i int, c *discover.Component) {
		of := func(args engine.Args) engine.Args {
			return reader.Args(ctx, unit.Job{Unit: c.Unit, Args: args, Many: !s.single})
		}
		effective[i] = of(s.Args)
		planDestroys[i] = !c.Removed && s.planDir == "" && reader.NamesDestroyPlan(ctx, unit.Job{Unit: c.Unit, Args: effective[i], Many: !s.single})
		if s.reviewed.Command() != "" {
			has := effective[i].FlagList()
			added[i] = slices.DeleteFunc(scope(of(s.reviewed)), func(flag string) bool { return slices.Contains(has, flag) })
			effective[i] = effective[i].With(added[i]...)
		}
	})
	for i, c := range selected {
		s.added[c], s.effective[c], s.detailed[c] = added[i], effective[i], effective[i].Has("-detailed-exitcode")
		if planDestroys[i] {
			s.destroying[c] = true
		}
	}
}

// scope lists the flags that decide what a command sets out to do, each as one word.
func scope(args engine.Args) (flags []string) {
	for _, f := range args.Flags(append(engine.TargetingFlags(), "-replace", "-invoke")...) {
		flags = append(flags, f.Name+"="+f.Value)
	}
	if args.Destroys() {
		flags = append(flags, "-destroy")
	}
	if args.Has("-refresh-only") {
		flags = append(flags, "-refresh-only")
	}
	return flags
}

// Scope lists, sorted, the flags that decide what a unit's command sets out to do, wherever they were given.
func Scope(effective engine.Args) []string {
	return slices.Compact(slices.Sorted(slices.Values(scope(effective))))
}

// Scope is that of a unit's task, as far as this machine can tell.
func (s *Schedule) Scope(c *discover.Component) []string { return Scope(s.effective[c]) }

// findDestroys notes the units that destroy because of their arguments or saved plans. A removed unit is destroyed
// without that, and discovery has given it its place in the order.
func (s *Schedule) findDestroys(selected []*discover.Component) error {
	var others []*discover.Component
	for _, c := range selected {
		if s.effective[c].Destroys() || s.destroying[c] {
			s.destroying[c] = true
		} else if !c.Removed {
			others = append(others, c)
		}
	}
	if slices.ContainsFunc(selected, (*discover.Component).IsSelectedByGit) {
		if command := s.Args.Command(); len(s.destroying) > 0 || command != "plan" && command != "apply" {
			return errors.New("a git filter works with plan and apply only, and without -destroy, be it typed, in extra_arguments or in " +
				"TF_CLI_ARGS; --filter-allow-destroy destroys removed units")
		}
	} else if s.planDir != "" && (approval.Set{Dir: s.planDir}).Destroys(discover.Names(others)) {
		for _, c := range others {
			s.destroying[c] = true
		}
	}
	s.Destroys = len(s.destroying) == len(selected) && len(selected) > 0
	return nil
}

// destroys reports whether a unit's command destroys it, or plans to, for whatever reason.
func (s *Schedule) destroys(c *discover.Component) bool { return s.destroying[c] || c.Removed }

// findExclusions notes the units that exclude blocks, skip and prevent_destroy keep from running.
func (s *Schedule) findExclusions(ctx context.Context, selected []*discover.Component, applied config.Outputs) {
	var protected []*discover.Component
	args := s.Args
	if s.reviewed.Command() != "" { // a review shows the units that it will apply, and no others
		args = s.reviewed
	}
	for _, c := range selected {
		settings, block := readExclusions(ctx, c.Unit, applied, len(s.destroying) > 0)
		switch {
		case c.Removed && !s.AllowDestroy:
			s.excluded[c] = exclusion{why: "it was removed, and only --filter-allow-destroy destroys it"}
		case block.Applies(args.Command()), args.Is(engine.Applies) && s.destroys(c) && block.Applies("destroy"):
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
		if settings.PreventDestroy {
			protected = append(protected, c)
		}
	}
	needed := graph.Reach(protected, 0, s.applyOrder.Dependencies)
	harmless := func(c *discover.Component) bool { return !s.destroying[c] }
	s.exclude(slices.DeleteFunc(protected, harmless), exclusion{why: "it sets prevent_destroy"})
	s.exclude(slices.DeleteFunc(needed, harmless), exclusion{why: "a unit that sets prevent_destroy depends on it"})
}

// readExclusions reads what may keep a unit from running. It fetches outputs only if the answer needs them.
func readExclusions(ctx context.Context, u *config.Unit, applied config.Outputs, destroys bool) (config.Settings, *config.Exclude) {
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

// order sets Graph. A unit that destroys waits for all its dependents, and every unit waits for those of its
// dependencies that stay. That makes no cycle, because a unit that stays never waits for one that destroys.
func (s *Schedule) order() (err error) {
	stays := func(c *discover.Component) bool { return s.Runs(c) && !s.destroying[c] }
	switch {
	case s.Destroys:
		s.Graph = s.applyOrder.Reverse()
	case len(s.destroying) > 0:
		s.Graph, err = graph.New(s.applyOrder.Nodes(), func(c *discover.Component) []*discover.Component {
			if !s.Runs(c) {
				return nil
			}
			first := graph.Nearest(c, s.applyOrder.Dependencies, stays)
			if s.destroying[c] {
				first = append(first, graph.Reach([]*discover.Component{c}, 0, s.applyOrder.Dependents)...)
			}
			return first
		}, func(c *discover.Component) string { return c.Name })
	}
	return err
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
	task := Task{Name: c.Name, Path: c.Unit.Path, Args: s.args(c).List(), Home: otherHome(c), Shows: s.reviewed.Command()}
	if !s.passesPlans(c) {
		return task
	}
	task.Feeds = slices.ContainsFunc(s.applyOrder.Dependents(c), func(d *discover.Component) bool { return s.Runs(d) && s.passesPlans(d) })
	for _, dependency := range s.applyOrder.Dependencies(c) {
		if result := planned(dependency); result != nil && s.passesPlans(dependency) && !slices.Contains(s.unapplied, dependency) {
			if task.Upstream == nil {
				task.Upstream = map[string]*preview.Result{}
			}
			task.Upstream[preview.Key(c.Unit, dependency.Unit)] = result
		}
	}
	return task
}

// passesPlans reports whether a unit is planned with the planned outputs of its dependencies, and hands on its own.
func (s *Schedule) passesPlans(c *discover.Component) bool {
	return s.Args.Command() == "plan" && !s.destroying[c] && !c.Removed && !s.FromState && !s.Policy.IgnoreOrder
}

// unattended adds the flags that keep engines, which run side by side, from asking questions.
func unattended(args engine.Args, approve bool) engine.Args {
	if args.Is(engine.Prompts) && len(args.Values("-input")) == 0 {
		args = args.With("-input=false")
	}
	if args.Is(engine.Applies) && approve && !args.Has("-auto-approve") && !args.TurnsOff("-auto-approve") {
		args = args.With("-auto-approve")
	}
	return args
}

func (s *Schedule) args(c *discover.Component) engine.Args {
	args := s.Args.With(s.added[c]...)
	if !s.single {
		args = unattended(args, !s.NoAutoApprove && !s.effective[c].TurnsOff("-auto-approve"))
	}
	if c.Removed && !args.Destroys() {
		args = args.With("-destroy")
	}
	return args
}
