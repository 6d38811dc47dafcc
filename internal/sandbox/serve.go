package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"strings"
	"time"

	"sbx/internal/model/fail"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"

	"golang.org/x/sys/unix"
)

const requestTimeout = 10 * time.Second

func (s *sandbox) serve() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			time.Sleep(100 * time.Millisecond) // out of descriptors; some may be closed soon
			continue
		}
		go func() {
			client := &wire.Conn{UnixConn: conn.(*net.UnixConn)}
			defer client.Close()
			if err := s.handle(client); err != nil {
				tell(client, control.Event{Failure: fail.From(err)})
			}
		}()
	}
}

func (s *sandbox) handle(client *wire.Conn) error {
	// The kernel gives pid 0 for a peer outside this PID namespace, so any other peer is inside the sandbox.
	peer, err := client.Peer()
	if err != nil || peer.Pid != 0 {
		return fail.New(fail.Denied, "a sandbox cannot control itself")
	}
	var request control.Request
	_ = client.SetReadDeadline(time.Now().Add(requestTimeout))
	files, err := client.ReceiveFiles(&request)
	if err != nil {
		return fmt.Errorf("cannot read the request: %w", err)
	}
	_ = client.SetReadDeadline(time.Time{})
	defer wire.CloseAll(files)
	if err := onlyPipes(files); err != nil {
		return err
	}
	s.reportEntry(&request, peer.Uid)
	switch {
	case request.Run != nil:
		return s.serveRun(client, request.Run, files)
	case request.Attach != nil:
		return s.serveAttach(client, request.Attach)
	case request.Put != "" && len(files) == 1:
		return servePut(client, request.Put, files[0])
	case request.Stop:
		s.requestEnd(stopGrace, func() {
			s.waiting[client] = true
			s.end(control.ReasonStopped, unix.SIGTERM, stopGrace)
		})
		_, _ = io.Copy(io.Discard, client)
		return nil
	case request.Wait:
		_, _ = io.Copy(io.Discard, client)
		return nil
	case request.Ring:
		return s.ring()
	case request.Gateway:
		return s.serveGateway(client)
	case request.Sync != nil:
		return s.serveSync(client, request.Sync)
	case request.Ports:
		return s.servePorts(client)
	case request.Secrets:
		return s.serveSecrets(client)
	case request.Dial != 0:
		return serveDial(client, request.Dial)
	}
	return errors.New("this sandbox does not know the request")
}

// onlyPipes refuses any descriptor that the sandbox could open again with more rights.
func onlyPipes(files []*os.File) error {
	for _, file := range files {
		var stat unix.Statfs_t
		if err := unix.Fstatfs(wire.Descriptor(file), &stat); err != nil || stat.Type != unix.PIPEFS_MAGIC {
			return fail.New(fail.Denied, "only pipes can be passed into a sandbox")
		}
	}
	return nil
}

// onMain runs work on the main thread, once commands may run, and waits for it.
func (s *sandbox) onMain(work func() error) error {
	<-s.allowed
	done := make(chan error, 1)
	s.work <- func() { done <- work() }
	return <-done
}

// follow applies a client's signals and resizes on the main thread until the client disconnects.
func (s *sandbox) follow(client *wire.Conn, apply func(control.Update)) {
	for {
		var update control.Update
		if client.Receive(&update) != nil {
			return
		}
		s.work <- func() { apply(update) }
	}
}

// servePut copies a file into /tmp. It never replaces a file or follows a link that the agent left in /tmp.
func servePut(client *wire.Conn, name string, content *os.File) error {
	name = path.Base(name)
	stem, extension := strings.TrimSuffix(name, path.Ext(name)), path.Ext(name)
	if stem == "" { // a dotfile
		stem, extension = name, ""
	}
	for attempt := 2; attempt < 10000; attempt++ {
		file, err := os.OpenFile("/tmp/"+name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, os.ErrExist) {
			name = fmt.Sprintf("%s-%d%s", stem, attempt, extension)
			continue
		} else if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		if err = errors.Join(err, file.Close()); err != nil {
			return errors.Join(err, os.Remove(file.Name()))
		}
		return client.Send(control.Event{Path: file.Name()})
	}
	return errors.New("/tmp holds too many files of that name")
}
