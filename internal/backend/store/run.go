package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/host/atomicfile"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/proto/control"
	"sbx/internal/proto/wire"
)

// MaxRunning is how many sandboxes one user may have at once, on each backend.
const MaxRunning = 256

const (
	maxLabel = 256
	// stopTimeout is a little longer than PID 1's grace periods, for the commands and then for the containers.
	stopTimeout = 18 * time.Second
)

// TooMany is the error for a user who has reached MaxRunning.
func TooMany() error {
	return fail.New(fail.Denied, "you have %d sandboxes running, which is the limit", MaxRunning).
		WithHint("`sbxctl list` shows them, and `sbxctl stop` ends one")
}

// Describe fills in the fields of a record that come from the plan.
func Describe(p *plan.Plan, r record.Record) record.Record {
	label := p.Command.Label
	if label == "" {
		label = text.Shell(p.Command.Args...)
	}
	if len(label) > maxLabel {
		label = strings.ToValidUTF8(label[:maxLabel], "") + "..."
	}
	r.ID = p.ID
	r.Project, r.ProjectKey, r.Dir = text.Line(p.Project.Name), p.Project.Key, p.Project.Dir
	r.MainDir = p.Project.Main
	r.Command = text.Line(label)
	r.Network = string(p.Network.Mode)
	r.Detached, r.Review, r.Ask = p.Detach, p.Review, p.Network.Ask
	r.PolicyDigest, r.AdminDigest = text.Line(p.Digest), p.Bounds.Digest
	r.Release = record.Release
	r.Started = record.Now()
	return r
}

// Begin creates a new sandbox's record, folder and control socket. It returns the files
// for the supervisor: the listener, the locked record and the listener for updates.
// After an error, call Abandon.
func (s Store) Begin(r record.Record) ([]*os.File, error) {
	// The record comes first: a folder without a locked record is taken for a leftover, and removed.
	locked, err := s.createRecord(r)
	if err != nil {
		return nil, err
	}
	listener, err := s.createRun(r.ID, r.UID)
	if err != nil {
		locked.Close()
		return nil, fmt.Errorf("cannot create the sandbox's folder: %w", err)
	}
	updates, err := Listen(s.supervisorSocket(r.ID))
	if err != nil {
		wire.CloseAll([]*os.File{listener, locked})
		return nil, fmt.Errorf("cannot create the supervisor's socket: %w", err)
	}
	return []*os.File{listener, locked, updates}, nil
}

// createRecord returns the record open for appending. It is locked before it gets its name, because an unlocked
// record stands for a sandbox that has ended.
func (s Store) createRecord(r record.Record) (*os.File, error) {
	if err := os.MkdirAll(s.recordsDir(r.UID), 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the run's record: %w", err)
	}
	var locked *os.File
	err := atomicfile.WriteFunc(s.recordPath(r.UID, r.ID), atomicfile.Options{Perm: 0o600}, func(temp *os.File) error {
		var err error
		locked, err = os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", temp.Fd()), os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		return errors.Join(unix.Flock(int(locked.Fd()), unix.LOCK_EX), record.Begin(locked, r))
	})
	if err != nil {
		locked.Close()
		return nil, fmt.Errorf("cannot create the run's record: %w", err)
	}
	return locked, nil
}

func (s Store) createRun(id string, uid uint32) (*os.File, error) {
	if err := os.MkdirAll(s.RunDir(id), 0o700); err != nil {
		return nil, err
	}
	// The socket is created where nobody can reach it, and moved out once only the user can connect to it.
	temp := filepath.Join(s.RunDir(id), "control")
	listener, err := Listen(temp)
	if err != nil {
		return nil, err
	}
	err = errors.Join(os.Chmod(temp, 0o600), os.Chown(temp, int(uid), -1))
	if err == nil {
		err = os.Rename(temp, s.Socket(id))
	}
	if err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// Listen creates a unix listener at a path that may be too long for a socket address.
func Listen(path string) (*os.File, error) {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path))
	err = errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: name}), unix.Listen(fd, unix.SOMAXCONN))
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Remove removes the folder and socket of a sandbox that has ended.
func (s Store) Remove(id string) {
	_ = os.Remove(s.Socket(id))
	_ = os.RemoveAll(s.RunDir(id))
}

// Abandon removes every file of a sandbox that did not start.
func (s Store) Abandon(uid uint32, id string) {
	s.Remove(id)
	s.removeRecord(uid, id)
}

// Dial connects to a sandbox's control socket.
func (s Store) Dial(id string) (*wire.Conn, error) {
	if !plan.ValidID(id) {
		return nil, NoSandbox(id)
	}
	conn, err := wire.Dial(s.Socket(id))
	switch {
	case errors.Is(err, unix.EACCES):
		return nil, NoSandbox(id)
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ECONNREFUSED):
		return nil, notRunning(id)
	}
	return conn, err
}

func notRunning(id string) error {
	return fail.New(fail.NotFound, "the sandbox %s is not running", id).
		WithHint("`sbxctl show %s` says how it ended", id)
}

// Stop asks a sandbox to end, and reports whether it did so in time.
func (s Store) Stop(id string) bool {
	conn, err := s.Dial(id)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(stopTimeout))
	var event control.Event
	return conn.Send(control.Request{Stop: true}) == nil && conn.Receive(&event) == nil && event.Exit != nil
}
