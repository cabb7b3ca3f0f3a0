package workdir

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
)

const (
	dataDir = ".terraform"
	// backendRecordFile, in dataDir, holds the backend's settings. Despite its name it is not state.
	backendRecordFile = "terraform.tfstate"
)

// ownDataDir is the data directory that lies in dir, if there is one: that of TF_DATA_DIR, or else the usual one.
func ownDataDir(dir string, env proc.Env) string {
	if name := env["TF_DATA_DIR"]; filepath.IsLocal(name) && files.Exists(filepath.Join(dir, name)) {
		return filepath.Join(dir, name)
	}
	return filepath.Join(dir, dataDir)
}

// liveStates returns the paths, from dir, at which a run in dir keeps local state.
func liveStates(dir string, env proc.Env) []string {
	// A malformed pattern finds nothing.
	names, _ := fs.Glob(os.DirFS(dir), "*.tfstate")
	used := recordedBackend(ownDataDir(dir, env))
	if elsewhere := env["TF_DATA_DIR"]; used.Type == "" && elsewhere != "" {
		used = recordedBackend(files.From(dir, elsewhere))
	}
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

func recordedBackend(dataPath string) backendRecord {
	var record struct {
		Backend backendRecord `json:"backend"`
	}
	data, err := os.ReadFile(filepath.Join(dataPath, backendRecordFile))
	if err != nil || json.Unmarshal(data, &record) != nil {
		return backendRecord{}
	}
	return record.Backend
}

// stateIsElsewhere reports whether workDir's backend keeps state outside it, so that state files in it are leftovers.
func stateIsElsewhere(workDir string, env proc.Env) bool {
	used := recordedBackend(ownDataDir(workDir, env))
	if used.Type == "local" {
		// The path moves only the default workspace.
		return filepath.IsAbs(used.Config.Path) && !files.Exists(filepath.Join(workDir, cmp.Or(used.Config.WorkspaceDir, workspacesDir)))
	}
	return used.Type != ""
}
