package state

import (
	"maps"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/files"
	"furrow/internal/tf/engine"
	"furrow/internal/tf/module"
)

// Evidence is all that decides where an engine call finds its state.
type Evidence struct {
	// Call is the command that will use the state.
	Call engine.Invocation
	// Initialized says that init has run for the module as it is now. What init saved is then the truth, and the
	// fields below are not read.
	Initialized bool

	// Declared is the module's backend block.
	Declared Backend
	// Doubt, if set, says why that block cannot be told.
	Doubt string
	// Init is the init that would come before Call, with its -backend-config flags.
	Init engine.Args
}

// Locate says where the state is. It is the only place that works this out, and it starts no program.
func Locate(e Evidence) Location {
	root := module.Root{Dir: e.Call.Dir, Env: e.Call.Env}
	saved, err := ReadRecord(root.DataPath("."))
	l := e.at(root, saved)
	switch {
	case e.Call.Args.Has("-chdir"):
		l.Why = "-chdir runs the engine in another directory"
	case err != nil:
		l.Why = err.Error()
	case !e.Initialized:
		l = e.afterInit(root, l)
	}
	if paths := e.Call.Args.Values("-state"); len(paths) > 0 && l.Kind() == Local { // no other backend heeds that flag
		l.Config, l.Workspace = map[string]cty.Value{"path": cty.StringVal(paths[len(paths)-1])}, DefaultWorkspace
	}
	return l
}

// LastUsed says where a call would find its state by the backend that the last init saved.
func LastUsed(call engine.Invocation) Location {
	return Locate(Evidence{Call: call, Initialized: true})
}

func (e Evidence) at(root module.Root, b Backend) Location {
	return Location{Backend: b.Type, Config: b.Config, Workspace: root.Workspace(), Dir: root.Dir, Env: root.Env}
}

// afterInit is the place that the call will use after auto-init. last is the place of the last init.
func (e Evidence) afterInit(root module.Root, last Location) Location {
	next := e.at(root, Backend{Type: e.Declared.Type, Config: map[string]cty.Value{}})
	maps.Copy(next.Config, e.Declared.Config)
	if next.Why = e.Doubt; next.Why != "" {
		return next
	}
	if next.Backend != "" { // without a block the engine ignores these flags
		for _, item := range e.Init.Values("-backend-config") {
			given, ok := backendConfig(root, item)
			if !ok {
				next.Why = "a -backend-config file of its init cannot be read"
				return next
			}
			maps.Copy(next.Config, given)
		}
	}
	switch differs := last.Address() != next.Address(); {
	case differs && last.Backend != "" && !e.Init.Has("-reconfigure"):
		// The user gave those to init, or has changed the settings since. Only the engine can tell which.
		next.Why, next.Former = "its working directory was initialized with other backend settings than it declares", last.Address()
	case differs && last.Backend == "" && hasContent(root.Path(localFile)):
		next.Why, next.Former = "its working directory has a local state that no init has moved to the backend", last.Address()
	}
	return next
}

func hasContent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}

// backendConfig reads the value of a -backend-config flag, which is NAME=VALUE or else a file.
func backendConfig(root module.Root, item string) (map[string]cty.Value, bool) {
	name, given, assigns := strings.Cut(item, "=")
	if !assigns {
		if !files.Exists(root.Path(item)) {
			return nil, item == ""
		}
		source, diags := module.Read(root.Path(item))
		file, more := module.Parse(item, source)
		if diags.HasErrors() || more.HasErrors() {
			return nil, false
		}
		return literals(file.Body)
	}
	setting := cty.StringVal(given)
	if strings.HasPrefix(given, "{") || strings.HasPrefix(given, "[") {
		if expr, diags := hclsyntax.ParseExpression([]byte(given), "", hcl.InitialPos); !diags.HasErrors() {
			if parsed, diags := expr.Value(nil); !diags.HasErrors() {
				setting = parsed
			}
		}
	}
	return map[string]cty.Value{strings.TrimSpace(name): setting}, true
}

// Declare sets Declared, or else Doubt, from a module's backend block, which may be nil.
func (e *Evidence) Declare(block *module.Backend) {
	if block == nil {
		return
	}
	config, ok := literals(block.Block.Body)
	if e.Declared = (Backend{Type: block.Type, Config: config}); !ok {
		e.Doubt = "its backend block has settings that the engine computes"
	}
}

// literals returns the arguments and nested blocks of a body, if they are nothing but constants.
func literals(body hcl.Body) (map[string]cty.Value, bool) {
	values, ok := map[string]cty.Value{}, true
	attrs, diags := body.JustAttributes()
	if native, isNative := body.(*hclsyntax.Body); isNative {
		diags = nil // they are about the blocks
		for _, block := range native.Blocks {
			nested, constant := literals(block.Body)
			values[block.Type], ok = cty.ObjectVal(nested), ok && constant
		}
	}
	for name, attr := range attrs {
		v, more := attr.Expr.Value(&hcl.EvalContext{})
		if diags = diags.Extend(more); !more.HasErrors() {
			values[name] = v
		}
	}
	return values, ok && !diags.HasErrors()
}
