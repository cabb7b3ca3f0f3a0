package unit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/source"
	"furrow/internal/sys/files"
	"furrow/internal/sys/git"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
	"furrow/internal/tf/plan"
	"furrow/internal/tf/state"
	"furrow/internal/unit/approval"
	"furrow/internal/unit/preview"
	"furrow/internal/unit/workdir"
	"furrow/render"
)

// record describes the plan for the apply that is to be held to it.
func (w *planning) record(ctx context.Context) (*approval.Record, error) {
	tree, err := w.module()
	if err != nil {
		return nil, err
	}
	r := newRecord(w.planned.Deferred, w.config, w.mocks.upstream, w.checkout(ctx))
	opaque := w.saved != nil && w.saved.Opaque
	w.planned.Storable = preview.Storable(tree.Written, opaque || tree.Written.EncryptsState())
	r.SetFlags(w.call.Args, w.job.Args, w.planned.Storable)
	r.Targets, r.Unknowns, r.Unplanned, r.Shows = w.ran.targets, w.hasUnknowns(), !w.ran.made, w.job.Shows
	r.Reread = w.options.isAfterChanges() && tree.Contains(func(block *hcl.Block) bool { return block.Type == "data" })
	if w.options.AsTerragrunt && len(w.planned.Mocked) == 0 {
		r.Assumed = nil
	}

	if r.State = approval.StateAt(w.locate(w.call), r.Checkout); w.saved == nil || opaque || w.isPreview() && w.out == "" {
		r.State.Settings = ""
	}
	if r.State.Revision, err = w.revision(ctx, w.saved); err != nil {
		return nil, err
	}
	code, given, err := w.describe(ctx, r.Checkout, func(string) bool { return r.Deferred })
	if err != nil {
		return r, w.runner.goOnWithoutCode(ctx, w.job, err)
	}
	watched := tree.Written.HiddenUses(slices.Collect(maps.Keys(w.unknown)))
	if r.Deferred {
		watched = append(watched, variablesOf(tree.Written, w.planned.Deferred, w.lastRender().Groups)...)
	}
	watched, given.MayLack = slices.DeleteFunc(watched, module.IsHole), r.MayLack
	hasHoles := slices.ContainsFunc(slices.Collect(maps.Keys(w.unknown)), module.IsHole)
	r.Code, r.Values = code, given.Watch(without(watched, tree.Written.ProviderVariables(tree.Children)), r.Deferred || hasHoles)
	return r, nil
}

func newRecord(deferred []render.Deferred, cfg *config.Config, upstream *preview.Upstream, checkout approval.Checkout) *approval.Record {
	r := approval.NewRecord()
	r.Checkout, r.Deferred = checkout, len(deferred) > 0
	r.Assume(upstream.Seen())
	for _, name := range slices.Sorted(maps.Keys(cfg.Inputs)) {
		if input := cfg.Inputs[name]; !input.IsWhollyKnown() {
			r.MayLack = append(r.MayLack, value.NamesInDoubt(input)...)
		}
	}
	for _, d := range deferred {
		r.Waiting = append(r.Waiting, d.Address)
	}
	return r
}

// goOnWithoutCode lets a plan succeed although its code cannot be digested. Its apply then needs a yes of its own.
func (r *Runner) goOnWithoutCode(ctx context.Context, job Job, cause error) error {
	job.Out.Log.Warn("The unit's code cannot be read yet, so what this plan does not show will need an approval of its own: " + cause.Error())
	return context.Cause(ctx)
}

// recordUnevaluated is the record of a unit that is deferred as a whole, because it cannot be evaluated or initialized.
func (r *Runner) recordUnevaluated(ctx context.Context, job Job, options PlanOptions, planned *Planned, upstream *preview.Upstream) (*approval.Record, error) {
	cfg, err := job.Unit.ResolveKnown(ctx, upstream, job.Mocks)
	if err != nil {
		return nil, err
	}
	u, err := r.newUnprepared(ctx, job, cfg)
	if err != nil {
		return nil, err
	}
	if outs := u.call.Args.Values("-out"); len(outs) > 0 { // an older plan must not pass for this one
		err = files.Remove(files.From(u.call.Dir, outs[len(outs)-1]))
	}
	if err != nil || !options.Saved && !u.call.Args.Has("-out") {
		return nil, err
	}
	record := newRecord(planned.Deferred, cfg, upstream, r.checkout(ctx, job.Unit, u.call.Dir))
	code, readErr := u.readSource(ctx)
	if planned.Storable = options.inheritedStorable(); readErr == nil {
		encrypted := code.whole.EncryptsState() || u.call.Env["TF_ENCRYPTION"] != "" || slices.Contains(cfg.Unknown, "remote_state")
		planned.Storable = preview.Storable(code.whole, encrypted)
	}
	record.SetFlags(u.call.Args, job.Args, planned.Storable)
	record.Unknowns, record.Unplanned, record.Shows = true, true, job.Shows

	place := u.locateIn(ctx, code, readErr)
	record.State = approval.StateAt(place, record.Checkout)
	if record.State.Settings = ""; place.Kind() != state.Unknown {
		if file, err := u.readAt(ctx, place); err == nil {
			record.State.Revision = new(approval.RevisionOf(file))
		}
	}
	if readErr == nil {
		readErr = u.describe(ctx, code, record)
	}
	if readErr != nil {
		return record, r.goOnWithoutCode(ctx, job, readErr)
	}
	return record, nil
}

