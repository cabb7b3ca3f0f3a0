package unit

import (
	"bytes"
	"context"
	"fmt"

	"furrow/config"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

// CopyState has the engine pull the state of one unit and push it to another, whatever their backends.
// The state passes through no file. It refuses a destination that manages resources.
func (r *Runner) CopyState(ctx context.Context, from, to *config.Unit) error {
	pull := engine.ParseArgs([]string{"state", "pull"})
	var state []byte
	err := r.onState(ctx, from, pull, func(ctx context.Context, s *Prepared) (err error) {
		if state, err = s.Capture(ctx, pull); err == nil && isBlank(state) {
			return fmt.Errorf("%s has no state to copy", from.Dir)
		}
		return err
	})
	if err != nil {
		return err
	}
	push := engine.ParseArgs([]string{"state", "push", "-"})
	return r.onState(ctx, to, push, func(ctx context.Context, s *Prepared) error {
		if present, err := s.Capture(ctx, pull); err != nil {
			return err
		} else if len(bytes.TrimSpace(present)) > 0 && hasResources(present) {
			return fmt.Errorf("the state of %s already has resources, which the copy would replace", to.Dir)
		}
		s.Launch = func(ctx context.Context, command proc.Command) error {
			command.Stdin = bytes.NewReader(state)
			return proc.Run(ctx, command)
		}
		_, err := s.Capture(ctx, push)
		return err
	})
}

// isBlank reports whether a pulled state is none, or the one that an engine makes up for none.
func isBlank(state []byte) bool {
	if len(bytes.TrimSpace(state)) == 0 {
		return true
	}
	outputs, err := engine.StateOutputs(state)
	return err == nil && outputs.LengthInt() == 0 && !hasResources(state)
}

// onState runs a step in a unit's initialized directory. No rule of the unit can skip it or hide its failure.
func (r *Runner) onState(ctx context.Context, target *config.Unit, args engine.Args, step Step) error {
	cfg, err := r.resolveForState(ctx, target)
	if err != nil {
		return err
	}
	out := r.services.Console.Unit(target.Dir)
	defer out.Close()
	_, err = r.attempt(ctx, Job{Unit: target, Args: args, Out: out, Many: true, Step: step}, cfg, func(s *Prepared) error {
		return s.prepared(ctx, func() error { return s.runCommand(ctx) })
	})
	return err
}
