package supervisor

import (
	"os"
	"sync"
	"syscall"
	"time"

	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

const (
	restartDelay = 250 * time.Millisecond
	// lastWords is how long a gateway may take to write its counts at the end.
	lastWords = 2 * time.Second
)

// gateway does for the rootless backend what the gateway's unit does for the other.
type gateway struct {
	mutex   sync.Mutex
	process *os.Process
	exited  chan struct{}
	stopped bool
}

func (g *gateway) supervise(rootless *launch.Rootless) {
	for {
		g.mutex.Lock()
		if g.stopped {
			g.mutex.Unlock()
			return
		}
		process, err := startGateway(rootless)
		exited := make(chan struct{})
		g.process, g.exited = process, exited
		g.mutex.Unlock()
		if err == nil {
			_, _ = process.Wait()
		}
		close(exited)
		time.Sleep(restartDelay)
	}
}

func startGateway(rootless *launch.Rootless) (*os.Process, error) {
	orders, err := wire.Marshal(rootless.Gateway)
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(rootless.Log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	input, feed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	go func() {
		defer feed.Close()
		_, _ = feed.Write(orders)
	}()
	return os.StartProcess(rootless.Program, []string{"sbx-gateway"}, &os.ProcAttr{
		Dir: rootless.Dir, Files: []*os.File{input, log, os.Stderr},
	})
}

func (g *gateway) stop() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.stopped = true
	if g.process == nil {
		return
	}
	_ = g.process.Signal(syscall.SIGTERM)
	select {
	case <-g.exited:
	case <-time.After(lastWords):
		_ = g.process.Kill()
	}
}
