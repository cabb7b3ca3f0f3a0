package cli

import (
	"fmt"
	"slices"
)

// explainInert names the flags, variables, experiments and controls that were given and never have an effect.
func (inv *invocation) explainInert() {
	told := map[*option]bool{}
	for _, u := range inv.line.uses() {
		if u.option.inert != "" && !u.isOff() && !told[u.option] {
			told[u.option] = true
			inv.log.Warn(fmt.Sprintf("%s has no effect: %s.", u.spelling, u.option.inert))
		}
	}
	for _, e := range experiments {
		if e.inert != "" && slices.Contains(inv.global.experiments, e.name) {
			inv.log.Warn(fmt.Sprintf("The experiment %s has no effect: %s.", e.name, e.inert))
		}
	}
	for _, c := range controls {
		if c.inert != "" && slices.Contains(inv.global.controls, c.name) {
			inv.log.Warn(fmt.Sprintf("The strict control %s has no effect: %s.", c.name, c.inert))
		}
	}
	if inv.line.path.last().ignoresArgs && len(inv.line.rest) > 0 { // unquoted: one may be a secret
		inv.log.Warn(fmt.Sprintf("%s takes no arguments, so those given have no effect; see %[1]s --help.", inv.line.path))
	}
	inv.needs(inv.global.logCustomFormat == "", "with --log-custom-format", "log-format")
}

// needs warns, unless a condition is met, that the named flags have no effect. where completes that sentence.
// Variables go unmentioned: those are set once, for all the commands of a pipeline.
func (inv *invocation) needs(met bool, where string, names ...string) {
	if met {
		return
	}
	for _, name := range names {
		i := slices.IndexFunc(inv.line.flags, func(u use) bool { return u.option.name == name && u.option.inert == "" && !u.isOff() })
		if i >= 0 {
			inv.log.Warn(fmt.Sprintf("%s has no effect %s.", inv.line.flags[i].spelling, where))
		}
	}
}

// explainManyOnly names the flags that a command on one unit cannot honour.
func (inv *invocation) explainManyOnly() {
	forOneToo := []string{"fail-on-deferred", "report-file", "report-format", "report-schema-file"}
	names := []string{"no-auto-approve"}
	for _, o := range inv.line.options {
		if slices.Contains([]string{manyGroup, filterGroup, machinesGroup}, o.group) && !slices.Contains(forOneToo, o.name) {
			names = append(names, o.name)
		}
	}
	inv.needs(false, "on a single unit: it needs --all, --graph or --filter", names...)
}
