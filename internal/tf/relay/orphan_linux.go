package relay

import "syscall"

// diesWithParent keeps a provider from outliving a server that was itself killed.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
