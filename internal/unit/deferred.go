package unit

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/plan"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
	"furrow/render"
)

// This file is about a unit of which nothing can be planned yet. Its plan still ends as any other does: with a file for
// -out, and with the after hooks.

// errUnplanned ends the work between a plan's hooks when all of it is deferred. The after hooks do not run then, since
// the plan that they are to see is still to come: a preview with mocks, or a placeholder.
var errUnplanned = errors.New("nothing could be planned")

// deferralOf turns an error that an unknown output caused, before the plan began, into the deferral of the whole unit.
func deferralOf(err error, upstream *preview.Upstream) (_ render.Deferred, waits bool) {
	deferred := render.Deferred{Reason: "init needs a variable that is not known yet"}
	if unknown, ok := errors.AsType[*config.UnknownError](err); ok {
		deferred = render.Deferred{Awaited: unknown.Awaited, Reason: unknown.What + " is not known yet"}
	} else if !errors.Is(err, engine.ErrNeedsStaticValue) {
		return deferred, false
	}
	if len(deferred.Awaited) == 0 {
		deferred.Awaited = upstream.Awaited()
	}
	return deferred, len(deferred.Awaited) > 0
}

// A sequel is what follows when a plan finds all of its unit deferred: a preview with mocks or a placeholder for -out, and
// then the after hooks.
type sequel struct {
	record *approval.Record // of the deferral, for -out
	hooked bool             // the before hooks have run
}

// without returns a configuration without the hooks that the plan has run already.
func (s *sequel) without(cfg *config.Config) *config.Config {
	if s == nil {
		return cfg
	}
	rest := *cfg
	if tf := &rest.Terraform; s.hooked {
		tf.BeforeHooks, tf.AfterHooks = exceptFor(tf.BeforeHooks, "plan"), exceptFor(tf.AfterHooks, "terragrunt-read-config")
	}
	return &rest
}

func exceptFor(all []config.Hook, command string) (kept []config.Hook) {
	for _, hook := range all {
		hook.Commands = slices.DeleteFunc(slices.Clone(hook.Commands), func(other string) bool { return other == command })
		kept = append(kept, hook)
	}
	return kept
}

// knownPart drops from a configuration the blocks that wait for outputs, so that the rest can be prepared.
func knownPart(partial *config.Config) *config.Config {
	known := *partial
	if slices.Contains(partial.Unknown, "generate") || slices.Contains(partial.Unknown, config.UnknownSketch) {
		known.Generate = slices.DeleteFunc(slices.Clone(partial.Generate), func(block config.Generate) bool { return block.Path == "" || block.Contents == "" })
	}
	if slices.Contains(partial.Unknown, "remote_state") {
		known.RemoteState = nil
	}
	waits := func(hook config.Hook) bool { return len(hook.Execute) == 0 }
	for _, hooks := range []*[]config.Hook{&known.Terraform.BeforeHooks, &known.Terraform.AfterHooks, &known.Terraform.ErrorHooks} {
		*hooks = slices.DeleteFunc(slices.Clone(*hooks), waits)
	}
	return &known
}

// endUnplanned leaves a placeholder for -out, and runs the after hooks.
func (r *Runner) endUnplanned(ctx context.Context, job Job, deferred []render.Deferred) error {
	partial, err := job.Unit.ResolveKnown(ctx, job.Outputs, job.Mocks)
	if err != nil {
		return err
	}
	cfg, after := job.sequel.without(knownPart(partial)), partial.Terraform.AfterHooks
	for _, hook := range after {
		if hook.Applies("plan") && len(hook.Execute) == 0 {
			job.Out.Log.Warn(`after_hook "` + hook.Name + `" does not run: its command waits for outputs, and so does all of the plan`)
		}
	}
	call, err := r.invoke(engine.Engine{}, cfg.Dir, r.services.Env, cfg.Terraform, job.Args)
	if err != nil || !call.Args.Has("-out") && !anyApplies(after, "plan") {
		return err
	}
	end := func(p *Prepared) (Result, error) {
		p.initForShow(ctx)
		user, err := p.commandHooks(ctx, "plan")
		if err != nil {
			return Result{}, err
		}
		return Result{}, p.borrowingOut(func() error { return user.After(ctx, p.writePlaceholder(ctx, deferred)) })
	}
	if !slices.Contains(cfg.Unknown, "terraform.source") {
		_, err = r.attempt(ctx, job, cfg, end)
		return err
	}
	// The name of the working directory comes from the source, so an empty module takes its place.
	p, err := r.newPrepared(ctx, job, cfg)
	if err != nil {
		return err
	}
	if p.call.Dir, err = r.services.Vault.DirWith("main.tf", nil); err != nil {
		return err
	}
	if err = p.setCommand(ctx, job.Args); err == nil {
		_, err = end(p)
	}
	return err
}

// initForShow installs the providers of the lock file, without which the engine shows no plan in this directory.
func (p *Prepared) initForShow(ctx context.Context) {
	if !p.runner.settings.Init.Disable && !files.Exists(p.root().DataPath(".")) {
		init, err := p.plainInit()
		if err == nil {
			init.Call.Args = init.Call.Args.With("-backend=false", "-get=false", "-input=false")
			_, err = init.Call.Output(ctx)
		}
		if err != nil {
			p.log().Debug("The directory stays without init: " + err.Error())
		}
	}
}

// writePlaceholder saves for -out the plan of a module whose one output says what is deferred.
func (p *Prepared) writePlaceholder(ctx context.Context, deferred []render.Deferred) error {
	out := p.namedPlanFile()
	if out == "" {
		return nil
	}
	var lines []string
	for _, d := range deferred {
		lines = append(lines, strings.NewReplacer("${", "$${", "%{", "%%{").Replace(preview.Describe(d)))
	}
	text, err := json.Marshal(map[string]map[string]map[string][]string{"output": {"furrow_deferred": {"value": lines}}})
	if err != nil {
		return err
	}
	call := p.call.Own("plan", "-input=false", "-lock=false", "-out=tfplan")
	if call.Dir, err = p.runner.services.Vault.DirWith("main.tf.json", text); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(call.Dir) }()
	call.Env = p.env.With(map[string]string{"TF_DATA_DIR": ".terraform", "TF_WORKSPACE": "", "TF_ENCRYPTION": ""})
	if _, err := call.Output(ctx); err != nil {
		return err
	}
	content, err := os.ReadFile(filepath.Join(call.Dir, "tfplan"))
	if err != nil {
		return err
	}
	return p.deliverPlan(out, content, p.job.sequel.record, true)
}

// deliverPlan writes the user's -out, with furrow's record inside. unsound marks it so that no engine applies it.
func (p *Prepared) deliverPlan(out string, content []byte, record *approval.Record, unsound bool) (err error) {
	switch opaque := plan.IsOpaque(content); {
	case !opaque && p.job.observes: // it is for the hooks alone, and its empty record makes it no approval
		content, err = plan.Annotate(content, nil, true)
	case !opaque:
		content, err = record.Annotate(content, unsound)
	case unsound && !p.job.observes:
		err = errors.Join(files.Remove(out), errors.New("-out saved nothing: this plan is incomplete or rests on outputs that are not applied, "+
			"and an encrypted file cannot be marked so that the engine refuses it. Use --out-dir"))
	}
	if err != nil {
		return err
	}
	return files.Deliver(out, content, 0o600)
}
