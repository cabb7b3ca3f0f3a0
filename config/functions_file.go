package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

func (c *call) markRead(args []string) (string, error) {
	c.scope.tree.markRead(files.From(c.scope.tree.dir, args[0]))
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
		boundary = files.From(t.dir, boundary)
	default:
		boundary, _ = c.repoRoot(nil) // outside a repository there is none
	}
	pattern := args[len(args)-1]
	base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern))
	base = files.From(t.dir, base)
	if boundary != "" && !files.Within(realPath(boundary), realPath(base)) {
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

// realPath follows the links in as much of path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if above := filepath.Dir(path); above != path {
		return filepath.Join(realPath(above), filepath.Base(path))
	}
	return path
}

// readVariables returns a variables file as JSON text.
func (c *call) readVariables(args []string) (string, error) {
	path := files.From(c.startDir(), args[0])
	if !files.Exists(path) {
		path = files.From(c.scope.tree.dir, args[0])
	}
	c.scope.tree.markRead(path)
	source, diags := syntax.Read(path)
	if diags.HasErrors() || strings.HasSuffix(path, "json") {
		return string(source), syntax.Err(diags)
	}
	parsed, diags := syntax.Parse(path, source)
	if diags.HasErrors() {
		return "", syntax.Err(diags)
	}
	attrs, diags := parsed.Body.JustAttributes()
	variables := make(map[string]cty.Value, len(attrs))
	for name, attr := range attrs {
		v, more := attr.Expr.Value(nil)
		variables[name], diags = v, append(diags, more...)
	}
	if diags.HasErrors() {
		return "", syntax.Err(diags)
	}
	encoded, err := ctyjson.SimpleJSONValue{Value: cty.ObjectVal(variables)}.MarshalJSON()
	return string(encoded), err
}

func (c *call) decrypt(args []string) (cty.Value, error) {
	p, path := c.pass, files.From(c.scope.tree.dir, args[0])
	c.scope.tree.markRead(path)
	env, err := p.environment()
	if err != nil {
		return cty.NilVal, err
	}
	plain, err := p.loader.plainTexts.Try(path, func() (string, error) {
		plain, err := p.loader.services.Decrypt(p.ctx, path, env)
		p.loader.secrets.addFile(string(plain))
		return string(plain), err
	})
	if err != nil {
		p.reach |= onFiles | onCaller // another unit's credentials may do
		return cty.NilVal, p.unlessCancelled(err)
	}
	c.gaveSecret = true
	return cty.StringVal(plain).Mark(value.Sensitive), nil
}
