package stack

import (
	"context"
	"errors"
	"fmt"

	"furrow/internal/stack/report"
	"furrow/internal/sys/console"
	"furrow/internal/tf/engine"
)

// Drift compares the selected units with what exists. It neither locks nor writes a state.
type Drift struct {
	Settings Settings
	Console  *console.Console
	Orphans  bool // also look for states that no unit uses
	NoColor  bool // of the engine
}

// Run plans each unit with the applied outputs of its dependencies. The conclusion holds even where there is an error.
func (d Drift) Run(ctx context.Context) (Conclusion, error) {
	// The engine takes the last of two flags, so these win over extra_arguments and TF_CLI_ARGS.
	args := engine.ParseArgs([]string{"plan", "-detailed-exitcode", "-lock=false", "-refresh=true"})
	if d.NoColor {
		args = args.With("-no-color")
	}
	c := Command{Settings: d.Settings, Console: d.Console, Args: args}
	run := &c.Settings.Run
	run.Drift, run.FromState, run.Policy.IgnoreOrder, run.Policy.IgnoreErrors = true, true, true, true
	c.Settings.Unit.Init.Bootstrap = false // which the 0.67 interface implies
	c.Settings.Unit.CreatesNoState = true
	if err := c.Check(); err != nil {
		return Conclusion{}, err
	}
	r, saving := Open(c.Settings, c.Console, args), Saving{Resources: true}
	defer r.Close()
	s, err := c.schedule(ctx, r, Request{Args: args}, saving)
	if err != nil {
		return Conclusion{}, err
	}
	results, err := c.execute(ctx, r, s, saving)
	if err != nil {
		return Conclusion{}, err
	}
	var found report.Drift
	if d.Orphans && ctx.Err() == nil {
		found.Orphans = r.findOrphans(ctx, s.Units())
	}
	conclusion, err := c.conclude(ctx, results, func(plans report.Overview) error {
		found.Plans = plans
		c.printPlans(s, found.Text())
		if path := c.Settings.Report.PlanSummary; path != "" {
			if err := found.Write(path); err != nil {
				return fmt.Errorf("writing the plan summary: %w", err)
			}
		}
		return nil
	})
	conclusion.FailureCode = min(conclusion.FailureCode, 1)
	conclusion.Changes = conclusion.Changes || found.Orphans.Count() > 0
	return conclusion, errors.Join(err, found.Orphans.Err())
}
