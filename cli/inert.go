package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/stack"
	"furrow/internal/tf/engine"

	"furrow/config"
)

// explainInert names the flags, variables and experiments that were given and have no effect. That is a warning only if
// the user loses something, since other tools parse furrow's output and pass such flags to every command.
func (inv *invocation) explainInert() {
	told := map[*option]bool{}
	for _, u := range inv.line.uses() {
		if u.option.inert != "" && !u.isOff() && !told[u.option] {
			told[u.option] = true
			log := inv.log.Debug
			if u.option.missed {
				log = inv.log.Warn
			}
			log(fmt.Sprintf("%s has no effect: %s.", u.spelling, u.option.inert))
		}
	}
	for _, e := range experiments {
		if e.lacking != "" && slices.Contains(inv.global.experiments, e.name) {
			inv.log.Warn(fmt.Sprintf("The experiment %s has no effect: %s.", e.name, e.lacking))
		}
	}
	for _, name := range inv.global.experiments {
		if slices.Contains(draftExperiments, name) {
			inv.log.Warn(fmt.Sprintf("The experiment %s has no effect: furrow does not have it.", name))
		}
	}
	if inv.line.path.last().ignoresArgs && len(inv.line.rest) > 0 { // unquoted: one may be a secret
		inv.log.Warn(fmt.Sprintf("%s takes no arguments, so those given have no effect; see %[1]s --help.", inv.line.path))
	}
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

// checkSelection refuses flags that select different units, and names those that the selection leaves without effect.
func (inv *invocation) checkSelection() error {
	if inv.queue.all && inv.queue.graph {
		return errors.New("--all and --graph select different units: give one of them")
	}
	if inv.many() {
		inv.needs(inv.queue.graph, "without --graph", "graph-root")
		return nil
	}
	forOneToo := []string{
		"allow", "review", "out-dir", "json-out-dir", "plan-summary", "upstream", "fail-on-deferred", "report-file", "report-format", "report-schema-file",
	}
	var names []string
	for _, o := range inv.line.options {
		if o.missed && !slices.Contains(forOneToo, o.name) {
			names = append(names, o.name)
		}
	}
	inv.needs(false, "on a single unit: it needs --all, --graph or --filter", names...)
	return nil
}

// eachUnit visits the unit of a single run, or each selected one.
func (inv *invocation) eachUnit(ctx context.Context, r *stack.Repository, visit func(*config.Unit) error) error {
	if err := inv.checkSelection(); err != nil {
		return err
	}
	return r.EachUnit(ctx, visit)
}

// checkRunFlags names the flags that an engine command has no use for. It refuses one that the user would rely on for safety.
func (inv *invocation) checkRunFlags(run stack.Command) error {
	args, here := run.Args, "on this "+run.Args.Command()
	plans := args.Command() == "plan" || run.Reviews()
	hasPlans := plans || stack.AppliesSet(args, inv.queue.outDir)
	// The variable is meant for the pipeline's plan, which has enforced it by the time of the apply.
	if args.Command() == "apply" && !hasPlans && inv.queue.failOnDeferred && inv.line.has("fail-on-deferred") {
		return errors.New("--fail-on-deferred judges plans before they are applied, and this apply would not: add --review or --out-dir, or give the flag to plan")
	}
	inv.needs(run.Reviews(), here, "review")
	inv.needs(plans, here, "plan-summary", "json-out-dir", "upstream")
	inv.needs(args.Is(engine.Plans), here, "allow")
	inv.needs(hasPlans, here, "fail-on-deferred")
	inv.needs(hasPlans || args.Command() == "show", here, "out-dir")
	inv.needs(inv.queue.reportFile != "", "without --report-file", "report-format")
	remote := inv.temporal.server.Address != ""
	inv.needs(remote || !inv.many(), "without --temporal", "task-queue", "artifacts", "worker-timeout")
	if remote && !inv.many() && !inv.line.has("temporal") && stack.NeedsApproval(args) {
		inv.log.Warn("TG_TEMPORAL has no effect on a single unit, so this runs here and not on a worker: add --all or --filter.")
	}
	return nil
}
