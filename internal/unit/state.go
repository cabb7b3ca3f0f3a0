package unit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/config"
	"furrow/internal/backend"
	"furrow/internal/creds"
	"furrow/internal/engine"
	"furrow/internal/proc"
	"furrow/internal/source"
	"furrow/internal/tfmodule"
)

// errIndirect says that a state's place does not follow from what has been looked at so far.
var errIndirect = fmt.Errorf("%w this unit's backend settings", backend.ErrUseEngine)

func newRef(name string, settings map[string]cty.Value, dir string, env proc.Env) backend.Ref {
	workspace := tfmodule.Root{Dir: dir, Env: env}.Workspace()
	return backend.Ref{Backend: name, Config: settings, Workspace: workspace, Dir: dir, Env: env}
}

// redirectsState reports whether arguments that the unit or the environment adds may point the engine at another state.
func redirectsState(tf config.Terraform, env proc.Env) bool {
	added := []string{env["TF_CLI_ARGS"], env["TF_CLI_ARGS_init"], env["TF_CLI_ARGS_output"]}
	for _, extra := range slices.Concat(extraFor(tf, "init"), extraFor(tf, "output")) {
		added = append(added, extra.Arguments...)
		added = append(added, extra.EnvVars["TF_CLI_ARGS"], extra.EnvVars["TF_CLI_ARGS_init"])
	}
	return slices.ContainsFunc(added, func(item string) bool {
		return strings.Contains(item, "-backend-config") || strings.Contains(item, "-state")
	})
}

// declaredState reads the state that a unit's remote_state names, with no download and none of its dependencies.
// The error is backend.ErrUseEngine when that is not enough.
func (r *Runner) declaredState(ctx context.Context, unit *config.Unit, many bool) ([]byte, error) {
	state, stateErr := unit.RemoteState(ctx)
	if r.settings.NoStateReads || stateErr == nil && (state == nil || state.DisableDependencyOptimization || !isComplete(state)) {
		return nil, errIndirect
	}
	settings, settingsErr := unit.Settings(ctx)
	tf, tfErr := unit.Terraform(ctx)
	if errors.Join(stateErr, settingsErr, tfErr) != nil {
		return nil, errIndirect // evaluating the whole unit gives the answer, or the error
	}
	env, err := r.credentials(ctx, unit, settings)
	if err != nil {
		return nil, err
	}
	if env = env.With(extraEnv(tf, "output")); redirectsState(tf, env) {
		return nil, errIndirect
	}
	spec, err := r.sourceSpec(unit, settings, tf, many, env)
	if err != nil {
		return nil, err
	}
	layout, err := source.Locate(spec)
	if err != nil {
		return nil, err
	}
	ref := newRef(state.Backend, state.Config, layout.WorkDir, env)
	if initializedOtherwise(ref) {
		return nil, errIndirect
	}
	data, err := r.services.Backends.ReadState(ctx, ref)
	if errors.Is(err, backend.ErrNoBucket) && r.settings.Init.Bootstrap {
		if err := r.bootstrap(ctx, state, layout.WorkDir, env, r.services.Console.Confirm); err != nil {
			return nil, err
		}
		data, err = r.services.Backends.ReadState(ctx, ref)
	}
	// The module's own backend block, or a wrapper around the engine, may hold further settings.
	if errors.Is(err, backend.ErrNoState) && state.Generate == nil ||
		err != nil && engine.IsWrapper(cmp.Or(r.settings.Engine, settings.TerraformBinary)) {
		return nil, errIndirect
	}
	return data, err
}

// credentials is the environment in which the unit reaches its backend.
func (r *Runner) credentials(ctx context.Context, unit *config.Unit, settings config.Settings) (proc.Env, error) {
	env, err := r.services.Broker.Provided(ctx, unit.Dir, r.services.Env)
	if err != nil {
		return nil, err
	}
	return r.services.Broker.Assume(ctx, env, creds.Role(settings.Role))
}

