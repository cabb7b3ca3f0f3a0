package unit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// A Scratch is a unit in a temporary working directory, with a temporary local state in place of its own. It shows what
// the unit would do with another state, and encrypts and decrypts states as the unit does.
type Scratch struct {
	runner *Runner
	unit   *config.Unit
	dir    string         // in the vault
	state  state.Location // in dir
	root   string         // of the working copy; empty until the first use
}

// NewScratch returns a Scratch that takes itself to be in a workspace. It prepares nothing yet.
func (r *Runner) NewScratch(u *config.Unit, workspace string) (*Scratch, error) {
	dir, err := r.services.Vault.Dir()
	if err != nil {
		return nil, err
	}
	s := &Scratch{runner: r, unit: u, dir: dir, state: state.Location{Backend: "local", Workspace: workspace, Config: map[string]cty.Value{
		"path": cty.StringVal(filepath.Join(dir, "state")), "workspace_dir": cty.StringVal(filepath.Join(dir, "workspaces")),
	}}}
	return s, os.MkdirAll(filepath.Dir(s.state.Address()), 0o700)
}

// adapt returns the unit's configuration with an override of its backend. A nil Scratch changes nothing, here and in
// place.
func (s *Scratch) adapt(own *config.Config) (*config.Config, error) {
	if s == nil {
		return own, nil
	}
	blocks, blocksErr := generateBlocks(own)
	override, overrideErr := backend.File(s.state.Backend, s.state.Config, nil)
	cfg := *own
	cfg.Generate = append(slices.Clone(blocks), config.Generate{ // the override file whose name sorts last wins
		Name: "scratch", Path: "zzzz_furrow_override.tf", Contents: string(override), IfExists: "overwrite", CommentPrefix: "# ",
	})
	cfg.RemoteState, cfg.Errors.Ignore, cfg.Terraform.CopyLockFile = nil, nil, false
	cfg.Terraform.ExtraArguments = append(slices.Clone(cfg.Terraform.ExtraArguments), config.ExtraArguments{
		Commands: engine.Commands(), EnvVars: map[string]string{"TF_DATA_DIR": ".terraform", "TF_WORKSPACE": s.state.WorkspaceName()},
	})
	return &cfg, errors.Join(blocksErr, overrideErr)
}

// place points a working copy at the scratch directory. From there, relative paths find what they do from the real one.
func (s *Scratch) place(spec workdir.Spec) (workdir.Spec, error) {
	if s == nil {
		return spec, nil
	}
	if s.root == "" {
		own, err := workdir.Locate(spec)
		if err != nil {
			return spec, err
		}
		if s.root, err = preview.Counterpart(filepath.Join(s.dir, "mirror"), own.Root); err != nil {
			return spec, err
		}
	}
	return spec.At(s.root), nil
}

// checkWorkspace fails if a hook has selected another workspace than the Scratch stands for.
func (s *Scratch) checkWorkspace(root module.Root) error {
	if s == nil {
		return nil
	}
	root.Env = root.Env.With(map[string]string{"TF_WORKSPACE": ""})
	if selected := root.Workspace(); selected != state.DefaultWorkspace && selected != s.state.WorkspaceName() {
		return fmt.Errorf("a hook selects the workspace %s, and the state is that of %s; if the state is in %[1]s too, set TF_WORKSPACE=%[1]s",
			selected, s.state.WorkspaceName())
	}
	return nil
}

// MaySelectWorkspace reports whether a hook may choose the workspace of the unit's applies.
func (s *Scratch) MaySelectWorkspace(ctx context.Context) bool {
	tf, err := s.unit.Terraform(ctx)
	return err == nil && maySelectWorkspace(s.unit, tf, "init", "apply")
}

func (s *Scratch) job() Job {
	return Job{
		Unit: s.unit, Args: engine.ParseArgs([]string{"plan", "-input=false"}), Out: s.runner.services.Console.Unit(s.unit.Dir),
		Many: true, scratch: s, observes: true,
	}
}

// hold makes content the scratch state. Without content there is none.
func (s *Scratch) hold(content []byte) error {
	if err := files.Remove(s.state.Address() + ".backup"); err != nil || content == nil {
		return errors.Join(err, files.Remove(s.state.Address()))
	}
	return os.WriteFile(s.state.Address(), content, 0o600)
}

// Plan plans the unit as if it had a state, which is given as the unit would store it.
func (s *Scratch) Plan(ctx context.Context, stored []byte, options PlanOptions) (*Planned, error) {
	if err := s.hold(stored); err != nil {
		return nil, err
	}
	job := s.job()
	defer job.Out.Close()
	result, planned, err := s.runner.Plan(ctx, job, options)
	if err == nil && result.Skipped {
		err = errors.New("its skip or exclude setting keeps it from being planned")
	}
	return planned, err
}

// initialized calls work in the initialized directory, with no state.
func (s *Scratch) initialized(ctx context.Context, work func(*Prepared) error) error {
	if err := s.hold(nil); err != nil {
		return err
	}
	job := s.job()
	defer job.Out.Close()
	return s.runner.onState(ctx, job, func(p *Prepared) error { return p.withHooks(ctx, func() error { return work(p) }) })
}

// stateCall is a call of a subcommand of state. OpenTofu gets the variables too, since a key may come from one.
func (p *Prepared) stateCall(words ...string) engine.Invocation {
	args := engine.ParseArgs(append([]string{"state"}, words...))
	if variables := p.call.Args.Only(engine.VariableFlags()...); p.call.Engine.OpenTofu {
		args = args.With(variables.CommandLine().FlagList()...).WithFromEnv(variables.FromEnv().FlagList()...)
	}
	return p.call.With(args)
}

// Seal returns a state as the unit's engine would store it: encrypted, if the unit has that.
func (s *Scratch) Seal(ctx context.Context, plain *state.File) (stored []byte, _ error) {
	err := s.initialized(ctx, func(p *Prepared) (err error) {
		if err = p.stateCall("push", "-force", "-").Run(ctx, engine.Streams{Stdin: bytes.NewReader(plain.Raw)}); err == nil {
			stored, err = os.ReadFile(s.state.Address())
		}
		return err
	})
	return stored, err
}

// Unseal is the reverse of Seal.
func (s *Scratch) Unseal(ctx context.Context, stored []byte) (plain *state.File, _ error) {
	err := s.initialized(ctx, func(p *Prepared) (err error) {
		if err = s.hold(stored); err == nil {
			plain, err = stateReader{}.decode(p.output(ctx, p.stateCall("pull")))
		}
		return err
	})
	return plain, err
}

// Render returns what the unit's templates come to without a state.
func (s *Scratch) Render(ctx context.Context) (result render.Result, _ error) {
	err := s.initialized(ctx, func(p *Prepared) error {
		result = p.lastRender()
		return nil
	})
	return result, err
}
