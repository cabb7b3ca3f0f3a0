package proc

import (
	"os"
	"os/exec"
)

// child is a started program. It shares furrow's console, which delivers Ctrl-C to it. Windows has no other way to ask
// a program to stop, so one that holds state is left to finish.
type child struct {
	process *os.Process
	durable bool
}

func start(cmd *exec.Cmd, durable bool, _, _ *os.File) (*child, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &child{process: cmd.Process, durable: durable}, nil
}

func (c *child) interrupt(received os.Signal) {
	if received == nil {
		c.insist()
	}
}

func (c *child) insist() {
	if !c.durable {
		_ = c.process.Kill()
	}
}

func (c *child) release() {}

func exitStatus(state *os.ProcessState) int { return state.ExitCode() }

func hasUnread(*os.File) bool { return false }

func drain(*os.File) {}

// CanPrompt reports whether a child process may ask the user something. On Windows it may always open a dialog.
func CanPrompt() bool { return true }
