package tfmodule

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/proc"
)

// maxCallDepth ends the search through modules that call each other, which the engine reports.
const maxCallDepth = 32

// ConfiguresProviders reports whether the module of a call in the root module, or one below it, configures a provider
// itself. The engine refuses depends_on on such a call. What init has not downloaded yet counts as having none.
func (r Root) ConfiguresProviders(call Call) bool {
	manifest, err := r.Manifest()
	return err == nil && manifest.configuresProviders(call.Name, ".", call.Source, map[string]bool{})
}

// RefusedDependsOn reports whether init failed over a call of a module that configures providers itself.
func RefusedDependsOn(err error) bool {
	exit, ok := errors.AsType[*proc.ExitError](err)
	return ok && strings.Contains(exit.Stderr, "Module is incompatible with count")
}

func (m *Manifest) configuresProviders(key, caller, source string, seen map[string]bool) bool {
	dir := m.dirOf(key, caller, source)
	if seen[dir] || strings.Count(key, ".") > maxCallDepth {
		return false
	}
	seen[dir] = true
	module, diags := LoadRendered(m.root.Path(dir), m.root.OpenTofu)
	if diags.HasErrors() {
		return false
	}
	return slices.ContainsFunc(labelled(slices.Concat(module.Blocks, module.Overrides), "provider"), hasSettings) ||
		slices.ContainsFunc(module.Calls(), func(call Call) bool {
			return m.configuresProviders(key+"."+call.Name, dir, call.Source, seen)
		})
}

// dirOf needs no record, as Terraform saves none of what it downloaded if it then refuses a call.
func (m *Manifest) dirOf(key, caller, source string) string {
	if IsLocal(source) {
		return filepath.Join(caller, source)
	}
	download := filepath.Join(m.root.DataDir(), "modules", key)
	// A registry may name a subdirectory that the source does not show.
	if record := m.Find(key); record != nil && strings.HasPrefix(record.Dir, filepath.ToSlash(download)+"/") {
		return record.Dir
	}
	address, _, _ := strings.Cut(source, "?")
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	_, subdirectory, _ := strings.Cut(address, "//")
	return filepath.Join(download, subdirectory)
}

// hasSettings tells a configuration from a block that only declares what the caller passes in.
func hasSettings(provider *hcl.Block) bool {
	_, diags := provider.Body.Content(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "alias"}}})
	return diags.HasErrors()
}
