//go:build unix

package mcptool

import (
	"os/exec"
	"syscall"
)

// isolate gives the child a process group. A terminal's interrupt then spares
// it while the runner drains, and what it starts can be ended with it.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func signalAll(cmd *exec.Cmd, sig syscall.Signal) {
	_ = syscall.Kill(-cmd.Process.Pid, sig) // Fails if all have ended.
}
