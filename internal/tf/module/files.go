package module

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"furrow/internal/lang/syntax"
	"furrow/internal/sys/files"
)

const (
	// TemplateSuffix ends the name of a template.
	TemplateSuffix = ".furrow.hcl"
	// RenderedSuffix ends the name of the file that a template renders to.
	RenderedSuffix = ".furrow.tf"
	// RenderedPrefix begins every rendered file. It tells them from handwritten files of the same name.
	RenderedPrefix = "# Rendered by furrow"
)

// File is one parsed file of a module. Ranges in Body index Source, which has no BOM.
type File struct {
	Name   string // without the directory; also the file name in ranges
	Source []byte
	Body   hcl.Body // an *hclsyntax.Body, unless the name ends in .json
}

// IsTemplate reports whether a file of this name is a template.
func IsTemplate(name string) bool {
	return !isIgnored(name) && strings.HasSuffix(name, TemplateSuffix)
}

// IsRendered reports whether furrow rendered this file. That includes one of which a crash has left nothing but zeros or
// the start of its first line.
func IsRendered(name string, content []byte) bool {
	start := content[:min(len(content), len(RenderedPrefix))]
	return strings.HasSuffix(name, RenderedSuffix) && bytes.HasPrefix([]byte(RenderedPrefix), bytes.TrimRight(start, "\x00"))
}

// IsRenderedFile is IsRendered for a file on disk, of which it reads only the start.
func IsRenderedFile(path string) bool {
	if !strings.HasSuffix(path, RenderedSuffix) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(RenderedPrefix))))
	return IsRendered(path, start)
}

// IsConfig reports whether the engine reads a file of this name as configuration.
func IsConfig(name string, openTofu bool) bool {
	_, ext := splitExtension(name)
	return ext != "" && !isIgnored(name) && (openTofu || strings.HasPrefix(ext, ".tf"))
}

// IsOverride reports whether the engine merges a file of this name over the others.
func IsOverride(name string) bool {
	stem, ext := splitExtension(name)
	return ext != "" && (stem == "override" || strings.HasSuffix(stem, "_override"))
}

// TemplateNames lists the templates in dir without reading them.
func TemplateNames(dir string) ([]string, error) {
	return listFiles(dir, IsTemplate)
}

// ConfigNames lists the files that the engine reads in dir.
func ConfigNames(dir string, openTofu bool) ([]string, error) {
	names, err := listFiles(dir, func(name string) bool { return IsConfig(name, openTofu) })
	return unshadowed(names), err
}

// unshadowed returns names without each .tf file that has a .tofu file among them.
func unshadowed(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(names, shadow(name)) })
}

// Read returns a file's bytes as they are, and never nil for a file that exists.
func Read(path string) ([]byte, hcl.Diagnostics) {
	if info, err := os.Stat(path); err == nil && info.Size() <= syntax.MaxSize {
		if source, err := os.ReadFile(path); err == nil {
			return source, nil
		}
	}
	return syntax.Read(path) // for its diagnostics
}

// Parse parses a template, or a file that the engine reads too. The latter keeps its line ends, because the engine
// keeps CRLF in a heredoc's value, and a value that furrow folds must be the engine's.
func Parse(name string, source []byte) (*hcl.File, hcl.Diagnostics) {
	if IsTemplate(name) {
		cleaned, diags := syntax.Clean(name, source)
		if diags.HasErrors() {
			return nil, diags
		}
		return syntax.Parse(name, cleaned)
	}
	return syntax.Parse(name, files.Decode(source))
}

// isIgnored matches the hidden files that the engine skips, editors' lock files among them.
func isIgnored(name string) bool {
	return strings.HasPrefix(name, ".")
}

func splitExtension(name string) (stem, ext string) {
	for _, ext := range []string{".tf", ".tf.json", ".tofu", ".tofu.json"} {
		if stem, ok := strings.CutSuffix(name, ext); ok {
			return stem, ext
		}
	}
	return name, ""
}

// shadow names the .tofu file that makes OpenTofu skip this .tf file. Other files have none.
func shadow(name string) string {
	stem, ext := splitExtension(name)
	if rest, ok := strings.CutPrefix(ext, ".tf"); ok {
		return stem + ".tofu" + rest
	}
	return ""
}

func listFiles(dir string, wanted func(name string) bool) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && wanted(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}
