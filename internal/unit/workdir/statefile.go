package workdir

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/sys/proc"
	"furrow/internal/tf/state"
)

const (
	workspacesDir = "terraform.tfstate.d"
	sniffSize     = 512 // the engine writes serial and lineage before anything long
)

var (
	stateName  = regexp.MustCompile(`\.tfstate(\.\d+)?(\.backup|\.lock\.info|\.furrow-[0-9a-f]+)?$`)
	stateStart = regexp.MustCompile(`^\{[^{]*"serial":\s*\d+,\s*"lineage":`)
)

// isState reports whether a file is state, or one of its backups. A backend may give state any name, so the first
// bytes count too.
func isState(name string, content []byte) bool {
	parts := strings.Split(name, "/")
	return stateName.MatchString(name) ||
		slices.Contains(parts[:len(parts)-1], workspacesDir) ||
		strings.HasPrefix(path.Base(name), "terraform.tfstate") && !isCode(path.Base(name)) ||
		stateStart.Match(content[:min(len(content), sniffSize)])
}

// holdsState is isState for a file on disk. What cannot be read may be state.
func holdsState(root *os.Root, name string) bool {
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return err == nil && isState(name, nil)
	}
	file, err := root.Open(name)
	if err != nil {
		return true
	}
	defer func() { _ = file.Close() }()
	start, err := io.ReadAll(io.LimitReader(file, sniffSize))
	return err != nil || isState(name, start)
}

// An age is how one state relates to another.
type age int

const (
	same age = iota
	older
	newer
	unrelated // other lineages, histories that forked, or a file that is not state
)

// compareStates returns the age of a against b. An empty file, which the engine leaves behind after moving state
// to a backend, is older than any state. Encrypted state keeps its serial and lineage readable.
func compareStates(a, b []byte) age {
	a, b = bytes.TrimSpace(a), bytes.TrimSpace(b)
	switch {
	case bytes.Equal(a, b):
		return same
	case len(a) == 0:
		return older
	case len(b) == 0:
		return newer
	}
	first, firstErr := state.Parse(a)
	second, secondErr := state.Parse(b)
	if firstErr != nil || secondErr != nil || first.Lineage == "" || first.Lineage != second.Lineage {
		return unrelated
	}
	switch {
	case first.Serial < second.Serial:
		return older
	case first.Serial > second.Serial:
		return newer
	case sameResources(first, second):
		return same
	}
	return unrelated
}

// sameResources tells two states of one serial that differ only in form, such as the engine's version or the line
// ends, from two that forked.
func sameResources(a, b *state.File) bool {
	if a.Opaque() || b.Opaque() {
		return bytes.Equal(bytes.Join(bytes.Fields(a.Raw), nil), bytes.Join(bytes.Fields(b.Raw), nil))
	}
	first, _ := json.Marshal(a.Resources) // They were just decoded from JSON.
	second, _ := json.Marshal(b.Resources)
	return bytes.Equal(first, second)
}

// isEmptyState reports whether a state has neither resources nor outputs. A damaged one may have both.
func isEmptyState(content []byte) bool {
	file, err := state.Parse(content)
	return err == nil && file.IsEmpty()
}

// keptName is the name under which a state is kept when another takes its place. The engine does not read it.
func keptName(name string, content []byte) string { return name + ".furrow-" + checksum(content)[:12] }

// conflict is the error for two files of which furrow cannot choose one without risking resources.
func conflict(first, second string) error {
	return fmt.Errorf("found two states for one unit, and neither continues the other (their lineages differ, "+
		"both were changed, or one is damaged):\n  %s\n  %s\nMove the one that is out of use to another folder", first, second)
}

func readIfExists(name string) ([]byte, error) {
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

const (
	dataDir = ".terraform"
	// selectionFile, in the data directory, names the selected workspace.
	selectionFile = "environment"
)

// ownDataDir is the data directory that lies in dir, if there is one: that of TF_DATA_DIR, or else the usual one.
func ownDataDir(dir string, env proc.Env) string {
	if name := env["TF_DATA_DIR"]; filepath.IsLocal(name) && files.Exists(filepath.Join(dir, name)) {
		return filepath.Join(dir, name)
	}
	return filepath.Join(dir, dataDir)
}

// isDataDir recognises a data directory of any name, without the TF_DATA_DIR of the run that made it.
func isDataDir(dir string) bool {
	return filepath.Base(dir) == dataDir || files.Exists(filepath.Join(dir, initStampName)) ||
		files.Exists(filepath.Join(dir, selectionFile)) && (files.IsDir(filepath.Join(dir, "providers")) || recordedBackend(dir).Type != "")
}

// recordedBackend is the backend that the last init saved in a data directory. A damaged record counts as none here,
// and the run reports it.
func recordedBackend(data string) state.Backend {
	saved, _ := state.ReadRecord(data)
	return saved
}

// selectedWorkspace is the workspace that a data directory selects, or "" if none was ever selected.
func selectedWorkspace(data string) string {
	name, _ := os.ReadFile(filepath.Join(data, selectionFile))
	return strings.TrimSpace(string(name))
}

// workspaceDir is the folder in which a local backend keeps all workspaces but the default one.
func workspaceDir(used state.Backend) string {
	return path.Clean(cmp.Or(used.Text("workspace_dir"), workspacesDir))
}

// liveStates returns the paths, from dir, at which a run in dir keeps local state.
func liveStates(dir string, env proc.Env) []string {
	used := recordedBackend(ownDataDir(dir, env))
	if elsewhere := env["TF_DATA_DIR"]; used.Type == "" && elsewhere != "" {
		used = recordedBackend(files.From(dir, elsewhere))
	}
	names, _ := fs.Glob(os.DirFS(dir), "*.tfstate") // The patterns are well formed.
	if name := used.Text("path"); used.Type == "local" && name != "" && !filepath.IsAbs(name) && !slices.Contains(names, path.Clean(name)) {
		names = append(names, path.Clean(name))
	}
	if workspaces := workspaceDir(used); !filepath.IsAbs(workspaces) {
		found, _ := fs.Glob(os.DirFS(physicalPath(dir, workspaces)), "*/*.tfstate")
		for _, name := range found {
			names = append(names, path.Join(workspaces, name))
		}
	}
	return names
}

// physicalPath resolves a relative path as an engine that runs in dir does, for which ".." is the parent of the real
// folder and not of a link to it. dir need not exist yet.
func physicalPath(dir, name string) string {
	if filepath.IsLocal(name) {
		return filepath.Join(dir, name)
	}
	existing := findAbove(dir, files.Exists)
	return filepath.Join(files.Resolve(existing), files.Relative(existing, dir), name)
}

// stateIsElsewhere reports whether workDir's backend keeps state outside it, so that state files in it are leftovers.
func stateIsElsewhere(workDir string, env proc.Env) bool {
	used := recordedBackend(ownDataDir(workDir, env))
	if used.Type != "local" {
		return used.Type != ""
	}
	// The path moves only the default workspace.
	workspaces := workspaceDir(used)
	return filepath.IsAbs(used.Text("path")) && (filepath.IsAbs(workspaces) || !files.Exists(physicalPath(workDir, workspaces)))
}
