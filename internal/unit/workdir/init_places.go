package workdir

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"

	"furrow/internal/sys/files"
	"furrow/internal/tf/module"
	"furrow/internal/tf/state"
)

// placesName is the file, in the engine's data directory, that has a line for each backend that the directory has used.
// If it is lost, the user is asked once more before the directory goes back to one of them.
const placesName = ".furrow-backends"

func placeLine(l state.Location) string {
	l.Workspace = state.DefaultWorkspace
	return fmt.Sprintf("%x", sha256.Sum256([]byte(l.Address())))
}

func usedPlaces(root module.Root) []string {
	text, _ := os.ReadFile(root.DataPath(placesName))
	return strings.Fields(string(text))
}

// HasUsed reports whether the working directory has been initialized for this backend before.
func HasUsed(root module.Root, l state.Location) bool {
	return l.Kind() != state.Unknown && slices.Contains(usedPlaces(root), placeLine(l))
}

// NoteUse records for HasUsed a backend that the working directory is leaving.
func NoteUse(root module.Root, l state.Location) error {
	if l.Kind() == state.Unknown || HasUsed(root, l) {
		return nil
	}
	return files.Write(root.DataPath(placesName), []byte(strings.Join(append(usedPlaces(root), placeLine(l)), "\n")+"\n"), 0o600)
}
