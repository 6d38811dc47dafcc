// Package relay is the client's side of a command in a sandbox: its streams,
// its terminal and its signals. It knows nothing of backends.
package relay

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

// Streams is what a command is connected to. A stream that is nil is empty, or discards.
type Streams struct {
	In, Out, Err *os.File
	// Extra holds pipes for descriptors 3 and up. Run closes them once they are sent.
	Extra []*os.File
	// Signals passes this process's signals on to the command, and stops when that stops. One session of a process can have them.
	Signals bool
}

// ErrDetached is how Attach ends when the user types the keys for it, or leaves in another way.
var ErrDetached = errors.New("detached")

// Run runs a command over a new control connection, and returns how it ended.
// If a stream is a terminal, the command gets a new one like it.
func Run(conn *wire.Conn, run control.Run, streams Streams) (exit *control.Exit, err error) {
	s := newSession(conn, streams)
	defer func() {
		if s.close(); s.lost.Load() != nil {
			exit, err = nil, fmt.Errorf("the command's output is cut short: %w", *s.lost.Load())
		}
	}()
	pipes, err := s.connectStreams(&run, streams)
	if err != nil {
		return nil, err
	}
	err = conn.Send(control.Request{Run: &run}, append(pipes, streams.Extra...)...)
	wire.CloseAll(append(s.theirs, streams.Extra...))
	if err != nil {
		return nil, err
	}
	return s.wait()
}

// Attach connects a terminal to that of a detached sandbox. It calls accepted before it shows any output.
func Attach(conn *wire.Conn, streams Streams, accepted func()) (*control.Exit, error) {
	s := newSession(conn, streams)
	defer s.close()
	s.terminal, s.accepted = newTerminal(streams), accepted
	s.terminal.detachable = true
	if err := conn.Send(control.Request{Attach: s.terminal.size()}); err != nil {
		return nil, err
	}
	return s.wait()
}

type session struct {
	conn     *wire.Conn
	signals  <-chan os.Signal
	terminal *terminal
	accepted func()
	// theirs holds the sandbox's ends of the pipes that were made here.
	theirs []*os.File
	// finishers run after the command's end, to deliver what is under way.
	finishers []func()
	// lost is why output could not be delivered, which the command may never have noticed.
	lost atomic.Pointer[error]
}

func newSession(conn *wire.Conn, streams Streams) *session {
	s := &session{conn: conn}
	if streams.Signals {
		s.signals = takeSignals()
	}
	return s
}

func (s *session) close() {
	wire.CloseAll(s.theirs)
	if s.terminal != nil {
		s.terminal.close()
	}
	if s.signals != nil {
		go releaseSignals() // which takes longer than most finishers
	}
	for _, finish := range s.finishers { // last, since a slow reader holds them up
		finish()
	}
}

type arrival struct {
	control.Event
	files []*os.File
}

func (s *session) receive() <-chan arrival {
	arrivals := make(chan arrival, 4)
	go func() {
		defer close(arrivals)
		for {
			var next arrival
			var err error
			if next.files, err = s.conn.ReceiveFiles(&next.Event); err != nil {
				return
			}
			if arrivals <- next; next.Exit != nil || next.Failure != nil {
				return
			}
		}
	}()
	return arrivals
}

func (s *session) wait() (*control.Exit, error) {
	var left <-chan struct{}
	for arrivals := s.receive(); ; {
		select {
		case number := <-s.signals:
			if s.attached() && number != unix.SIGWINCH {
				return nil, ErrDetached
			}
			s.forward(number)
		case <-left:
			if s.attached() {
				return nil, ErrDetached
			}
			s.forward(unix.SIGHUP)
		case event, open := <-arrivals:
			switch {
			case !open:
				return &control.Exit{Status: launch.StatusKilled, Reason: control.ReasonKilled}, nil
			case event.Failure != nil:
				return nil, event.Failure
			case event.Exit != nil:
				if s.terminal != nil {
					s.terminal.tidied = event.Exit.Status <= 128 && event.Exit.Reason == control.ReasonExit
				}
				return event.Exit, nil
			case event.Stopped:
				s.suspend()
			case len(event.files) == 1 && s.terminal != nil:
				if s.attached() {
					s.accepted()
				}
				left = s.terminal.start(event.files[0], func() { s.forward(unix.SIGWINCH) })
			}
		}
	}
}

func (s *session) attached() bool { return s.terminal != nil && s.terminal.detachable }

func (s *session) forward(received os.Signal) {
	switch number, _ := received.(unix.Signal); number {
	case unix.SIGPIPE:
	case unix.SIGWINCH:
		if s.terminal != nil {
			_ = s.conn.Send(control.Order{Resize: s.terminal.size()})
		}
	case unix.SIGHUP:
		_ = s.conn.CloseWrite() // the sandbox takes it as a hang-up, and says how it ended
	default:
		_ = s.conn.Send(control.Order{Signal: int(number)})
	}
}
