package config

import (
	"context"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// A question holds the options of a pass. Discovery uses the zero value, which fetches no outputs and reuses what
// earlier passes have read from files.
type question struct {
	outputs  Outputs // nil: outputs are unknown
	policy   MockPolicy
	features featureMode

	wholeFile  bool // the unit's file must be parsed in full: see [Loader.parseOutline]
	fresh      bool // files are read again, since a dependency may have written them
	validating bool // all outputs are unknown, and an unknown value outside inputs reads as unset
	partial    bool // an unknown value outside inputs reads as unset
	// hideVolatile marks the results of functions that differ between runs as secrets. See [Unit.Code].
	hideVolatile bool

	// inputs holds the inputs of dependencies, for Terragrunt 0.67. The passes that evaluate them share the map.
	inputs map[*Unit]result
}

// A pass answers one question about one unit or stack. It holds whatever another pass must
// not reuse: dependency outputs, the values that derive from them, and errors.
type pass struct {
	question
	ctx    context.Context
	loader *Loader
	unit   *Unit // whose lock the pass holds; nil for a stack
	root   *tree

	// The command that the unit is evaluated for, which is "output" while a dependent reads the unit's outputs.
	command   string
	args      []string
	rendering bool

	// What is being evaluated at the moment.
	reach       reach
	reads       []string // the files that it has read
	active      []site
	reading     []string // the files that read_terragrunt_config is in
	findingRole bool     // the unit's IAM role is not known yet

	// What has been evaluated or fetched.
	results      map[site]result
	readings     map[string]*reading
	dependencies map[dependencyKey]result
	expansions   map[instancesKey]madeInstances
	entryValues  map[instancesKey]result // see [pass.entryPaths]
	fetched      map[*Unit]fetchResult
	env          proc.Env
	standsFor    Release // empty until it is needed

	// What has happened on the way.
	fatal          error    // an error that try() and can() must not hide
	mocked         []string // see Config.Mocked
	awaiting       bool     // some outputs were unknown
	encodedFeature bool     // a feature's list or map was turned into text
}

// newPass starts a pass over root, which belongs to unit unless it is a stack's.
func (l *Loader) newPass(ctx context.Context, unit *Unit, root *tree, q question) *pass {
	p := &pass{
		question: q, ctx: ctx, loader: l, unit: unit, root: root,
		command: l.invocation.Command, args: l.invocation.Args, results: map[site]result{},
	}
	if servesFetch(ctx) {
		p.command, p.args = "output", []string{"output", "-json"}
	}
	p.rendering = isRender(p.command)
	if p.features == featuresOfCommand {
		p.features = featureModeOf(p.command)
	}
	return p
}

func onlyLists(command string) bool {
	return command == "find" || command == "list" || command == "dag"
}

func isRender(command string) bool { return command == "render" || command == "render-json" }

// unlocked releases the unit's lock while work runs, since work may wait for other units.
func (p *pass) unlocked(work func()) {
	if p.unit != nil {
		p.unit.mu.Unlock()
		defer p.unit.mu.Lock()
	}
	work()
}

// abort returns err, and makes the whole pass fail even if try() or can() catches it.
func (p *pass) abort(err error) error {
	if p.fatal == nil {
		p.fatal = err
	}
	return err
}

// await returns the unknown outputs of the unit in dir.
func (p *pass) await(dir string) cty.Value {
	p.reach |= onPass
	p.awaiting = true
	return cty.DynamicVal.Mark(value.Awaited{Unit: dir})
}

// blankIdle turns unknown values that wait for no output into "", as Terragrunt does. The functions of Terraform 0.15.3
// return such a value for some null arguments, as in tostring(null).
func (p *pass) blankIdle(v cty.Value) cty.Value {
	if p.awaiting && p.reach&onPass != 0 {
		return v
	}
	return value.Blank(v)
}

// exists reports whether there is a file or directory at path. Many units ask about the
// same places during discovery, so passes that need not be fresh share the answers.
func (p *pass) exists(path string) bool {
	if p.fresh {
		return files.Exists(path)
	}
	found, _ := p.loader.existing.Do(path, func() (bool, error) { return files.Exists(path), nil })
	return found
}

// environment returns the variables that functions see and programs get.
func (p *pass) environment() (proc.Env, error) {
	provide := p.loader.services.Environment
	if provide == nil {
		return p.loader.invocation.Env, nil
	}
	p.reach |= onCaller
	if p.env == nil {
		env, err := provide(p.ctx, p.root.dir)
		if err != nil {
			return nil, p.abort(err)
		}
		p.env = env
	}
	return p.env, nil
}

// unlessCancelled returns err. After an interrupt it also aborts the pass, so that try() does not go on with a fallback.
func (p *pass) unlessCancelled(err error) error {
	if err != nil && p.ctx.Err() != nil {
		return p.abort(err)
	}
	return err
}
