package unit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/config"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state/backend"
	"furrow/internal/unit/workdir"
)

// errAskEngine says that a state's place does not follow from what has been looked at so far.
var errAskEngine = fmt.Errorf("%w this unit's backend settings", backend.ErrUseEngine)

func newRef(name string, settings map[string]cty.Value, dir string, env proc.Env) backend.Ref {
	workspace := module.Root{Dir: dir, Env: env}.Workspace()
	return backend.Ref{Backend: name, Config: settings, Workspace: workspace, Dir: dir, Env: env}
}

// stateRef names the state of a prepared session, from its module's backend block and its remote_state.
func (s *Prepared) stateRef() (backend.Ref, error) {
	module := s.loadModule()
	if module == nil || redirectsState(s.Config.Terraform, s.Env) {
		return backend.Ref{}, errAskEngine
	}
	declared := module.Backend()
	if declared == nil {
		_, err := workdir.SavedBackend(s.root())
		if !errors.Is(err, fs.ErrNotExist) || s.Config.RemoteState != nil || s.templateHasSettings() {
			return backend.Ref{}, errAskEngine
		}
		return newRef("local", nil, s.Dir, s.Env), nil
	}
	settings, literal := literalSettings(declared)
	if !literal {
		return backend.Ref{}, errAskEngine
	}
	if state := s.Config.RemoteState; state != nil && state.Generate == nil {
		maps.Copy(settings, state.Config)
	} else if len(settings) == 0 { // the user gave them to init
		return backend.Ref{}, errAskEngine
	}
	return newRef(declared.Type, settings, s.Dir, s.Env), nil
}

// literalSettings returns the arguments of a backend block, if it has nothing but literals.
func literalSettings(declared *module.Backend) (map[string]cty.Value, bool) {
	attrs, diags := declared.Block.Body.JustAttributes()
	settings := map[string]cty.Value{}
	for name, attr := range attrs {
		value, more := attr.Expr.Value(&hcl.EvalContext{})
		settings[name], diags = value, diags.Extend(more)
	}
	return settings, !diags.HasErrors()
}

// templateHasSettings reports whether a template may have a terraform block, which could declare a backend.
func (s *Prepared) templateHasSettings() bool {
	if templates, err := module.TemplateNames(s.Dir); err != nil || len(templates) == 0 {
		return err != nil
	}
	mod, diags := module.Load(s.Dir, s.Engine.OpenTofu)
	return diags.HasErrors() || slices.ContainsFunc(mod.Templates, func(file *module.File) bool {
		return len(module.Blocks(file.Body, "terraform")) > 0
	})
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

// recordedRef names the state for which the directory was last initialized.
func recordedRef(dir string, env proc.Env) (backend.Ref, error) {
	saved, err := workdir.SavedBackend(module.Root{Dir: dir, Env: env})
	var values map[string]ctyjson.SimpleJSONValue
	if err == nil && saved.Config != nil {
		err = json.Unmarshal(saved.Config, &values)
	}
	if err != nil {
		return backend.Ref{}, err
	}
	settings := map[string]cty.Value{}
	for name, value := range values {
		if value.Value != cty.NilVal && !value.IsNull() {
			settings[name] = value.Value
		}
	}
	return newRef(saved.Type, settings, dir, env), nil
}

// hasDataDir reports whether init has ever left something for dir.
func hasDataDir(dir string, env proc.Env) bool {
	return files.Exists(workdir.DataPath(module.Root{Dir: dir, Env: env}, "."))
}

// initializedOtherwise reports whether ref's directory was initialized with further or other settings, which the user
// gave to init or has changed since. Only auto-init can tell which, and so which state the unit uses.
func initializedOtherwise(ref backend.Ref) bool {
	recorded, err := recordedRef(ref.Dir, ref.Env)
	if err != nil || recorded.Backend == "" {
		return awaitsMove(ref) && hasDataDir(ref.Dir, ref.Env)
	}
	settings := ref.EngineSettings()
	for name, used := range recorded.Config {
		declared, known := settings[name]
		if !known || used.Type() == cty.String && declared.Type() == cty.String && !declared.RawEquals(used) {
			return true
		}
	}
	return recorded.Backend != ref.Backend
}

// awaitsMove reports whether ref's directory has a local state that no init has moved to the backend. That one is
// still the unit's.
func awaitsMove(ref backend.Ref) bool {
	local, err := os.Stat(filepath.Join(ref.Dir, "terraform.tfstate"))
	if err != nil || local.Size() == 0 || ref.Backend == "local" && len(ref.Config) == 0 {
		return false
	}
	recorded, _ := recordedRef(ref.Dir, ref.Env) // without a record, there was no move
	return recorded.Backend == ""
}

// overridesBackend reports whether an override file in one of the folders may replace the backend of remote_state.
func overridesBackend(state *config.RemoteState, dirs ...string) bool {
	for _, dir := range dirs {
		files, _ := os.ReadDir(dir) // a run reports that
		for _, file := range files {
			if !module.IsOverride(file.Name()) || state.Generate != nil && file.Name() == filepath.Base(state.Generate.Path) {
				continue
			}
			if code, _ := os.ReadFile(filepath.Join(dir, file.Name())); bytes.Contains(code, []byte("backend")) {
				return true
			}
		}
	}
	return false
}

// isComplete reports whether remote_state locates the state without a look at the working directory.
func isComplete(state *config.RemoteState) bool {
	if state.Generate != nil && state.Generate.IfExists == "skip" {
		return false
	}
	path, ok := state.Config["path"]
	return state.Backend != "local" || ok && path.Type() == cty.String && !path.IsNull() && filepath.IsAbs(path.AsString())
}
