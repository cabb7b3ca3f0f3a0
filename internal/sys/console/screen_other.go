//go:build !windows

package console

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// enableEscapes prepares a terminal for ANSI escape sequences, and reports whether it understands them.
func enableEscapes(*os.File) bool { return true }

func readerLeft(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe)
}
