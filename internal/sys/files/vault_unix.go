//go:build unix

package files

import (
	"os/exec"
	"syscall"
)

// janitorScript waits until its input ends, which it does however furrow ends. It tries again because an engine may
// still be adding a file. Once the directory is gone, nothing can be written into it.
const janitorScript = `trap '' HUP INT TERM
read -r _
for try in 1 2 3 4 5; do
  [ -e "$1" ] || exit 0
  rm -rf -- "$1"
done`

// removeAtExit has dir removed when this process ends or calls release. A system without /bin/sh relies on the sweep.
func removeAtExit(dir string) (release func()) {
	janitor := &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", janitorScript, "furrow-janitor", dir},
		Dir: "/", Env: []string{"PATH=/usr/bin:/bin:/run/current-system/sw/bin"},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	input, err := janitor.StdinPipe()
	if err != nil || janitor.Start() != nil {
		return func() {}
	}
	return func() {
		_ = input.Close()
		_ = janitor.Wait()
	}
}
