package source

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"furrow/internal/fspath"
)

const (
	dataDir = ".terraform"
	// backendRecordFile, in dataDir, holds the backend's settings. Despite its name it is not state.
	backendRecordFile = "terraform.tfstate"
)

// liveStates returns the paths, from dir, at which a run in dir keeps local state.
func liveStates(dir string) []string {
	// A malformed pattern finds nothing.
	names, _ := fs.Glob(os.DirFS(dir), "*.tfstate")
	used := recordedBackend(dir)
	inWorkspaces, _ := fs.Glob(os.DirFS(dir), path.Join(cmp.Or(used.Config.WorkspaceDir, workspacesDir), "*/*.tfstate"))
	if used.Type == "local" && used.Config.Path != "" && !filepath.IsAbs(used.Config.Path) {
		names = append(names, path.Clean(used.Config.Path))
	}
	return append(names, inWorkspaces...)
}

// A backendRecord is the backend that a folder was last initialized with. Type is empty if there was none.
type backendRecord struct {
	Type   string `json:"type"`
	Config struct {
		Path         string `json:"path"`
		WorkspaceDir string `json:"workspace_dir"`
	} `json:"config"`
}

func recordedBackend(workDir string) backendRecord {
	var record struct {
		Backend backendRecord `json:"backend"`
	}
	data, err := os.ReadFile(filepath.Join(workDir, dataDir, backendRecordFile))
	if err != nil || json.Unmarshal(data, &record) != nil {
		return backendRecord{}
	}
	return record.Backend
}

// stateIsElsewhere reports whether workDir's backend keeps state outside it, so that state files in it are leftovers.
func stateIsElsewhere(workDir string) bool {
	used := recordedBackend(workDir)
	if used.Type == "local" {
		// The path moves only the default workspace.
		return filepath.IsAbs(used.Config.Path) && !fspath.Exists(filepath.Join(workDir, cmp.Or(used.Config.WorkspaceDir, workspacesDir)))
	}
	return used.Type != ""
}
