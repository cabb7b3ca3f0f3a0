package preview

import (
	"bytes"
	"cmp"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/plan"
)

// heldOutput keeps back what an engine prints, until it is known whether that call is the last.
type heldOutput struct{ stdout, stderr bytes.Buffer }

// command returns cmd with other arguments, and with its output held.
func (h *heldOutput) command(cmd proc.Command, args engine.Args) proc.Command {
	cmd.Args, cmd.Stdout = args.List(), &h.stdout
	if cmd.Stderr != nil {
		cmd.Stderr = &h.stderr
	}
	return cmd
}

func (h *heldOutput) failures(exit *proc.ExitError) []plan.Failure {
	if failures := plan.Failures(cmp.Or(h.stderr.String(), exit.Stderr)); len(failures) > 0 {
		return failures
	}
	return plan.Failures(h.stdout.String()) // as under -json
}

// release hands the output to the writers of the original command. Those of a session never fail.
func (h *heldOutput) release(original proc.Command) {
	if original.Stdout != nil {
		_, _ = h.stdout.WriteTo(original.Stdout)
	}
	if original.Stderr != nil {
		_, _ = h.stderr.WriteTo(original.Stderr)
	}
}
