package unit

import (
	"context"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
)

// Exec runs a program with the unit's inputs: in the unit's directory, or in its initialized working directory.
func (r *Runner) Exec(ctx context.Context, job Job, argv []string, inWorkDir bool) error {
	job.Args = engine.ParseArgs([]string{"exec"})
	return r.Prepare(ctx, job, func(s *Prepared) error {
		command := proc.Command{
			Path: argv[0], Args: argv[1:], Dir: s.home(),
			Stdin: s.Out.Stdin, Stdout: s.Out.Stdout, Stderr: s.Out.Stderr, Durable: true,
		}
		if inWorkDir {
			command.Dir = s.Dir
			if err := s.Render(ctx, nil); err != nil {
				return err
			}
		}
		return around(ctx, s.hooks("exec"), func() error {
			if !inWorkDir { // it may be a shell or a tunnel, and stay for hours
				s.letOthersIn()
			}
			command.Env = s.Env
			return proc.Run(ctx, command)
		})
	})
}
