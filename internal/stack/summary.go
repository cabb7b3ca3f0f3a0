package stack

import (
	"fmt"
	"slices"

	"furrow/internal/stack/report"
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

// showPlans prints the text of a plan's summary, and writes its files.
func (c Command) showPlans(s *Schedule, plans report.Overview, text string) error {
	if len(plans) > 0 {
		c.printPlans(s, text)
	}
	if err := c.writeSummary(plans); err != nil {
		return fmt.Errorf("writing the plan summary: %w", err)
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

// writeSummary keeps each unit's line beside its saved plan, and writes the summary file. That file also covers what
// earlier runs left in the folder of plans, since an apply would take those too.
func (c Command) writeSummary(plans report.Overview) error {
	set, path := approval.Set{Dir: c.Settings.Run.PlanDir}, c.Settings.Report.PlanSummary
	planned := map[string]bool{}
	for _, u := range plans {
		if planned[u.Name] = true; set.Dir == "" || u.Status == report.StatusExcluded && u.Removal == nil {
			continue
		}
		if err := set.SaveSummary(u.Name, u.Encode()); err != nil {
			return err
		}
	}
	if path == "" {
		return nil
	}
	if set.Dir == "" {
		return plans.Write(path)
	}
	pending, err := set.Pending()
	if err != nil {
		return err
	}
	var earlier report.Overview
	for _, name := range slices.DeleteFunc(pending, func(name string) bool { return planned[name] }) {
		earlier = append(earlier, report.DecodeUnit(name, set.Summary(name)))
	}
	return plans.With(earlier).Write(path)
}
