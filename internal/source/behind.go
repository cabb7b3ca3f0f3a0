package source

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// statesLeftBehind lists the local states with resources in the unit's other copies, while this one has neither state
// nor a backend. They are never taken over: a unit's folder that was copied, cache and all, looks just the same.
func statesLeftBehind(spec Spec, layout Layout) []string {
	if recordedBackend(ownDataDir(layout.WorkDir, spec.Env)).Type != "" || len(liveStates(layout.WorkDir, spec.Env)) > 0 {
		return nil
	}
	top, pattern := filepath.Dir(layout.Root), "*"
	if spec.downloadDir() == filepath.Join(spec.UnitDir, defaultDownloadDir) { // no other unit uses it
		top, pattern = spec.downloadDir(), "*/*"
	}
	copies, _ := fs.Glob(os.DirFS(top), pattern)
	var found []string
	for _, name := range copies {
		if dir := filepath.Join(top, name); dir != layout.Root {
			states, _ := States(dir) // what cannot be read is not mentioned
			found = append(found, states...)
		}
	}
	return slices.DeleteFunc(found, func(file string) bool { return filepath.Ext(file) != ".tfstate" || !mayHaveResources(file) })
}

// mayHaveResources reports whether a state file lists an instance, or is encrypted.
func mayHaveResources(file string) bool {
	content, _ := os.ReadFile(file)
	return bytes.Contains(content, []byte(`"instances"`)) || bytes.Contains(content, []byte(`"encrypted_data"`))
}
