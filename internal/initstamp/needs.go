package initstamp

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"furrow/internal/tfmodule"
)

// Needs is what init installs or configures for a module and the local modules below it.
type Needs struct {
	// Providers describes the required providers and remote modules. It is empty if nothing has to be downloaded.
	Providers string

	text string
}

// Read describes the root module, which must have been loaded with its rendered files.
func Read(root *tfmodule.Module, openTofu bool) Needs {
	w := walker{openTofu: openTofu, seen: map[string]bool{}}
	for _, file := range root.Files {
		w.backendText(root, file)
	}
	w.module(root)
	return Needs{Providers: w.providers.String(), text: w.text.String() + w.providers.String()}
}

type walker struct {
	openTofu        bool
	seen            map[string]bool
	text, providers strings.Builder
}

func (w *walker) module(m *tfmodule.Module) {
	for _, provider := range m.Providers() {
		if !strings.HasPrefix(provider.Source, "terraform.io/builtin/") {
			fmt.Fprintf(&w.providers, "provider %q %q\n", provider.Source, provider.Version)
		}
	}
	for _, call := range m.Calls() {
		fmt.Fprintf(&w.text, "module %q %q %q %q\n", m.Dir, call.Name, call.Source, call.Version)
		if call.Computed && call.SourceAttribute != nil {
			_, _ = w.text.Write(m.Text(call.SourceAttribute.Range))
		}
		if !tfmodule.IsLocal(call.Source) {
			fmt.Fprintf(&w.providers, "module %q %q\n", call.Source, call.Version)
			continue
		}
		dir := filepath.Join(m.Dir, call.Source)
		if w.seen[dir] {
			continue
		}
		w.seen[dir] = true
		if child, diags := tfmodule.LoadRendered(dir, w.openTofu); diags.HasErrors() {
			_, _ = io.WriteString(&w.text, diags.Error()) // init will explain
		} else {
			w.module(child)
		}
	}
}
