package supervisor

import (
	"bytes"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

const (
	restartDelay = 250 * time.Millisecond
	// gatewayStopTimeout is how long a gateway may take to write its last log entries.
	gatewayStopTimeout = 2 * time.Second
)

// gateway does for the rootless backend what the gateway's unit does for the systemd backend.
type gateway struct {
	mutex   sync.Mutex
	process *os.Process
	exited  chan struct{}
	stopped bool
}

// keepRunning starts the gateway, and restarts it whenever it exits, until stop is called.
func (g *gateway) keepRunning(how *launch.Gateway) {
	for {
		g.mutex.Lock()
		if g.stopped {
			g.mutex.Unlock()
			return
		}
		cmd, err := startGateway(how)
		exited := make(chan struct{})
		if err == nil {
			g.process, g.exited = cmd.Process, exited
		}
		g.mutex.Unlock()
		if err == nil {
			_ = cmd.Wait()
		}
		close(exited)
		time.Sleep(restartDelay)
	}
}

func startGateway(how *launch.Gateway) (*exec.Cmd, error) {
	config, err := wire.Marshal(how.Config)
	if err != nil {
		return nil, err
	}
	//nolint:forbidigo // the log is in sbx's state folder, which no sandbox sees
	log, err := os.OpenFile(how.Log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := &exec.Cmd{Path: how.Program, Dir: how.Dir, Stdin: bytes.NewReader(config), Stdout: log, Stderr: os.Stderr}
	return cmd, cmd.Start()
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
	case <-time.After(gatewayStopTimeout):
		_ = g.process.Kill()
	}
}
