package source

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// relativeSource finds `source = "../x"` in native and JSON syntax. Parsing would cost more than all the rest of
// Locate, and a false match only makes a unit run in place.
var relativeSource = regexp.MustCompile(`(?m)^[^#/\n]*?\bsource"?\s*[=:]\s*"(\.\.?/[^"\n]*)"`)

const templateSuffix = ".furrow.hcl"

// isCode reports whether the engine, or furrow's renderer, reads a file of this name.
func isCode(name string) bool {
	return slices.ContainsFunc([]string{".tf", ".tofu", ".tf.json", ".tofu.json", templateSuffix},
		func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// escapingModule returns a relative module source that names a folder outside unitDir, which a copy of unitDir
// would lack. It follows calls of modules inside unitDir, and returns "" if there is none.
func escapingModule(unitDir string) string {
	for dirs, next := []string{"."}, 0; next < len(dirs); next++ {
		for _, call := range relativeSources(filepath.Join(unitDir, dirs[next])) {
			target := filepath.Join(dirs[next], call)
			info, err := os.Stat(filepath.Join(unitDir, target))
			switch {
			case err != nil || !info.IsDir() || slices.Contains(dirs, target):
			case filepath.IsLocal(target):
				dirs = append(dirs, target)
			default:
				return call
			}
		}
	}
	return ""
}

// relativeSources leaves unreadable files for the engine to report.
func relativeSources(dir string) []string {
	var calls []string
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if !isCode(file.Name()) {
			continue
		}
		code, _ := os.ReadFile(filepath.Join(dir, file.Name()))
		for _, match := range relativeSource.FindAllSubmatch(code, -1) {
			calls = append(calls, string(match[1]))
		}
	}
	return calls
}
