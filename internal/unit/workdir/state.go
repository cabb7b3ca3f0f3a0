package workdir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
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
	var first, second struct {
		Lineage string `json:"lineage"`
		Serial  uint64 `json:"serial"`
	}
	if json.Unmarshal(a, &first) != nil || json.Unmarshal(b, &second) != nil || first.Lineage == "" || first.Lineage != second.Lineage {
		return unrelated
	}
	switch {
	case first.Serial < second.Serial:
		return older
	case first.Serial > second.Serial:
		return newer
	case sameResources(a, b):
		return same
	}
	return unrelated
}

// sameResources tells two states of one serial that merely differ in form, such as the engine's version or the
// line ends, from two that forked.
func sameResources(a, b []byte) bool {
	essence := func(state []byte) []byte {
		var parts struct {
			Resources json.RawMessage `json:"resources"`
			Encrypted json.RawMessage `json:"encrypted_data"`
		}
		_ = json.Unmarshal(state, &parts) // the caller has decoded it before
		compact, _ := json.Marshal(parts)
		return compact
	}
	return bytes.Equal(essence(a), essence(b))
}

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
