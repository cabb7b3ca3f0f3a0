package stack

import (
	"fmt"
	"slices"

	"furrow/internal/stack/report"
	"furrow/internal/sys/files"
	"furrow/internal/unit/approval"
)

// overview sums up a run that planned, without secrets.
func (c Command) overview(results *Results) report.Overview {
	plans := results.Overview()
	for i := range plans {
		plans[i].Reason = c.Console.Mask(plans[i].Reason)
	}
	return plans
}

// showPlans prints the text of a plan's summary, and writes its files. It fails for a rule that the run breaks together
// with the plans that earlier runs left in the folder, or that those break alone.
func (c Command) showPlans(s *Schedule, plans report.Overview, text string) error {
	if len(plans) > 0 {
		c.printPlans(s, text)
	}
	all, err := c.writeSummary(plans)
	if err != nil {
		return fmt.Errorf("writing the plan summary: %w", err)
	}
	if broken := all.Verdicts().Err(); broken != nil && plans.Verdicts().Err() == nil && !c.Reviews() { // a review applies only its own
		return fmt.Errorf("with the plans of earlier runs that %s still holds, %w, or else plan those units again, or empty that folder",
			files.Relative(c.Settings.Unit.StartDir, c.Settings.Run.PlanDir), broken)
	}
	return nil
}

func (c Command) printPlans(s *Schedule, text string) {
	if c.printsSummary(s) {
		fmt.Fprint(c.Console.Stdout, text)
	} else if c.Settings.Run.Review { // the question refers to it
		fmt.Fprint(c.Console.Stderr, text)
	}
}

// writeSummary keeps each unit's line beside its saved plan, and writes the summary file. That file, like the result, also
// covers what earlier runs left in the folder of plans, since an apply would take those too.
func (c Command) writeSummary(plans report.Overview) (all report.Overview, err error) {
	if all = plans; c.Settings.Run.PlanDir != "" {
		if all, err = c.joinSet(approval.Set{Dir: c.Settings.Run.PlanDir}, plans); err != nil {
			return nil, err
		}
	}
	if path := c.Settings.Report.PlanSummary; path != "" {
		err = all.Write(path)
	}
	return all, err
}

// joinSet saves the lines of a run in a set, and returns them with those of its other plans that are not applied yet.
func (c Command) joinSet(set approval.Set, plans report.Overview) (report.Overview, error) {
	planned := map[string]bool{}
	for _, u := range plans {
		if planned[u.Name] = true; u.Status == report.StatusExcluded && u.Removal == nil {
			continue
		}
		if err := set.SaveSummary(u.Name, u.Encode()); err != nil {
			return nil, err
		}
	}
	pending, err := set.Pending()
	var earlier report.Overview
	for _, name := range slices.DeleteFunc(pending, func(name string) bool { return planned[name] }) {
		u := report.DecodeUnit(name, set.Summary(name))
		for i, f := range u.Findings {
			u.Findings[i].Allowed = f.Allowed || slices.Contains(c.Settings.Unit.Allow, f.Name)
		}
		earlier = append(earlier, u)
	}
	return plans.With(earlier), err
}