// initializedOtherwise reports whether ref's directory was initialized with further or other settings, which the user
// gave to init or has changed since. Only auto-init can tell which, and so which state the unit uses.
func initializedOtherwise(ref backend.Ref) bool {
	recorded, err := recordedRef(ref.Dir, ref.Env)
	if err != nil || recorded.Backend == "" { // a local state that has yet to move to the backend is still the unit's
		local, err := os.Stat(filepath.Join(ref.Dir, "terraform.tfstate"))
		return err == nil && local.Size() > 0 && exists(dataDir(ref.Dir, ref.Env)) && (ref.Backend != "local" || len(ref.Config) > 0)
	}
	for name, used := range recorded.Config {
		declared, known := ref.Config[name]
		if !known || used.Type() == cty.String && declared.Type() == cty.String && !declared.RawEquals(used) {
			return true
		}
	}
	return recorded.Backend != ref.Backend
}

// isComplete reports whether remote_state locates the state without a look at the working directory.
func isComplete(state *config.RemoteState) bool {
	if state.Generate != nil && state.Generate.IfExists == "skip" {
		return false
	}
	path, ok := state.Config["path"]
	return state.Backend != "local" || ok && path.Type() == cty.String && !path.IsNull() && filepath.IsAbs(path.AsString())
}

// stateRef names the state of a prepared session, from its module's backend block and its remote_state.
func (s *Session) stateRef() (backend.Ref, error) {
	module := s.loadModule()
	if module == nil || redirectsState(s.Config.Terraform, s.Env) {
		return backend.Ref{}, errIndirect
	}
	declared := module.Backend()
	if declared == nil {
		templates, err := tfmodule.TemplateNames(s.Dir)
		if err != nil || s.Config.RemoteState != nil || exists(filepath.Join(dataDir(s.Dir, s.Env), "terraform.tfstate")) ||
			len(templates) > 0 && s.templateHasSettings() {
			return backend.Ref{}, errIndirect
		}
		return newRef("local", nil, s.Dir, s.Env), nil
	}
	attrs, diags := declared.Block.Body.JustAttributes()
	if diags.HasErrors() {
		return backend.Ref{}, errIndirect
	}
	settings := map[string]cty.Value{}
	for name, attr := range attrs {
		if settings[name], diags = attr.Expr.Value(&hcl.EvalContext{}); diags.HasErrors() {
			return backend.Ref{}, errIndirect
		}
	}
	if state := s.Config.RemoteState; state != nil && state.Generate == nil {
		maps.Copy(settings, state.Config)
	} else if len(settings) == 0 { // the user gave them to init
		return backend.Ref{}, errIndirect
	}
	return newRef(declared.Type, settings, s.Dir, s.Env), nil
}

// templateHasSettings reports whether a template has a terraform block, which could declare a backend.
func (s *Session) templateHasSettings() bool {
	module, diags := tfmodule.Load(s.Dir, s.Engine.OpenTofu)
	if diags.HasErrors() {
		return true
	}
	schema := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "terraform"}}}
	return slices.ContainsFunc(module.Templates, func(file *tfmodule.File) bool {
		content, _, _ := file.Body.PartialContent(schema)
		return len(content.Blocks) > 0
	})
}

// ReadState reads the session's state without the engine. The errors are those of backend.Client.ReadState.
func (s *Session) ReadState(ctx context.Context) ([]byte, error) {
	if s.runner.settings.NoStateReads {
		return nil, errIndirect
	}
	ref, err := s.stateRef()
	if err != nil {
		return nil, err
	}
	if initializedOtherwise(ref) {
		return nil, errIndirect
	}
	state, err := s.runner.services.Backends.ReadState(ctx, ref)
	if err != nil && engine.IsWrapper(s.Engine.Path) {
		return nil, errIndirect
	}
	return state, err
}
