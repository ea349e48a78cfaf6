//go:build linux

package proctest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runnel-dev/runnel/internal/bustest"
)

// A Process is a program that can be started again at the same address. One
// goroutine at a time may use it.
type Process struct {
	Name   string
	Args   []string
	Env    []string // Nil means the test's own.
	Addr   string
	Health string // The path that answers 200 once it is ready.
	Log    string

	Born, Ready time.Time // Of its latest start.

	t      *testing.T
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts the process, which dies with the test binary at the latest.
func (p *Process) Start() {
	out, err := os.OpenFile(p.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		p.t.Fatal(err)
	}
	defer out.Close()
	cmd, exited := exec.Command(p.Args[0], p.Args[1:]...), make(chan struct{})
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = out, out, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = p.Env
	p.Born = time.Now()
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // The state is read where it matters.
	}()
}

// AwaitReady waits until the health path answers.
func (p *Process) AwaitReady() {
	probe := http.Client{Timeout: 2 * time.Second}
	bustest.Eventually(p.t, p.Name+" is ready", func() bool {
		p.MustLive()
		res, err := probe.Get("http://" + p.Addr + p.Health)
		if err == nil && res.Body.Close() == nil && res.StatusCode == http.StatusOK {
			return true
		}
		time.Sleep(time.Since(p.Born) / 50) // So Ready is close, and a slow start is not pestered.
		return false
	})
	p.Ready = time.Now()
}

// Up starts the process and waits until it is ready.
func (p *Process) Up() {
	p.Start()
	p.AwaitReady()
}

// MustLive fails the test if the process has exited.
func (p *Process) MustLive() {
	select {
	case <-p.exited:
		p.t.Fatalf("%s exited by itself: %v", p.Name, p.cmd.ProcessState)
	default:
	}
}

func (p *Process) signal(s syscall.Signal) {
	p.MustLive()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatalf("signal %s: %v", p.Name, err)
	}
}

// Kill is kill -9.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

func (p *Process) Freeze() { p.signal(syscall.SIGSTOP) }
func (p *Process) Thaw()   { p.signal(syscall.SIGCONT) }

// Pause freezes the process for d.
func (p *Process) Pause(d time.Duration) {
	p.Freeze()
	time.Sleep(d)
	p.Thaw()
}

// Drain sends SIGTERM, after which the process must exit with 0.
func (p *Process) Drain() {
	p.signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(bustest.Patience):
		p.t.Fatalf("%s does not exit after SIGTERM", p.Name)
	}
	if !p.cmd.ProcessState.Success() {
		p.t.Errorf("%s after SIGTERM: %v", p.Name, p.cmd.ProcessState)
	}
}

func (p *Process) close() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // Fails only if it has exited.
		<-p.exited
	}
}

// Resident returns the process's resident memory in bytes.
func (p *Process) Resident() int {
	var size, pages int
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
	if err == nil {
		_, err = fmt.Sscan(string(statm), &size, &pages)
	}
	if err != nil {
		p.t.Fatal(err)
	}
	return pages * os.Getpagesize()
}

// OpenFiles counts its files and sockets.
func (p *Process) OpenFiles() int {
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.cmd.Process.Pid))
	if err != nil {
		p.t.Fatal(err)
	}
	return len(files)
}

// CPU returns the time that the process has run for, in user space and the kernel.
func (p *Process) CPU() time.Duration {
	var spent unix.Timespec
	clock := int32(^p.cmd.Process.Pid<<3 | 2) // What clock_getcpuclockid(3) gives.
	if err := unix.ClockGettime(clock, &spent); err != nil {
		p.t.Fatal(err)
	}
	return time.Duration(spent.Nano())
}
