package cli

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/unit"
)

func execCommand(inv *invocation) *command {
	var inWorkDir bool
	return &command{
		name: "exec", args: "[--] PROGRAM [ARGUMENTS]", usage: "Run any program with a unit's inputs and credentials",
		details: "  furrow exec --in-download-dir -- tflint --recursive\n\n" +
			"In a module that is no unit, its templates are rendered for as long as the program runs.",
		options: slices.Concat([]option{{name: "in-download-dir", value: boolean(&inWorkDir),
			usage: "Run it in the working copy, after render and init, instead of in the unit's directory"}}, inv.unitOptions()),
		action: func(ctx context.Context, argv []string) error {
			if len(argv) == 0 {
				return fmt.Errorf("name the program, as in %s exec -- env", programName)
			}
			r := inv.open("exec")
			if inv.inBareModule() {
				out := inv.console.Unit(inv.dir)
				defer out.Close()
				return r.Runner.ExecModule(ctx, unit.BareModule{Dir: inv.dir, Out: out}, argv)
			}
			u, err := r.Unit()
			if err != nil {
				return err
			}
			out := inv.console.Unit(u.Dir)
			defer out.Close()
			return r.Runner.Exec(ctx, unit.Job{Unit: u, Out: out}, argv, inWorkDir)
		},
	}
}
