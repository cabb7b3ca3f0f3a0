package funcs

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	tffuncs "github.com/hashicorp/terraform/lang/funcs"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"furrow/internal/lang/syntax"
	"furrow/internal/lang/value"
	"furrow/internal/sys/files"
)

// A Site is the place in a terragrunt.hcl from which a function is called.
type Site struct {
	Dir  string            // where relative paths start
	Read func(path string) // is told of each file that a function reads or looks for, by its absolute path
	// Dialect is called only where the releases of Terragrunt give different answers.
	Dialect func() Dialect
	Rounds  *syntax.Rounds // counts the loops of templates
}

// Dialect says in which ways the functions are those of a later Terragrunt than 1.0.
type Dialect struct {
	OpenTofu bool // they are OpenTofu's, and not those of Terraform 0.15.3
	NewGzip  bool // base64gzip gives the bytes of Go 1.27
}

// AtSite returns, by name, a maker of each function of terragrunt.hcl that needs its [Site]. Callers must not change the map.
func AtSite() map[string]func(Site) function.Function { return siteTable() }

var siteTable = sync.OnceValue(func() map[string]func(Site) function.Function {
	makers := simpleSiteTable()
	for _, name := range []string{"templatefile", "templatestring"} {
		makers[name] = func(site Site) function.Function {
			return templates{
				file: reading(site, tffuncs.MakeFileFunc(site.Dir, false)), table: sync.OnceValue(site.templateTable),
				nests: func() bool { return site.Dialect().OpenTofu }, rounds: site.Rounds,
			}.functions()[name]
		}
	}
	return makers
})

// simpleSiteTable holds the functions of [AtSite] that render no template.
func simpleSiteTable() map[string]func(Site) function.Function {
	makers := map[string]func(Site) function.Function{"base64gzip": gzipAt}
	for name, forDir := range fileTable() {
		makers[name] = func(site Site) function.Function { return reading(site, forDir(site.Dir)) }
	}
	makers["fileset"] = fileSetAt
	revised := revisedTable("", terraformTable())
	for _, name := range []string{"cidrhost", "cidrnetmask", "cidrsubnet", "cidrsubnets", "sum", "tobool", "tolist", "tomap", "tonumber", "toset", "tostring"} {
		makers[name] = func(site Site) function.Function { return eitherDialect(site, partialTable()[name], revised[name]) }
	}
	return makers
}

// templateTable holds what a template may call: Terraform's and OpenTofu's functions, and none of Terragrunt's own.
func (site Site) templateTable() map[string]function.Function {
	table := maps.Clone(builtinTable())
	for name, at := range simpleSiteTable() {
		table[name] = at(site)
	}
	return table
}

// reading returns a function like inner, that tells the site of the file that its first argument names.
func reading(site Site, inner function.Function) function.Function {
	return intercept(inner, func(args []cty.Value) (cty.Value, error) {
		if path, ok := knownText(args[0]); ok && !strings.HasPrefix(path, "~") {
			site.Read(files.From(site.Dir, path))
		}
		return inner.Call(args)
	})
}

func knownText(v cty.Value) (string, bool) {
	if v, _ = v.Unmark(); v.IsKnown() && !v.IsNull() {
		return v.AsString(), true
	}
	return "", false
}

// fileSetAt tells the site of each match. The two dialects read only character classes and groups differently.
func fileSetAt(site Site) function.Function {
	old := tffuncs.MakeFileSetFunc(site.Dir)
	return intercept(old, func(args []cty.Value) (cty.Value, error) {
		chosen := old
		if pattern, _ := knownText(args[1]); strings.ContainsAny(pattern, "[{") && site.Dialect().OpenTofu {
			chosen = fileSet(site.Dir, true)
		}
		matches, err := chosen.Call(args)
		if dir, ok := knownText(args[0]); ok && err == nil && matches.IsKnown() {
			for _, name := range value.Plain(matches).Elements() {
				site.Read(filepath.Join(files.From(site.Dir, dir), name.AsString()))
			}
		}
		return matches, err
	})
}

// eitherDialect returns the function old of Terraform 0.15.3, which OpenTofu has revised where old fails or gives no
// value, as for tostring(null).
func eitherDialect(site Site, old, revised function.Function) function.Function {
	return intercept(old, func(args []cty.Value) (cty.Value, error) {
		result, err := old.Call(args)
		idle := err == nil && !result.IsKnown() && !slices.ContainsFunc(args, func(arg cty.Value) bool { return !arg.IsWhollyKnown() })
		if (err != nil || idle) && site.Dialect().OpenTofu {
			return revised.Call(args)
		}
		return result, err
	})
}

func gzipAt(site Site) function.Function {
	return stringFunction("str", func(text string) (string, error) {
		if site.Dialect().NewGzip {
			return gzipAsGo127(text)
		}
		return gzipAsGo126(text)
	})
}
