package config

import (
	"cmp"
	"context"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"furrow/internal/hclfile"
	"furrow/internal/marks"
	"furrow/internal/proc"
	"furrow/internal/values"
)

// A pass answers one question about one unit or stack. It holds whatever another pass must
// not reuse: dependency outputs, the values that derive from them, and errors.
type pass struct {
	ctx    context.Context
	loader *Loader
	unit   *Unit // whose lock the pass holds; nil for a stack
	root   *tree

	command string
	args    []string
	outputs Outputs // nil: outputs are unknown
	policy  MockPolicy

	thorough    bool // an outline of the unit will not do
	early       bool // no run follows, so what was learnt from files may be reused
	rendering   bool
	validating  bool
	findingRole bool // the unit's IAM role is not known yet
	features    featureMode

	reach   reach // of the computation in progress
	active  []site
	reading []string // the files that read_terragrunt_config is in
	// fatal is an error that try() and can() must not swallow.
	fatal error

	results      map[site]result
	readings     map[string]*reading
	dependencies map[dependencyKey]result
	fetched      map[*Unit]result
	inputs       map[*Unit]result // of dependencies
	env          proc.Env

	mocked         []string
	awaiting       bool // some outputs were unknown
	encodedFeature bool // a feature's list or map was turned into text
}

func (l *Loader) newPass(ctx context.Context, root *tree) *pass {
	p := &pass{ctx: ctx, loader: l, root: root, command: l.invocation.Command, args: l.invocation.Args, results: map[site]result{}}
	if ctx.Value(fetchKey{}) != nil {
		p.command, p.args = "output", []string{"output", "-json"}
	}
	p.rendering = isRender(p.command)
	switch p.command {
	case "render", "render-json":
		p.features = featuresOfFile
	case "", "find", "list", "dag", "hcl", "stack":
		p.features = featuresAsDeclared
	}
	return p
}

func onlyLists(command string) bool {
	return command == "find" || command == "list" || command == "dag"
}

func isRender(command string) bool { return command == "render" || command == "render-json" }

// unlocked runs work that may wait for other units.
func (p *pass) unlocked(work func()) {
	if p.unit != nil {
		p.unit.mu.Unlock()
		defer p.unit.mu.Lock()
	}
	work()
}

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
	return cty.DynamicVal.Mark(marks.Awaited{Unit: dir})
}

// blankIdle deals with unknown values that wait for nothing. Terraform 0.15.3's functions
// return one for some null arguments, as in tostring(null), and Terragrunt makes it "".
func (p *pass) blankIdle(v cty.Value) cty.Value {
	if p.awaiting && p.reach&onPass != 0 {
		return v
	}
	return values.Blank(v)
}

// exists reports whether there is a file or directory at path. Many units ask about the
// same places during discovery, so early passes share the answers.
func (p *pass) exists(path string) bool {
	if !p.early {
		return onDisk(path)
	}
	found, _ := p.loader.existing.Do(path, func() (bool, error) { return onDisk(path), nil })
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

// also adds an error to an earlier one. Mistakes in files add up, and any other error comes first.
func also(earlier, next error) error {
	if earlier == nil || next == nil {
		return cmp.Or(earlier, next)
	}
	first, ok := earlier.(*hclfile.Error) //nolint:errorlint // a wrapped one would lose its context
	if !ok {
		return earlier
	}
	second, ok := next.(*hclfile.Error) //nolint:errorlint // likewise
	if !ok {
		return next
	}
	diags := slices.Clip(first.Diags)
	for _, diag := range second.Diags {
		if len(diags) < maxMistakes && !slices.Contains(diags, diag) {
			diags = append(diags, diag)
		}
	}
	return hclfile.Err(diags)
}

const maxMistakes = 100
