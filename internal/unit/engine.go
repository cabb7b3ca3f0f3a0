package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"furrow/config"
	"furrow/internal/source"
	"furrow/internal/sys/console"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/plan"
	"furrow/render"
)

// chooseEngine picks the engine for the unit whose configuration is at path, and checks its version constraints.
func (r *Runner) chooseEngine(ctx context.Context, path string, settings config.Settings, env proc.Env) (engine.Engine, error) {
	switch release, err := r.settings.Compat.Choose(settings.TerragruntVersionConstraint); {
	case err != nil:
		return engine.Engine{}, fmt.Errorf("%s: %w", path, err)
	case release.IsLegacy() != r.settings.Legacy:
		return engine.Engine{}, fmt.Errorf("%s: terragrunt_version_constraint asks for Terragrunt %s, and this run has the interface of %s; run the unit by itself, or pass --compat %[2]s",
			path, release, r.settings.Compat.Preferred())
	}
	dir, name := filepath.Dir(path), cmp.Or(r.settings.Engine, settings.TerraformBinary)
	if filepath.Base(name) != name && name != "" && !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	wanted := settings.TerraformVersionConstraint
	if wanted == "" {
		return r.engines.Locate(ctx, name, dir, env)
	}
	found, err := r.engines.Find(ctx, name, dir, env)
	if err != nil {
		return found, err
	}
	return found, checkVersion(path+": terraform_version_constraint", wanted, found.Path+" is", found.Version)
}

func checkVersion(attribute, wanted, subject string, actual *version.Version) error {
	constraint, err := version.NewConstraint(wanted)
	if err != nil {
		return fmt.Errorf("%s is not a version constraint such as \">= 1.6\": %w", attribute, err)
	}
	if !constraint.Check(actual) && !constraint.Check(actual.Core()) {
		return fmt.Errorf("%s is %q, but %s %s", attribute, wanted, subject, actual)
	}
	return nil
}

// identifyEngine fills in the engine's version. Each engine is asked once in a run, and only if somebody needs the answer.
func (p *Prepared) identifyEngine(ctx context.Context) error {
	if p.call.Engine.Version != nil {
		return nil
	}
	found, err := p.runner.engines.Find(ctx, p.call.Engine.Path, p.config.Dir, p.env)
	if err == nil && found.OpenTofu != p.call.Engine.OpenTofu {
		p.tree = nil
	}
	if err == nil {
		p.call.Engine = found
	}
	return err
}

// streams returns the user's streams for one engine call, and a function to call when that has ended. Errors about
// rendered files are explained on the way.
func (p *Prepared) streams(call engine.Invocation) (_ engine.Streams, flush func()) {
	args, out := call.Args, p.job.Out
	p.log().Debug("Running " + call.Engine.Path + " " + strings.TrimSpace(args.Command()+" "+args.Subcommand()) + " in " + call.Dir)
	// Among those of many units, an address is of no use without the name of its unit.
	listsAddresses := p.job.Many && args.Command() == "state" && args.Subcommand() == "list"
	stdout, stderr := out.Engine(call.Engine.Path, args.CommandLine().List(), console.Output{
		Document: args.Is(engine.Document) && !listsAddresses, JSON: args.Has("-json"),
		Verbatim: args.Command() == "console" || slices.ContainsFunc([]string{"-version", "-help", "-h"}, args.Has),
		Weigh:    p.weigher(args),
	})
	explained := render.Explain(stderr, p.renderedFiles())
	streams := engine.Streams{Stdin: out.Stdin, Stdout: stdout, Stderr: explained}
	if terminal, ok := out.Stdin.(*os.File); ok && args.Command() == "console" && console.IsTerminal(terminal) && p.runner.services.Console.Width() > 0 {
		streams.Stdout, streams.Terminal = terminal, true // line editing needs the terminal itself
	}
	return streams, func() { _, _, _ = explained.Close(), stdout.Close(), stderr.Close() }
}

// weigher tells which lines of a call matter on a terminal that many units share.
func (p *Prepared) weigher(args engine.Args) func(line string) console.Weight {
	if p.planSeen && args.Command() == "plan" {
		return console.Always(console.Noise)
	}
	return plan.Weigher()
}

// runShown makes a call with the user's streams. also, if not nil, gets the standard output too.
func (p *Prepared) runShown(ctx context.Context, call engine.Invocation, also io.Writer) error {
	return p.withInit(ctx, func() error {
		streams, flush := p.streams(call)
		defer flush()
		call := p.withProfile(call)
		if also != nil {
			streams.Stdout = io.MultiWriter(also, streams.Stdout)
		}
		return call.Run(ctx, streams)
	})
}

// withProfile has OpenTofu write a CPU profile of the call, under --profile-dir. Terraform ignores the variable.
func (p *Prepared) withProfile(call engine.Invocation) engine.Invocation {
	const variable = "TOFU_CPU_PROFILE"
	s := &p.runner.settings
	if s.ProfileDir == "" || call.Env[variable] != "" {
		return call
	}
	name, below := files.Below(s.StartDir, p.config.Dir)
	if !below {
		name = filepath.Join("external", source.HashName(p.config.Dir))
	}
	if dir := filepath.Join(s.ProfileDir, name); os.MkdirAll(dir, 0o777) == nil {
		call.Env = call.Env.With(proc.Env{variable: filepath.Join(dir, "tofu_cpu_"+call.Args.Command()+".prof")})
	}
	return call
}

// output makes a call that the user does not see, and returns its standard output.
func (p *Prepared) output(ctx context.Context, call engine.Invocation) (stdout []byte, _ error) {
	err := p.withInit(ctx, func() (err error) {
		stdout, err = call.Output(ctx)
		return err
	})
	return stdout, p.explainHidden(err)
}

// explainHidden points the errors of a call that the user did not see at the templates.
func (p *Prepared) explainHidden(err error) error {
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		exit.Stderr = render.ExplainText(exit.Stderr, p.renderedFiles())
	}
	return err
}
