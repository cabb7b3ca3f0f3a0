package backend

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/tf/state"
)

// homePath resolves a path in one of the settings in which the engine also expands a leading "~".
func homePath(ref state.Location, path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		return filepath.Join(cmp.Or(ref.Env["HOME"], ref.Env["USERPROFILE"]), rest)
	}
	return ref.Path(path)
}

// fileOrText returns the content of the file that text names, or else text.
func fileOrText(ref state.Location, text string) string {
	if content, err := os.ReadFile(homePath(ref, text)); err == nil {
		return string(content)
	}
	return text
}
