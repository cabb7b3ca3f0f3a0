//go:build unix

package proc

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// child is a started program.
//
// An engine takes a second interrupt as an order to quit without saving, so each must arrive once. In the foreground of
// a terminal the child shares furrow's process group, since it may have to ask for a password, and Ctrl-C reaches it
// directly. Anywhere else it has a group of its own, which no signal reaches unless furrow passes it on.
type child struct {
	pid     int
	shared  bool
	durable bool
	keeper  *exec.Cmd
	orders  io.WriteCloser
}

const systemPath = "PATH=/usr/bin:/bin:/run/current-system/sw/bin"

// keeperScript outlives a furrow that is killed. When its input ends without the word "done", it interrupts the child
// (unless that has happened) and drains the child's output, so that the child can go on to save its state.
const keeperScript = `trap '' HUP INT TERM
signal=INT
while read -r order; do
  [ "$order" = done ] && exit
  signal=0
done
kill -s $signal -- "$1"
cat <&3 >/dev/null &
cat <&4 >/dev/null`

func start(cmd *exec.Cmd, durable bool, stdout, stderr *os.File) (*child, error) {
	c := &child{shared: inForeground(), durable: durable}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: !c.shared}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c.pid = cmd.Process.Pid
	if durable && stdout != nil && stderr != nil {
		c.keep(stdout, stderr)
	}
	return c, nil
}

// keep starts the keeper. A system without /bin/sh goes without one.
func (c *child) keep(stdout, stderr *os.File) {
	keeper := &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", keeperScript, "furrow-keeper", strconv.Itoa(c.target())},
		Dir: "/", Env: []string{systemPath},
		ExtraFiles: []*os.File{stdout, stderr}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	orders, err := keeper.StdinPipe()
	if err == nil && keeper.Start() == nil {
		c.keeper, c.orders = keeper, orders
	}
}

func inForeground() bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(tty) }()
	group, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

func (c *child) target() int {
	if c.shared {
		return c.pid
	}
	return -c.pid
}

func (c *child) order(word string) {
	if c.keeper != nil {
		_, _ = io.WriteString(c.orders, word+"\n")
	}
}

// interrupt asks the child to stop. received is the signal that furrow got, or nil.
func (c *child) interrupt(received os.Signal) {
	c.order("stopping")
	switch {
	case c.shared && received == os.Interrupt: // the terminal has sent it
	case c.durable || received == os.Interrupt: // an engine's providers ignore SIGINT, but die of SIGTERM
		_ = unix.Kill(c.target(), unix.SIGINT)
	default:
		_ = unix.Kill(c.target(), unix.SIGTERM)
	}
}

func (c *child) insist() {
	if c.durable {
		_ = unix.Kill(c.target(), unix.SIGINT)
	} else {
		_ = unix.Kill(c.target(), unix.SIGKILL)
	}
}

func (c *child) release() {
	if c.keeper != nil {
		c.order("done")
		_ = c.keeper.Wait()
	}
}

// exitStatus reports death by a signal as a shell does.
func exitStatus(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// hasUnread reports whether a read from the pipe would return at once.
func hasUnread(pipe *os.File) bool {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return false
	}
	ready := 0
	_ = conn.Control(func(fd uintptr) {
		ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	})
	return ready > 0
}

// drain starts a reader that outlives furrow, and ends when the pipe does. Without one, a background process that writes
// to the pipe would die of SIGPIPE.
func drain(pipe *os.File) {
	reader := &exec.Cmd{
		Path: "/bin/sh", Args: []string{"sh", "-c", "exec cat"}, Dir: "/", Env: []string{systemPath},
		Stdin: pipe, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if reader.Start() == nil {
		go func() { _ = reader.Wait() }()
	}
}

// CanPrompt reports whether a child process may ask the user something, as git and ssh do for a password.
func CanPrompt() bool { return inForeground() }
