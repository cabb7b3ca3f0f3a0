package workdir

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/tf/module"
)

// Needs is what init installs or configures for a module, and for the local and the rendered modules below it.
type Needs struct {
	downloads string // the required providers and remote modules
	rest      string // the backend and all module calls

	ownProviders []module.Provider // of the root module alone
}

// Equal reports whether init would do the same for both.
func (n Needs) Equal(other Needs) bool { return n.downloads == other.downloads && n.rest == other.rest }

// ReadNeeds describes a root module, which must have been loaded with its rendered files. children are the modules
// below it, as in a module.Tree.
func ReadNeeds(root *module.Module, children []*module.Child) Needs {
	var w needsWriter
	for _, file := range root.Files {
		w.backend(root, file)
	}
	w.module(root)
	seen := map[*module.Module]bool{}
	for _, child := range children {
		switch {
		case !child.Local && !child.IsRendered(), seen[child.Code()]:
		case child.Module == nil:
			fmt.Fprintf(&w.rest, "unreadable %q\n", child.Key) // init will explain
		default:
			seen[child.Code()] = true
			w.module(child.Code())
		}
	}
	return Needs{downloads: w.downloads.String(), rest: w.rest.String(), ownProviders: root.Providers()}
}

// needsWriter writes down the parts of a Needs.
type needsWriter struct{ downloads, rest strings.Builder }

func (w *needsWriter) module(m *module.Module) {
	for _, provider := range m.Providers() {
		if !strings.HasPrefix(provider.Source, "terraform.io/builtin/") {
			fmt.Fprintf(&w.downloads, "provider %q %q\n", provider.Source, provider.Version)
		}
	}
	for _, call := range m.Calls() {
		fmt.Fprintf(&w.rest, "module %q %q %q %q\n", m.Dir, call.Name, call.Source, call.Version)
		if call.Computed && call.SourceAttribute != nil {
			_, _ = w.rest.Write(m.Text(call.SourceAttribute.Range))
		}
		if !module.IsLocal(call.Source) {
			fmt.Fprintf(&w.downloads, "module %q %q\n", call.Source, call.Version)
		}
	}
}

// backend adds a file's backend and cloud settings.
func (w *needsWriter) backend(m *module.Module, file *module.File) {
	body, native := file.Body.(*hclsyntax.Body)
	if !native {
		var top struct{ Terraform json.RawMessage }
		if json.Unmarshal(file.Source, &top) != nil {
			top.Terraform = file.Source
		}
		_, _ = w.rest.Write(top.Terraform)
		return
	}
	for _, settings := range body.Blocks {
		if settings.Type != "terraform" {
			continue
		}
		for _, block := range settings.Body.Blocks {
			if block.Type == "backend" || block.Type == "cloud" || block.Type == "state_store" {
				_, _ = w.rest.Write(m.Text(block.Range()))
			}
		}
	}
}
