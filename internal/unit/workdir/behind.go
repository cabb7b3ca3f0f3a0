package workdir

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"furrow/internal/sys/files"
)

// statesLeftBehind lists the local states with resources in the unit's other working directories, while this one has neither state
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
	found := statesOfOtherSubdirs(layout)
	for _, name := range copies {
		if dir := filepath.Join(top, name); dir != layout.Root {
			states, _ := States(dir) // what cannot be read is not mentioned
			found = append(found, states...)
		}
	}
	return slices.DeleteFunc(found, func(file string) bool { return filepath.Ext(file) != ".tfstate" || !mayHaveResources(file) })
}

// statesOfOtherSubdirs lists the states in the folders of this copy that an earlier source named after its "//".
func statesOfOtherSubdirs(layout Layout) (found []string) {
	if layout.WorkDir == layout.Root {
		return nil // Terragrunt also leaves a manifest in each folder below the working directory
	}
	manifests, _ := doublestar.Glob(os.DirFS(layout.Root), "**/"+unitManifest, doublestar.WithNoFollow())
	for _, name := range manifests {
		if dir := filepath.Join(layout.Root, filepath.Dir(name)); !files.Within(layout.WorkDir, dir) {
			for _, state := range liveStates(dir, nil) {
				found = append(found, filepath.Join(dir, state))
			}
		}
	}
	return found
}

// mayHaveResources reports whether a state file lists an instance, or is encrypted.
func mayHaveResources(file string) bool {
	content, _ := os.ReadFile(file)
	return bytes.Contains(content, []byte(`"instances"`)) || bytes.Contains(content, []byte(`"encrypted_data"`))
}
