package files

import (
	"io/fs"
	"os"
)

// writeSynced does without renameio, whose only writer for Windows truncates the old file and follows links.
func writeSynced(path string, data []byte, mode fs.FileMode) error {
	return replace(path, data, mode, (*os.File).Sync)
}
