package workdir

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/module"
)

// runsInPlace decides between the two homes of a unit without a source: its own folder, where Terragrunt 0.67
// runs it, and the copy, where 1.0 does. State outranks every other reason. After that a unit stays where it was
// initialized, with its workspace and saved plans, because one pipeline may mix both versions' command lines.
func runsInPlace(unitDir, copyDir string, env proc.Env, legacy bool) (bool, error) {
	unitData, copyData := ownDataDir(unitDir, env), ownDataDir(copyDir, env)
	ranInPlace, ranInCopy := files.Exists(unitData), files.Exists(copyData)
	var unitHasState, unitIsAhead, copyIsAhead bool
	if ranInPlace || !stateIsElsewhere(copyDir, env) {
		var err error
		if unitHasState, unitIsAhead, copyIsAhead, err = compareFolders(unitDir, copyDir, env); err != nil {
			return false, err
		}
	}
	outside := findEscapes(unitDir)
	switch {
	case copyIsAhead && outside.module != "":
		return false, fmt.Errorf("the module %q cannot be reached from %s, which holds this unit's newest state; "+
			"move the state files from there to %s, and the unit will run in place", outside.module, copyDir, unitDir)
	case copyIsAhead:
		return false, nil
	case unitHasState && !unitIsAhead && !ranInPlace && outside.module == "" && files.Exists(filepath.Join(copyDir, stampFile)):
		return false, nil // furrow runs the unit in the copy, and keeps the file in its folder up to date.
	case unitHasState || outside.module != "":
		return true, nil
	case ranInPlace:
		return !modified(filepath.Join(copyData, selectionFile)).After(modified(filepath.Join(unitData, selectionFile))), nil
	case ranInCopy:
		return false, nil
	}
	return legacy || outside.file, nil
}

// compareFolders reports whether unitDir holds any state, and whether either folder holds one that is newer.
func compareFolders(unitDir, copyDir string, env proc.Env) (unitHasState, unitIsAhead, copyIsAhead bool, err error) {
	for _, name := range append(liveStates(unitDir, env), liveStates(copyDir, env)...) {
		inUnit, inCopy := filepath.Join(unitDir, name), filepath.Join(copyDir, name)
		own, ownErr := readIfExists(inUnit)
		copied, copiedErr := readIfExists(inCopy)
		if err := errors.Join(ownErr, copiedErr); err != nil {
			return false, false, false, err
		}
		relation := compareStates(copied, own)
		if relation == unrelated {
			return false, false, false, conflict(inUnit, inCopy)
		}
		unitHasState = unitHasState || len(own) > 0
		unitIsAhead = unitIsAhead || relation == older
		copyIsAhead = copyIsAhead || relation == newer
	}
	return unitHasState, unitIsAhead, copyIsAhead, nil
}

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