// describe sets the Code and Values of a record from the unit's source.
func (u *unprepared) describe(ctx context.Context, s *unitSource, r *approval.Record) (err error) {
	if u.call.Engine, err = u.runner.chooseEngine(ctx, u.config.Path, u.config.Settings, u.call.Env); err != nil {
		return err
	}
	inputs, err := workdir.EncodeInputs(u.config.Inputs, s.whole.Variables, u.call.Env, u.runner.settings.Legacy)
	if err != nil {
		return err
	}
	variables, diags := module.ResolveVariables(s.whole, module.VariableSources{
		Env: u.call.Env.With(inputs.Env), Args: u.call.Args, Inputs: inputs.Effective, Secrets: secretVariables(u.config), Overlay: s.overlay,
	})
	if diags.HasErrors() {
		return syntax.Err(diags)
	}
	for name, variable := range s.whole.Variables {
		if mayYetBeSet(u.config, s.code, variable, variables.Origins[name] != "") {
			variables.Known[name] = cty.DynamicVal
		}
	}
	for name := range s.whole.Variables { // those that do not fit into the environment are not seen here
		if _, given := inputs.Effective[name]; given && variables.Origins[name] == "" {
			delete(variables.Known, name)
		}
	}
	code, children, err := u.digest(ctx, s, nil, func(string) bool { return true })
	if err != nil {
		return err
	}
	given := approval.Given{Checkout: r.Checkout, Module: s.whole, Variables: variables.Known, Code: s.code, MayLack: r.MayLack}
	r.Code, r.Values = code, given.Watch(without(slices.Collect(maps.Keys(variables.Known)), s.whole.ProviderVariables(children)), true)
	return nil
}

// mayYetBeSet reports whether a part of a unit that waits for outputs may give a variable its value. Only a var file whose
// code names the variable is taken to override another source.
func mayYetBeSet(cfg *config.Config, code config.Code, variable *module.Variable, isSet bool) bool {
	isLeftOut := func(extra config.ExtraArguments) bool {
		return len(extra.Arguments)+len(extra.RequiredVarFiles)+len(extra.OptionalVarFiles)+len(extra.EnvVars) == 0
	}
	switch {
	case slices.Contains(cfg.Unknown, "inputs"):
		return true
	case isSet:
	case slices.Contains(cfg.Unknown, "terraform") && slices.ContainsFunc(cfg.Terraform.ExtraArguments, isLeftOut),
		!variable.Required() && strings.Contains(variable.Default.GoString(), config.UnknownWord):
		return true
	}
	return slices.ContainsFunc(cfg.Generate, func(block config.Generate) bool {
		return block.Contents == "" && !block.Disable && strings.Contains(filepath.Base(block.Path), ".tfvars") &&
			(!isSet || regexp.MustCompile(`\b`+regexp.QuoteMeta(variable.Name)+`\b`).MatchString(code.Generate[block.Name].Contents))
	})
}

