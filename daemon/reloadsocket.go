package daemon

import (
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/proto/wire"
)

// This file has the socket on which root asks for a reload and learns the result. A method on the bus would queue
// behind whatever users send.

// reloadReplyTimeout leaves time for a reload that is already in progress.
const reloadReplyTimeout = 6 * reloadTimeout

type (
	reloadRequest struct{}
	reloadReply   struct{ Failure *fail.Error }
)

// Reload asks the running sbxd to apply the administrator's policy, and waits for the result.
func Reload() error {
	conn, err := wire.Dial(paths.ReloadSocket)
	if err != nil {
		return fail.New(fail.Failed, "cannot reach sbxd: %v", err).
			WithHint("sudo systemctl start sbxd && sudo systemctl reload sbxd")
	}
	defer conn.Close()
	var reply reloadReply
	err = errors.Join(conn.SetDeadline(time.Now().Add(reloadReplyTimeout)), conn.Send(reloadRequest{}))
	if err == nil {
		err = conn.Receive(&reply)
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether the policy was applied: %w", err)
	case reply.Failure != nil:
		return fmt.Errorf("cannot apply the policy: %w", reply.Failure)
	}
	return nil
}

// listenForReloads replaces the socket of an earlier sbxd, unless that is still running.
func listenForReloads() (*net.UnixListener, error) {
	if conn, err := wire.Dial(paths.ReloadSocket); err == nil {
		conn.Close()
		return nil, errAlreadyRunning
	}
	_ = os.Remove(paths.ReloadSocket)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: paths.ReloadSocket})
	if err == nil {
		err = os.Chmod(paths.ReloadSocket, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen for reloads: %w", err)
	}
	return listener, nil
}

func (all *sandboxes) serveReloads(listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			log.Printf("cannot accept a reload: %v", err)
			time.Sleep(time.Second) // sbxd may be out of descriptors for now
			continue
		}
		go all.answerReload(&wire.Conn{UnixConn: conn})
	}
}

func (all *sandboxes) answerReload(conn *wire.Conn) {
	defer conn.Close()
	// Under a loose umask, a user could have connected before the socket's mode was set.
	if peer, err := conn.Peer(); err != nil || peer.Uid != 0 {
		return
	}
	if err := conn.Receive(new(reloadRequest)); err == nil {
		_ = conn.Send(reloadReply{fail.From(all.reload())})
	}
}

// reloadOnSignal has nobody to answer, so it logs a failure.
func (all *sandboxes) reloadOnSignal() {
	if err := all.reload(); err != nil {
		log.Printf("cannot apply the policy: %v", err)
	}
}
