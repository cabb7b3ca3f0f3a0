//go:build !windows

package files

import (
	"os"
	"syscall"
)

// Inode returns a number that a file keeps when it is renamed, and that a copy of it does not have. It is 0 if unknown.
func Inode(path string) uint64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}
