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
		details: "  furrow exec --in-download-dir -- tflint --recursive",
		options: slices.Concat([]option{{name: "in-download-dir", value: boolean(&inWorkDir),
			usage: "Run it in the working copy, after render and init, instead of in the unit's directory"}}, inv.unitOptions()),
		action: func(ctx context.Context, argv []string) error {
			if len(argv) == 0 {
				return fmt.Errorf("name the program, as in %s exec -- env", programName)
			}
			r := inv.open("exec")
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
