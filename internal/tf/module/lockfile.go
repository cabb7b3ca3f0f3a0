package module

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/sys/files"
)

// LockFile is the lock file's name in a root module.
const LockFile = ".terraform.lock.hcl"

// Pin is a lock file's entry for one provider.
type Pin struct {
	Source               string // with the registry's host
	Version, Constraints string
	Hashes               []string
}

// ReadPins lists the entries of the lock file in dir. One that is missing or damaged has none: the engine reports that.
func ReadPins(dir string) []Pin { return readPins(os.DirFS(dir)) }

// PinsInPlan is ReadPins for the lock file with which a saved plan was made. It reports false for an encrypted plan.
func PinsInPlan(path string) ([]Pin, bool) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, false
	}
	defer func() { _ = archive.Close() }()
	return readPins(archive), true
}

func readPins(dir fs.FS) (pins []Pin) {
	content, _ := fs.ReadFile(dir, LockFile)
	file, diags := Parse(LockFile, content)
	if diags.HasErrors() {
		return nil
	}
	for _, block := range Blocks(file.Body, "provider", "source") {
		pins = append(pins, Pin{
			Source: block.Labels[0], Version: literalArgument(block, "version"), Constraints: literalArgument(block, "constraints"), Hashes: readHashes(block),
		})
	}
	return pins
}

func readHashes(block *hcl.Block) (hashes []string) {
	if attr := Attribute(block.Body, "hashes"); attr != nil {
		items, _ := hcl.ExprList(attr.Expr) // the engine reports what is malformed here
		for _, item := range items {
			hashes = append(hashes, literal(item))
		}
	}
	return hashes
}

// literalArgument is the value of an argument if that is a literal string, and otherwise "".
func literalArgument(block *hcl.Block, name string) string {
	if attr := Attribute(block.Body, name); attr != nil {
		return literal(attr.Expr)
	}
	return ""
}

// KeepLockFile puts a lock file into a unit's directory, where it can be committed.
func KeepLockFile(unitDir string, content []byte) error {
	target := files.Resolve(filepath.Join(unitDir, LockFile)) // units often link to one lock file
	_, err := files.Update(target, content, 0o644)
	return err
}

// RestorePins adds to the lock file in dir the entries of an earlier one that it lacks. The next init drops again those
// that nothing needs.
func RestorePins(dir string, earlier []byte) error {
	file, diags := Parse(LockFile, earlier)
	if diags.HasErrors() {
		return nil
	}
	path, present := filepath.Join(dir, LockFile), ReadPins(dir)
	var missing []byte
	for _, block := range file.Body.(*hclsyntax.Body).Blocks {
		if len(block.Labels) == 1 && !slices.ContainsFunc(present, func(pin Pin) bool { return pin.Source == block.Labels[0] }) {
			missing = fmt.Appendf(missing, "\n%s\n", block.Range().SliceBytes(file.Bytes))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	content, _ := os.ReadFile(path) // there may be none
	return files.Write(files.Resolve(path), append(content, missing...), 0o644)
}
