package module

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/sys/proc"
)

// maxCallDepth ends the search through modules that call each other, which the engine reports.
const maxCallDepth = 32

// Traits say what a called module, or one below it, does that matters to its caller.
type Traits struct {
	ConfiguresProviders bool // so the engine refuses depends_on on the call
	PreventsDestroy     bool
}

// TraitsOf looks at the module of a call in the root module. What init has not downloaded yet has none.
func (r Root) TraitsOf(call Call) (traits Traits) {
	manifest, err := r.Manifest()
	if err != nil { // init reports it
		return traits
	}
	manifest.visit(call.Name, ".", call.Source, map[string]bool{}, func(blocks []*hcl.Block) {
		traits.ConfiguresProviders = traits.ConfiguresProviders || slices.ContainsFunc(labelled(blocks, "provider"), hasSettings)
		traits.PreventsDestroy = traits.PreventsDestroy || slices.ContainsFunc(blocks, preventsDestroy)
	})
	return traits
}

// RefusedDependsOn reports whether init failed over a call of a module that configures providers itself.
func RefusedDependsOn(err error) bool {
	exit, ok := errors.AsType[*proc.ExitError](err)
	return ok && strings.Contains(exit.Stderr, "Module is incompatible with count")
}

// visit calls use with the blocks of a called module, and of each below it. The caller is the calling module's directory.
func (m *Manifest) visit(key, caller, source string, seen map[string]bool, use func([]*hcl.Block)) {
	dir := m.dirOf(key, caller, source)
	if seen[dir] || strings.Count(key, ".") > maxCallDepth {
		return
	}
	seen[dir] = true
	module, diags := LoadRendered(m.root.Path(dir), m.root.OpenTofu)
	if diags.HasErrors() {
		return
	}
	use(module.allBlocks())
	for _, call := range module.Calls() {
		m.visit(key+"."+call.Name, dir, call.Source, seen, use)
	}
}

// dirOf finds the files of a call. It needs no record, as Terraform saves none of what it downloaded if it then refuses a call.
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

func preventsDestroy(block *hcl.Block) bool {
	return block.Type == "resource" && slices.ContainsFunc(Blocks(block.Body, "lifecycle"), func(lifecycle *hcl.Block) bool {
		attr := Attribute(lifecycle.Body, "prevent_destroy")
		if attr == nil {
			return false
		}
		value, _ := attr.Expr.Value(nil) // one that is computed may be true
		return !value.RawEquals(cty.False)
	})
}
