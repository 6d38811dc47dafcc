package supervisor

import (
	"errors"
	"os"
	"sync"

	"sbx/internal/proto/handoff"
	"sbx/internal/proto/wire"
)

// child is a child process, and the socket to it.
type child struct {
	*wire.Conn
	// process is nil until its pid is known.
	process *os.Process
	waiting sync.Once
}

func adopt(inherited handoff.Inherited) (*supervisor, error) {
	if inherited.Backend == 0 {
		return nil, errors.New("there are none: this is a part of sbx, which `sbxctl start` runs")
	}
	var failures []error
	adoptChild := func(socket, pid int) *child {
		conn, err := wire.FromFile(os.NewFile(uintptr(socket), "socket"))
		failures = append(failures, err)
		c := &child{Conn: conn}
		c.setPID(pid)
		return c
	}
	s := &supervisor{
		backend:     adoptChild(inherited.Backend, 0).Conn,
		init:        adoptChild(inherited.Init, 0),
		mountHelper: adoptChild(inherited.MountHelper, inherited.MountHelperPID),
	}
	if inherited.Layers != 0 {
		s.layers = adoptChild(inherited.Layers, inherited.LayersPID)
	}
	return s, errors.Join(failures...)
}

func (c *child) setPID(pid int) {
	if pid != 0 {
		c.process, _ = os.FindProcess(pid) // it never fails on Linux
	}
}

// wait returns once the child has exited. Any number of goroutines may call it.
func (c *child) wait() {
	if c.process != nil {
		c.waiting.Do(func() { _, _ = c.process.Wait() })
	}
}

// kill returns once the child has exited. It does nothing for a nil child.
func (c *child) kill() {
	if c == nil {
		return
	}
	if c.process != nil {
		_ = c.process.Kill()
	}
	c.Close() // which ends a child whose pid is not known
	c.wait()
}
