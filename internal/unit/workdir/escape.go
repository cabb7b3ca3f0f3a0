package workdir

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"furrow/internal/tf/module"
)

// relativePath finds "../x" and "${path.module}/../x" in native and JSON syntax, and whether it is a source.
// Parsing would cost more than all the rest of Locate, and a false match only makes a unit run in place.
var relativePath = regexp.MustCompile(`(\bsource"?\s*[=:]\s*)?"(?:\$\{path\.\w+\}/)?(\.\.?/[^"]*)"`)

// isCode reports whether the engine, or furrow's renderer, reads a file of this name.
func isCode(name string) bool { return module.IsConfig(name, true) || module.IsTemplate(name) }

// escapes are the things outside a unit's folder that its code names by relative paths. A copy would lack them.
type escapes struct {
	module string // the source of one such module
	file   bool   // such as a policy document, or a neighbour's state
}

// findEscapes also follows the calls of modules inside unitDir.
func findEscapes(unitDir string) (found escapes) {
	for dirs, next := []string{"."}, 0; next < len(dirs); next++ {
		for _, named := range relativePaths(filepath.Join(unitDir, dirs[next])) {
			target := filepath.Join(dirs[next], named.path)
			info, err := os.Stat(filepath.Join(unitDir, target))
			switch {
			case err != nil:
			case !info.IsDir():
				found.file = found.file || !filepath.IsLocal(target)
			case named.isSource && !filepath.IsLocal(target):
				found.module = named.path
			case named.isSource && !slices.Contains(dirs, target):
				dirs = append(dirs, target)
			}
		}
	}
	return found
}

// A namedPath is a match of relativePath.
type namedPath struct {
	path     string
	isSource bool
}

// relativePaths returns the matches of relativePath in a module. It leaves unreadable files for the engine to report.
func relativePaths(dir string) (found []namedPath) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if !isCode(file.Name()) {
			continue
		}
		code, _ := os.ReadFile(filepath.Join(dir, file.Name()))
		for line := range bytes.Lines(code) {
			line = bytes.TrimSpace(line)
			if !bytes.Contains(line, []byte("./")) || line[0] == '#' || line[0] == '/' { // no path, or a comment
				continue
			}
			for _, match := range relativePath.FindAllSubmatch(line, -1) {
				found = append(found, namedPath{path: string(match[2]), isSource: len(match[1]) > 0})
			}
		}
	}
	return found
}
