package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/stack/discover"
	"furrow/internal/tf/engine"
	"furrow/internal/unit"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/rules"
)

// readRuleFiles refuses a run that plans or applies if a file of rules has a mistake, and warns of an --allow that names
// no rule.
func (c Command) readRuleFiles(s *Schedule, runner *unit.Runner) error {
	unused := slices.Clone(c.Settings.Unit.Allow)
	for _, u := range s.Units() {
		set, err := runner.Rules(s.job(u))
		if err != nil {
			return err
		}
		unused = slices.DeleteFunc(unused, func(name string) bool { return slices.Contains(set.Names(), name) })
	}
	if c.Reviews() && s.Args.Is(engine.Applies) { // its plan has warned
		return nil
	}
	for _, name := range unused {
		c.Console.Log.Warn(fmt.Sprintf("--allow %s has no effect: no unit of this run has a rule of that name.", name))
	}
	return nil
}

// job describes a unit's run, for a question about it.
func (s *Schedule) job(c *discover.Component) unit.Job {
	return unit.Job{Unit: c.Unit, Args: s.args(c), Many: !s.single, Home: otherHome(c)}
}

// otherHome is the unit's place in the user's checkout if the unit lies in a worktree, and otherwise "".
func otherHome(c *discover.Component) string {
	if c.Home() == c.Dir {
		return ""
	}
	return c.Home()
}

// checkSavedRules refuses an apply before it begins if its saved plans break a rule.
func (s *Schedule) checkSavedRules(ctx context.Context, runner *unit.Runner) error {
	units, set := s.Units(), approval.Set{Dir: s.planDir}
	found, errs := make([][]rules.Finding, len(units)), make([]error, len(units))
	discover.Each(ctx, units, func(i int, c *discover.Component) {
		if own, err := runner.Rules(s.job(c)); err == nil && own.IsEmpty() {
			return
		}
		approved, err := set.Open(c.Name)
		if err == nil {
			found[i], err = runner.CheckRules(ctx, s.job(c), approved, set.JSON(c.Name))
		}
		if err != nil {
			errs[i] = fmt.Errorf("%s: %w", c.Name, err)
		}
	})
	findings := rules.Findings{}
	for i, c := range units {
		findings[c.Name] = found[i]
	}
	if err := errors.Join(append(errs, rules.Judge(findings).Err(), context.Cause(ctx))...); err != nil {
		return fmt.Errorf("nothing was applied:\n%w", err)
	}
	return nil
}

// Verdicts are those of the rules on the units that succeeded.
func (r *Results) Verdicts() rules.Verdicts {
	findings := rules.Findings{}
	for c, entry := range r.lines {
		findings[c.Name] = entry.Findings
	}
	return rules.Judge(findings)
}

// announce logs the verdicts that do not stop a run, where no summary of plans has them.
func (c Command) announce(verdicts rules.Verdicts) {
	for _, v := range verdicts {
		if text := "T" + v.String()[1:]; !v.Broken {
			c.Console.Log.Info(text)
		} else if v.Allowed {
			c.Console.Log.Warn(text)
		}
	}
}
