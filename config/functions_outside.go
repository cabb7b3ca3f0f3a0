package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/hclfile"
	"furrow/internal/marks"
	"furrow/internal/proc"
)

var errUnavailable = errors.New("it is not available in this program")

func (c *call) runCommand(args []string) (string, error) {
	var quiet, global, uncached bool
	options := map[string]*bool{"--terragrunt-quiet": &quiet, "--terragrunt-global-cache": &global, "--terragrunt-no-cache": &uncached}
	for ; len(args) > 0 && options[args[0]] != nil; args = args[1:] {
		*options[args[0]] = true
	}
	if len(args) == 0 {
		return "", errors.New("name the program to run")
	}
	if global && uncached {
		return "", errors.New("--terragrunt-global-cache and --terragrunt-no-cache exclude each other")
	}
	p, dir := c.pass, c.scope.tree.dir
	env, err := p.environment()
	if err != nil {
		return "", err
	}
	command := proc.Command{Path: args[0], Args: args[1:], Dir: dir, Env: env, Stderr: p.loader.services.Stderr}
	if stdin := p.loader.services.Stdin; stdin != nil {
		command.Stdin = stdin
	}
	if !quiet {
		command.Stdout = p.loader.services.Stdout
	}
	run := func() (string, error) {
		out, err := proc.Output(p.ctx, command)
		return strings.TrimSuffix(string(out), "\n"), err
	}
	if global {
		dir = ""
	}
	var out string
	if key := fmt.Sprintf("%q %q", dir, args); uncached {
		p.reach |= onCaller | onFiles
		out, err = run()
	} else if out, err = p.loader.commands.Do(key, run); err != nil {
		// A failure may pass once a dependency has run, even if try() hides it now.
		p.reach |= onFiles
		p.loader.commands.Forget(key)
	}
	return out, p.unlessCancelled(err)
}

// unlessCancelled keeps try() from taking an interrupted call for one that failed.
func (p *pass) unlessCancelled(err error) error {
	if err != nil && p.ctx.Err() != nil {
		return p.abort(err)
	}
	return err
}

func (c *call) markRead(args []string) (string, error) {
	c.scope.tree.markRead(resolve(c.scope.tree.dir, args[0]))
	return args[0], nil
}

// markGlobRead searches only within the repository, or within a boundary given first.
func (c *call) markGlobRead(args []string) ([]string, error) {
	t := c.scope.tree
	boundary, given := strings.CutPrefix(args[0], "--terragrunt-boundary=")
	switch {
	case given != (len(args) == 2):
		return nil, errors.New("it takes one pattern, after an optional --terragrunt-boundary=DIR")
	case given:
		boundary = resolve(t.dir, boundary)
	default:
		boundary, _ = c.repoRoot(nil) // outside a repository there is none
	}
	pattern := args[len(args)-1]
	base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern))
	base = resolve(t.dir, base)
	if boundary != "" && !isWithin(boundary, base) {
		return nil, fmt.Errorf("%s lies outside %s: pass --terragrunt-boundary=DIR first to allow that", pattern, boundary)
	}
	matches, err := doublestar.Glob(os.DirFS(base), rest, doublestar.WithFilesOnly(), doublestar.WithNoFollow())
	for i, match := range matches {
		path := filepath.Join(base, match)
		t.markRead(path)
		matches[i] = filepath.ToSlash(path)
	}
	slices.Sort(matches)
	return matches, err
}

func isWithin(dir, path string) bool {
	if real, err := filepath.EvalSymlinks(dir); err == nil {
		dir = real
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// readVariables returns a variables file as JSON text.
func (c *call) readVariables(args []string) (string, error) {
	path := resolve(c.startDir(), args[0])
	if !onDisk(path) {
		path = resolve(c.scope.tree.dir, args[0])
	}
	c.scope.tree.markRead(path)
	source, diags := hclfile.Read(path)
	if diags.HasErrors() || strings.HasSuffix(path, "json") {
		return string(source), hclfile.Err(diags)
	}
	parsed, diags := hclfile.Parse(path, source)
	if diags.HasErrors() {
		return "", hclfile.Err(diags)
	}
	attrs, diags := parsed.Body.JustAttributes()
	variables := make(map[string]cty.Value, len(attrs))
	for name, attr := range attrs {
		v, more := attr.Expr.Value(nil)
		variables[name], diags = v, append(diags, more...)
	}
	if diags.HasErrors() {
		return "", hclfile.Err(diags)
	}
	encoded, err := ctyjson.SimpleJSONValue{Value: cty.ObjectVal(variables)}.MarshalJSON()
	return string(encoded), err
}

func (c *call) decrypt(args []string) (cty.Value, error) {
	p, path := c.pass, resolve(c.scope.tree.dir, args[0])
	c.scope.tree.markRead(path)
	if p.loader.services.Decrypt == nil {
		return cty.NilVal, errUnavailable
	}
	env, err := p.environment()
	if err != nil {
		return cty.NilVal, err
	}
	plain, err := p.loader.plainTexts.Do(path, func() (string, error) {
		plain, err := p.loader.services.Decrypt(p.ctx, path, env)
		return string(plain), err
	})
	if err != nil {
		p.reach |= onFiles | onCaller
		p.loader.plainTexts.Forget(path) // another unit's credentials may do
		return cty.NilVal, p.unlessCancelled(err)
	}
	c.gaveSecret = true
	return cty.StringVal(plain).Mark(marks.Sensitive), nil
}

type identityKey struct {
	dir   string // of the unit, if units have environments of their own
	role  Role
	field string
}

func identity(field string) binding {
	return text(onPass, 0, 0, func(c *call, _ []string) (string, error) {
		p := c.pass
		if p.loader.services.Identity == nil {
			return "", errUnavailable
		}
		env, err := p.environment()
		if err != nil {
			return "", err
		}
		key := identityKey{field: field}
		if key.role, err = p.role(c.scope); err != nil {
			return "", p.abort(err)
		}
		if p.loader.services.Environment != nil {
			key.dir = p.root.dir
		}
		answer, err := p.loader.identities.Do(key, func() (string, error) {
			return p.loader.services.Identity(p.ctx, env, key.role, field)
		})
		return answer, p.unlessCancelled(err)
	})
}

// role returns the IAM role under which the AWS functions in one file run: that file's own, or
// one that it includes. The attributes that name the role may call those functions too, and
// then get the caller's own identity.
func (p *pass) role(s *scope) (Role, error) {
	flags := p.loader.invocation.Role
	if p.findingRole || s.tree.schema != unitSchema() {
		return flags, nil
	}
	finder := p.loader.newPass(p.ctx, p.root)
	finder.unit, finder.early, finder.env, finder.findingRole = p.unit, p.early, p.env, true
	finder.outputs, finder.policy, finder.features, finder.validating = p.outputs, p.policy, p.features, p.validating
	finder.reading = slices.Clone(p.reading)
	role, err := finder.declaredRole(s)
	return Role{
		ARN:              cmp.Or(flags.ARN, role.ARN),
		SessionName:      cmp.Or(flags.SessionName, role.SessionName),
		WebIdentityToken: cmp.Or(flags.WebIdentityToken, role.WebIdentityToken),
		Duration:         cmp.Or(flags.Duration, role.Duration),
	}, err
}

func (p *pass) declaredRole(s *scope) (Role, error) {
	want := selecting(roleAttributes()...)
	if !s.isParent {
		return decodePart(p, s.tree, want, (*decoder).role)
	}
	document, err := p.document(s, want)
	if err != nil {
		return Role{}, err
	}
	d := &decoder{pass: p}
	role := d.role(document)
	return role, d.err
}
