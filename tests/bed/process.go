package bed

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	runTimeout = 8 * time.Minute
	// outputTimeout is how long to wait for a command's output to close, since a child may keep it open.
	outputTimeout = 3 * time.Second
)

// Process is a command that runs in the background. It is killed when the test ends.
type Process struct {
	Cmd *exec.Cmd

	t              testing.TB
	stdout, stderr capture
	ended          chan struct{}
}

// Run runs a command and waits for it to exit.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	return Begin(t, cmd).Wait()
}

// Begin starts a command, and captures its stdout and stderr unless they are already set.
func Begin(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, t: t, ended: make(chan struct{})}
	if cmd.Stdout == nil {
		pipe := p.stdout.open(t, cmd)
		defer pipe.Close()
		cmd.Stdout = pipe
	}
	if cmd.Stderr == nil {
		pipe := p.stderr.open(t, cmd)
		defer pipe.Close()
		cmd.Stderr = pipe
	}
	cmd.WaitDelay = outputTimeout
	Check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // The status is in cmd.ProcessState.
		p.stdout.drain()
		p.stderr.drain()
		close(p.ended)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.ended
	})
	return p
}

// Output returns what the process has written so far: standard output, then standard error.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// WaitFor waits until the process has written this text.
func (p *Process) WaitFor(text string) *Process {
	p.t.Helper()
	poll(func() bool { return p.Ended() || strings.Contains(p.Output(), text) })
	if !strings.Contains(p.Output(), text) {
		p.t.Fatalf("%q never wrote %q; its output is:\n%s", p.Cmd.Args, text, p.Output())
	}
	return p
}

// Signal sends a signal to the process, but not to its children.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	Check(p.t, p.Cmd.Process.Signal(signal))
}

// Ended reports whether the process has exited, so that Wait would not block.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait waits for the process to exit.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(runTimeout):
		p.t.Fatalf("%q still runs after %v, and wrote:\n%s", p.Cmd.Args, runTimeout, p.Output())
	}
	status := p.Cmd.ProcessState.ExitCode()
	if wait, ok := p.Cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		status = 128 + int(wait.Signal())
	}
	return Result{Stdout: p.stdout.String(), Stderr: p.stderr.String(), Status: status, t: p.t, args: p.Cmd.Args}
}

// capture collects one output stream.
type capture struct {
	mu   sync.Mutex
	text bytes.Buffer
	eof  chan struct{}
}

// open returns the write end of a pipe. The command's user owns it, as in a shell, so that /dev/stdout can be opened.
func (c *capture) open(t testing.TB, cmd *exec.Cmd) *os.File {
	t.Helper()
	r, w, err := os.Pipe()
	Check(t, err)
	if attr := cmd.SysProcAttr; attr != nil && attr.Credential != nil {
		Check(t, w.Chown(int(attr.Credential.Uid), int(attr.Credential.Gid)))
	}
	c.eof = make(chan struct{})
	go func() {
		defer close(c.eof)
		defer r.Close()
		_, _ = io.Copy(c, r)
	}()
	return w
}

func (c *capture) drain() {
	if c.eof == nil {
		return
	}
	select {
	case <-c.eof:
	case <-time.After(outputTimeout):
	}
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.Write(p)
}

func (c *capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text.String()
}
