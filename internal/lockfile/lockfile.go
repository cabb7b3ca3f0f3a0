// Package lockfile reads and copies the engine's record of provider versions.
package lockfile

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"furrow/internal/atomicfile"
	"furrow/internal/fspath"
	"furrow/internal/tfmodule"
)

// Name is the lock file's name in a root module.
const Name = ".terraform.lock.hcl"

// Pin is a lock file's entry for one provider.
type Pin struct {
	Source               string // with the registry's host
	Version, Constraints string
}

// Read lists the entries of the lock file in dir. One that is missing or damaged has none: the engine reports that.
func Read(dir string) []Pin { return read(os.DirFS(dir)) }

// InPlan is Read for the lock file with which a saved plan was made. It reports false for an encrypted plan.
func InPlan(path string) ([]Pin, bool) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, false
	}
	defer func() { _ = archive.Close() }()
	return read(archive), true
}

func read(dir fs.FS) (pins []Pin) {
	content, _ := fs.ReadFile(dir, Name)
	file, diags := tfmodule.Parse(Name, content)
	if diags.HasErrors() {
		return nil
	}
	for _, block := range tfmodule.Blocks(file.Body, "provider", "source") {
		pins = append(pins, Pin{Source: block.Labels[0], Version: text(block, "version"), Constraints: text(block, "constraints")})
	}
	return pins
}

// text is the value of an argument if that is a literal string, and otherwise "".
func text(block *hcl.Block, name string) string {
	if attr := tfmodule.Attribute(block.Body, name); attr != nil {
		if value, _ := attr.Expr.Value(nil); value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
			return value.AsString()
		}
	}
	return ""
}

// Keep puts a lock file into a unit's directory, where it can be committed.
func Keep(unitDir string, content []byte) error {
	target := fspath.Resolve(filepath.Join(unitDir, Name)) // units often link to one lock file
	_, err := atomicfile.Update(target, content, 0o644)
	return err
}
