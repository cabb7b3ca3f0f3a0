//go:build unix

package relay

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// stampFile returns a text that differs after any write to a file, and the time of the last one. It includes the time of
// the inode's last change, which no program can set back.
func stampFile(path string) (stamp string, changed time.Time, _ error) {
	var s unix.Stat_t
	if err := unix.Stat(path, &s); err != nil {
		return "", changed, fmt.Errorf("%s: %w", path, err)
	}
	return fmt.Sprint(s.Dev, s.Ino, s.Size, s.Mtim.Nano(), s.Ctim.Nano()), time.Unix(s.Ctim.Unix()), nil
}
