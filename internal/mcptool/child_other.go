//go:build !unix

package mcptool

import (
	"os/exec"
	"syscall"
)

func isolate(*exec.Cmd) {}

func signalAll(cmd *exec.Cmd, _ syscall.Signal) {
	_ = cmd.Process.Kill() // Fails if it has ended.
}
