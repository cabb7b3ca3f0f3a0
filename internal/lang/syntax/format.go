package syntax

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"furrow/internal/sys/files"
)

// Format returns src formatted. A byte order mark and each line's ending stay as they are, so that formatting does not
// fight an editor or git. Text that does not parse is an error, as the formatter would make it worse.
// UTF-16 that needs formatting comes out as UTF-8.
func Format(name string, src []byte) ([]byte, error) {
	clean, diags := Clean(name, src)
	if !diags.HasErrors() {
		_, diags = Parse(strings.TrimSuffix(name, ".json"), clean)
	}
	if diags.HasErrors() {
		return nil, Err(diags)
	}
	formatted := hclwrite.Format(clean)
	if bytes.Equal(formatted, clean) {
		return src, nil
	}
	return restoreEncoding(formatted, src), nil
}

var (
	lineEnd     = regexp.MustCompile(`\r?\n`)
	lineEndOrCR = regexp.MustCompile(`\r?\n|\r`)
)

// restoreEncoding gives formatted the byte order mark and the line endings of original. It relies on the formatter's
// never adding or removing a line break.
func restoreEncoding(formatted, original []byte) []byte {
	var restored []byte
	if bom := []byte("\ufeff"); bytes.HasPrefix(original, bom) {
		restored = bom
	}
	original = files.Decode(original)
	endings := lineEnd.FindAll(original, -1)
	if len(endings) < bytes.Count(formatted, []byte("\n")) { // CR alone ends the lines of original
		endings = lineEndOrCR.FindAll(original, -1)
	}
	for i, line := range bytes.Split(formatted, []byte("\n")) {
		if restored = append(restored, line...); i < len(endings) {
			restored = append(restored, endings[i]...)
		}
	}
	return restored
}

// Formatted is a file's content before and after formatting.
type Formatted struct {
	Path          string
	Before, After []byte
}

// FormatFile formats the file at path, without writing it. It returns nil if the file is formatted already.
func FormatFile(path string) (*Formatted, error) {
	if _, diags := Read(path); diags.HasErrors() { // refuses what is too large to load
		return nil, Err(diags)
	}
	before, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	after, err := Format(path, before)
	if err != nil || bytes.Equal(before, after) {
		return nil, err
	}
	return &Formatted{Path: path, Before: before, After: after}, nil
}

// Save writes the change whole or not at all. The file keeps its permissions, and a link stays a link.
func (c *Formatted) Save() error {
	path, err := filepath.EvalSymlinks(c.Path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return files.Write(path, c.After, info.Mode().Perm())
}

// generatedDirs hold copies and downloads, not what users write.
var generatedDirs = []string{".git", ".terraform", ".terragrunt-cache", ".terragrunt-stack", ".boilerplate"}

// FindHCLFiles lists the *.hcl files under dir, sorted. Each of excluded is a directory's name, or its path from dir.
func FindHCLFiles(dir string, excluded []string) ([]string, error) {
	var paths []string
	// The separator makes the walk enter dir even if it is a link.
	err := filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Clean(path) == dir {
			return err
		}
		if !entry.IsDir() {
			if strings.HasSuffix(path, ".hcl") {
				paths = append(paths, path)
			}
			return nil
		}
		named := func(name string) bool {
			return name == entry.Name() || filepath.Join(dir, name) == path || filepath.Clean(name) == path
		}
		if slices.Contains(generatedDirs, entry.Name()) || slices.ContainsFunc(excluded, named) {
			return fs.SkipDir
		}
		return nil
	})
	return paths, err
}
