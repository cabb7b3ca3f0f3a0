package workdir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

// runsInPlace decides between the two homes of a unit without a source: its own folder, where Terragrunt 0.67
// runs it, and the copy, where 1.0 does. State outranks every other reason. After that a unit stays where it was
// initialized, with its workspace and saved plans, because one pipeline may mix both versions' command lines.
func runsInPlace(unitDir, copyDir string, env proc.Env, legacy bool) (bool, error) {
	unitData, copyData := ownDataDir(unitDir, env), ownDataDir(copyDir, env)
	ranInPlace, ranInCopy := files.Exists(unitData), files.Exists(copyData)
	var unitHasState, copyIsAhead bool
	if ranInPlace || !stateIsElsewhere(copyDir, env) {
		var err error
		if unitHasState, copyIsAhead, err = compareFolders(unitDir, copyDir, env); err != nil {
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
	case unitHasState || outside.module != "":
		return true, nil
	case ranInPlace:
		return !workspaceChosenAt(copyData).After(workspaceChosenAt(unitData)), nil
	case ranInCopy:
		return false, nil
	}
	return legacy || outside.file, nil
}

// workspaceChosenAt returns when a workspace was last selected in a data directory, or the zero time.
func workspaceChosenAt(dataPath string) time.Time {
	info, err := os.Stat(filepath.Join(dataPath, "environment"))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// compareFolders reports whether unitDir holds any state, and whether copyDir holds any that is newer.
func compareFolders(unitDir, copyDir string, env proc.Env) (unitHasState, copyIsAhead bool, err error) {
	for _, name := range append(liveStates(unitDir, env), liveStates(copyDir, env)...) {
		inUnit, inCopy := filepath.Join(unitDir, name), filepath.Join(copyDir, name)
		own, ownErr := readIfExists(inUnit)
		copied, copiedErr := readIfExists(inCopy)
		if err := errors.Join(ownErr, copiedErr); err != nil {
			return false, false, err
		}
		relation := compareStates(copied, own)
		if relation == unrelated {
			return false, false, conflict(inUnit, inCopy)
		}
		unitHasState = unitHasState || len(own) > 0
		copyIsAhead = copyIsAhead || relation == newer
	}
	return unitHasState, copyIsAhead, nil
}
