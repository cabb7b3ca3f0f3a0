package unit

import (
	"context"
	"errors"

	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/unit/workdir"
)

// This file serves the author of a module, who has no unit and may have no values. The templates are rendered for the
// length of one command, so that the folder stays as it will be published.

// IsModule reports whether a folder has Terraform files or templates of its own.
func IsModule(dir string) bool {
	code, _ := module.ConfigNames(dir, true) // a folder that cannot be read has none
	templates, _ := module.TemplateNames(dir)
	return len(code)+len(templates) > 0
}

// RunsInModule reports whether an engine command works in a bare module. Those that do need no backend.
func RunsInModule(args engine.Args) bool {
	return args.Command() == "validate" || args.Command() == "test"
}

// RunModule runs such a command in a bare module, which it initializes.
func (r *Runner) RunModule(ctx context.Context, m BareModule) error {
	return r.withModule(ctx, m, func(p *Prepared) error {
		if err := p.renderReady(ctx, nil); err != nil {
			return err
		}
		return p.runOther(ctx, p.call.Args)
	})
}

// ExecModule runs a program, such as a linter, in a bare module that is rendered as for validate.
func (r *Runner) ExecModule(ctx context.Context, m BareModule, argv []string) error {
	m.Args = engine.ParseArgs([]string{"validate"})
	return r.withModule(ctx, m, func(p *Prepared) error {
		if err := p.render(ctx, nil); err != nil {
			return err
		}
		return proc.Run(ctx, proc.Command{
			Path: argv[0], Args: argv[1:], Dir: m.Dir, Env: p.env, Stdin: m.Out.Stdin, Stdout: m.Out.Stdout, Stderr: m.Out.Stderr, Durable: true,
		})
	})
}

// withModule calls work, and then puts furrow's files back as they were.
func (r *Runner) withModule(ctx context.Context, m BareModule, work func(*Prepared) error) error {
	m.authored = true
	p, err := r.prepareModule(ctx, m)
	if err != nil {
		return err
	}
	before, err := workdir.OpenLedger(m.Dir)
	if err != nil {
		return err
	}
	err = p.explain(work(p))
	return errors.Join(err, before.Restore())
}