// inheritedStorable stands in for the storable variables of a module that cannot be read: what a dependency's plan shows
// is no secret in the same set.
func (o PlanOptions) inheritedStorable() (names []string) {
	for _, planned := range o.Upstream {
		names = append(names, planned.Storable...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// variablesOf lists the variables that reach deferred work.
func variablesOf(written *module.Module, deferred []render.Deferred, groups map[string]string) []string {
	var addresses []string
	for _, d := range deferred {
		addresses = append(addresses, cmp.Or(groups[plan.RootBlock(d.Address)], plan.RootBlock(d.Address)))
	}
	for _, block := range written.TemplateBlocks() {
		if block.Type == "patch" { // no reference leads to it from what it changes
			addresses = append(addresses, module.BlockAddress(block))
		}
	}
	names, declared := written.VariablesOf(addresses...)
	if !declared || slices.ContainsFunc(addresses, func(address string) bool { return address == "" || strings.HasPrefix(address, "preprocess.") }) {
		return slices.Collect(maps.Keys(written.Variables))
	}
	return names
}

func without(names, others []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(others, name) })
}

// checkout says where a unit lies. Outside a git repository, the root is the highest folder of a file that it includes.
func (r *Runner) checkout(ctx context.Context, u *config.Unit, workDir string) approval.Checkout {
	home := r.home(u)
	root := home
	includes, _ := u.Includes(ctx) // the unit's run reports that
	for _, path := range includes {
		if files.Within(filepath.Dir(path), root) {
			root = filepath.Dir(path)
		}
	}
	for dir, last := home, ""; dir != last; dir, last = filepath.Dir(dir), dir {
		if files.Exists(filepath.Join(dir, ".git")) {
			root = dir
			break
		}
	}
	return approval.Checkout{Root: root, Unit: files.Relative(root, home), WorkDir: workDir}
}

func (p *Prepared) checkout(ctx context.Context) approval.Checkout {
	return p.runner.checkout(ctx, p.job.Unit, p.call.Dir)
}

// describe digests the unit's code, and returns what it gives its module. download says which modules to fetch if init
// has not installed them, by their names in the code.
func (p *Prepared) describe(ctx context.Context, checkout approval.Checkout, download func(name string) bool) (approval.Code, approval.Given, error) {
	tree, err := p.module()
	if err != nil {
		return nil, approval.Given{}, err
	}
	u := &unprepared{runner: p.runner, job: p.job, config: p.config, call: p.call}
	if u.spec, err = p.runner.sourceSpec(p.job, p.config, p.env.With(extraEnv(p.config.Terraform, p.job.Args.Command()))); err != nil {
		return nil, approval.Given{}, err
	}
	s, err := u.readSource(ctx)
	if err != nil {
		return nil, approval.Given{}, err
	}
	variables, diags := module.ResolveVariables(tree.Written, p.variableSources())
	code, _, err := u.digest(ctx, s, tree, download)
	given := approval.Given{Checkout: checkout, Module: tree.Written, Variables: variables.Known, Code: s.code}
	return code, given, errors.Join(err, syntax.Err(diags))
}

// digest returns the unit's code, and the modules that it found below the root. Local modules are read where they come
// from, and downloaded ones in installed, if that is not nil. download is as for describe.
func (u *unprepared) digest(ctx context.Context, s *unitSource, installed *module.Tree, download func(name string) bool) (approval.Code, []*module.Child, error) {
	code, calls := approval.Code{}, slices.Concat(s.whole.Calls(), s.whole.TemplateCalls())
	code.Add(approval.RootModule, s.written, s.dirs...)
	code.SetRevision(approval.RootModule, s.revision)
	code.AddGenerate(s.code.Generate)
	var found, remote []*module.Child
	for _, dir := range s.dirs {
		for _, child := range (module.Root{Dir: dir, OpenTofu: u.call.Engine.OpenTofu}).Below(calls...) {
			if child.Local && child.Module != nil {
				code.Add(approval.ModuleName(child), child.Module, child.Module.Dir)
				found = append(found, child)
			} else if !module.IsLocal(child.Source) && !child.Computed && (child.Parent == nil || child.Parent.Local) {
				remote = append(remote, child)
			}
		}
	}
	if installed != nil {
		addInstalled(ctx, code, installed.Root, installed.Children)
	}
	for _, child := range remote {
		if name := approval.ModuleName(child); code[name] == nil && download(name) {
			root, err := u.runner.downloadModule(ctx, u.call, child.Call)
			if err != nil {
				return nil, nil, fmt.Errorf("fetching %s: %w", module.CallAddress(child.Key), err)
			}
			addInstalled(ctx, code, root, root.Below(child.Call))
			_ = os.RemoveAll(root.Dir)
		}
	}
	return code, found, nil
}

// addInstalled adds to code the modules that the engine has installed for root, with the commits of those from git.
func addInstalled(ctx context.Context, code approval.Code, root module.Root, children []*module.Child) {
	for _, child := range children {
		name := approval.ModuleName(child)
		if child.Module == nil || code[name] != nil {
			continue
		}
		code.Add(name, child.Module, child.Module.Dir)
		if dir := root.DownloadDir(child); dir != "" && files.Exists(filepath.Join(dir, ".git")) {
			commit, _ := git.New(root.Env).Run(ctx, dir, "rev-parse", "HEAD") // without it the files are still compared
			code.SetRevision(name, commit)
		}
	}
}

// downloadModule has the engine, which knows the user's credentials and registries, fetch the module of a call. It
// returns a root module in the vault that makes only that call.
func (r *Runner) downloadModule(ctx context.Context, like engine.Invocation, call module.Call) (module.Root, error) {
	type arguments struct {
		Source  string `json:"source"`
		Version string `json:"version,omitempty"`
	}
	caller, err := json.Marshal(map[string]map[string]arguments{"module": {call.Name: {call.Source, call.Version}}})
	if err != nil {
		return module.Root{}, err
	}
	if like.Dir, err = r.services.Vault.DirWith("main.tf.json", caller); err != nil {
		return module.Root{}, err
	}
	like.Env = like.Env.With(map[string]string{"TF_DATA_DIR": ".terraform"})
	root := module.Root{Dir: like.Dir, Env: like.Env, OpenTofu: like.Engine.OpenTofu}
	_, failure := like.Own("get", "-no-color").Output(ctx)
	// Terraform objects to a call without arguments after it has fetched the module.
	if below := root.Below(call); len(below) > 0 && below[0].Module != nil && len(below[0].Module.Files) > 0 {
		return root, nil
	}
	return root, errors.New(source.Redact(cmp.Or(failure, errors.New("the engine installed nothing")).Error()))
}
