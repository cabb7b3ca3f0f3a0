//go:build !linux

package relay

import "syscall"

// diesWithParent asks for nothing, since only Linux offers that.
func diesWithParent() *syscall.SysProcAttr { return nil }
