package cli

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/stack"
	"furrow/internal/stack/discover"
	"furrow/internal/stack/temporal"
)

func attachCommand(inv *invocation) *command {
	return &command{
		name: "attach", args: "RUN", usage: "Follow a run that workers have, or show one that has ended",
		details: "  furrow attach --temporal temporal.example.com:7233 20260114-093012-apply-k3v7qx2m\n\n" +
			"It ends with the run's exit code. Ctrl-C cancels the run.",
		shared: func() []option {
			return slices.Concat(
				only(inv.temporal.options(), "temporal", "artifacts"),
				only(inv.queue.options(), "out-dir", "json-out-dir", "plan-summary", "report-file", "report-format",
					"report-schema-file", "summary-disable", "summary-per-unit"),
			)
		},
		action: inv.attach,
	}
}

func (inv *invocation) attach(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one run, as the client printed it: %s attach --temporal HOST:PORT RUN", programName)
	}
	if err := inv.queue.checkPlanSummary(); err != nil {
		return err
	}
	connection, err := inv.dial(ctx)
	if err != nil {
		return err
	}
	var store *temporal.Store
	if inv.temporal.artifacts != "" {
		if store, err = connection.Store(ctx, inv.temporal.artifacts, inv.dir); err != nil {
			return err
		}
	}
	run, err := connection.Attach(ctx, args[0], store)
	if err != nil {
		return err
	}
	saving, err := inv.takeOver(run)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ledger, err := inv.follow(ctx, run, saving, stop)
	if err != nil {
		return err
	}
	return inv.conclude(ctx, run.Schedule, ledger)
}

// takeOver gives the invocation what the run's exit code and messages depend on, and readies the folders for its plans.
// Files are written only where this command line says: the run's own paths are those of another machine.
func (inv *invocation) takeOver(run *temporal.Run) (stack.Saving, error) {
	inv.argv = run.Settings.Argv
	flags := slices.DeleteFunc(slices.Clone(run.Settings.Flags), func(f temporal.Flag) bool {
		return !slices.Contains([]string{"fail-on-deferred", "review", "filter", "filter-affected"}, f.Name)
	})
	if err := adopt(inv.runOptions(), flags); err != nil {
		return stack.Saving{}, err
	}
	saving := stack.Saving{Plans: inv.path(inv.queue.outDir), JSON: inv.path(inv.queue.jsonOutDir)}
	plans := run.Schedule.Args.Command() == "plan"
	switch {
	case saving.Plans != "" && run.Saving.Plans == "", saving.JSON != "" && run.Saving.JSON == "":
		return saving, fmt.Errorf("the run %s saves no such plans: it was started without that flag", run.ID)
	case !plans:
		return saving, nil
	case inv.queue.review:
		inv.log.Warn("This run is the plan of a --review, and applies nothing. Attach with --out-dir to keep its plans, and apply them with the same --out-dir.")
	case run.Saving.Plans != "" && saving.Plans == "":
		inv.log.Info("The run saves plans. To get them, attach with --out-dir.")
	}
	return saving, saving.Clear(discover.Names(run.Schedule.Units()))
}
