//go:build !linux

package backend

import (
	"path/filepath"

	"furrow/internal/sys/files"
)

// lock only looks for the note that an engine writes beside a state that it has locked. On these systems the lock itself
// would end with furrow's next read of the file, or would prevent that read.
func (f localFile) lock() (unlock func() error, _ error) {
	dir, name := filepath.Split(string(f))
	if files.Exists(filepath.Join(dir, "."+name+".lock.info")) {
		return nil, f.errLocked()
	}
	return func() error { return nil }, nil
}
