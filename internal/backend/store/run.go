package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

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
	// stopPatience is sbx-init's own grace between SIGTERM and SIGKILL, and some more.
	stopPatience = 15 * time.Second
)

// TooMany is the refusal at MaxRunning.
func TooMany() error {
	return fail.New(fail.Denied, "you have %d sandboxes running, which is the limit", MaxRunning).
		WithHint("`sbxctl list` shows them, and `sbxctl stop` ends one")
}

// Describe fills in what a record says of the plan.
func Describe(p *plan.Plan, r record.Record) record.Record {
	label := p.Command.Label
	if label == "" {
		label = text.Shell(p.Command.Args...)
	}
	if len(label) > maxLabel {
		label = strings.ToValidUTF8(label[:maxLabel], "") + "..."
	}
	r.ID, r.Project, r.ProjectKey, r.Dir, r.Command = p.ID, text.Line(p.Project.Name), p.Project.Key, p.Project.Dir, text.Line(label)
	r.Network, r.Detached, r.Review, r.Ask = string(p.Network.Mode), p.Detach, p.Review, p.Network.Ask
	r.PolicyDigest, r.AdminDigest, r.Started = text.Line(p.Digest), p.Bounds.Digest, record.Now()
	return r
}

// Begin makes a new sandbox's record, folder and control socket. It returns what
// the keeper gets: the listener and the locked record. After an error, call Abandon.
func (s Store) Begin(r record.Record) ([]*os.File, error) {
	// The record comes first: a folder without a locked record is litter to Sweep.
	locked, err := s.createRecord(r)
	if err != nil {
		return nil, err
	}
	listener, err := s.createRun(r.ID, r.UID)
	if err != nil {
		locked.Close()
		return nil, fmt.Errorf("cannot make the sandbox's folder: %w", err)
	}
	return []*os.File{listener, locked}, nil
}

func (s Store) createRecord(r record.Record) (*os.File, error) {
	dir := s.recordsDir(r.UID)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the run's record: %w", err)
	}
	draft := filepath.Join(dir, draftPrefix+r.ID)
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot make the run's record: %w", err)
	}
	if err = errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX), record.Begin(file, r)); err == nil {
		err = os.Rename(draft, s.recordPath(r.UID, r.ID))
	}
	if err != nil {
		file.Close()
		return nil, errors.Join(err, os.Remove(draft))
	}
	return file, nil
}

func (s Store) createRun(id string, uid uint32) (*os.File, error) {
	if err := os.MkdirAll(s.RunDir(id), 0o700); err != nil {
		return nil, err
	}
	// The socket is made where nobody can reach it, and moved out once it is the user's alone.
	draft := filepath.Join(s.RunDir(id), "control")
	listener, err := Listen(draft)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Chmod(draft, 0o600), os.Chown(draft, int(uid), -1), os.Rename(draft, s.Socket(id))); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// Listen makes a unix listener at a path that may be longer than an address can be.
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
	if err := errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: name}), unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Remove takes away the folder and socket of a sandbox that has ended.
func (s Store) Remove(id string) {
	_ = os.Remove(s.Socket(id))
	_ = os.RemoveAll(s.RunDir(id))
}

// Abandon takes away all of a sandbox that did not start.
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
		return nil, fail.New(fail.NotFound, "the sandbox %s is not running", id).WithHint("`sbxctl show %s` says how it ended", id)
	}
	return conn, err
}

// Stop asks a sandbox to end, and reports whether it did so in time.
func (s Store) Stop(id string) bool {
	conn, err := s.Dial(id)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(stopPatience))
	var event control.Event
	return conn.Send(control.Request{Stop: true}) == nil && conn.Receive(&event) == nil && event.Exit != nil
}
