package sandbox

import (
	"errors"
	"net"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/internal/sandbox/netns"
	"sbx/internal/sandbox/rootfs"
)

const (
	// stopGrace is the time between SIGTERM and SIGKILL, and hangupGrace that after SIGHUP.
	stopGrace   = 10 * time.Second
	hangupGrace = time.Second
	// clientPatience is how long a sandbox waits for the sbxctl that started it.
	clientPatience = 10 * time.Second
)

// sandbox is the state of PID 1.
type sandbox struct {
	keeper       *wire.Conn
	listener     net.Listener
	plan         *plan.Plan
	devpts       int
	root         *rootfs.Root
	sockets      *netns.Sockets
	gatewayDelay time.Duration

	// work carries all that touches the fields below to the main thread.
	work      chan func()
	signals   chan os.Signal
	trapped   chan struct{}
	running   chan struct{} // closed once a command does
	allowed   chan struct{} // closed once commands may run
	serving   chan *fail.Error
	covers    chan plan.Mount
	usedRelay atomic.Bool

	processes map[int]*process
	main      *process
	console   *console
	// waiting holds the clients to tell how the sandbox ended.
	waiting map[*wire.Conn]bool
	// exit is set once the sandbox begins to end.
	exit     *control.Exit
	reported bool
}

func newSandbox(keeper *wire.Conn) *sandbox {
	s := &sandbox{
		keeper: keeper, work: make(chan func(), 16), signals: make(chan os.Signal, 1),
		trapped: make(chan struct{}), allowed: make(chan struct{}), running: make(chan struct{}),
		serving: make(chan *fail.Error, 1), covers: make(chan plan.Mount, 64),
		processes: map[int]*process{}, waiting: map[*wire.Conn]bool{},
	}
	// Each of these only makes PID 1 look for ended children.
	go func() {
		unignoreSignals()
		signal.Notify(s.signals, unix.SIGCHLD, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT)
		close(s.trapped)
	}()
	return s
}

func (s *sandbox) run() {
	if s.plan.Limits.Tasks > 0 {
		ReserveThreads()
	}
	go s.serve()
	go s.obeyKeeper()
	go s.announce()
	go s.mend()
	<-s.trapped
	for {
		select {
		case work := <-s.work:
			work()
		case <-s.signals:
			s.reap()
		}
	}
}

// ReserveThreads leaves idle threads behind, since the runtime dies if it needs
// a new one while a fork loop holds every task of the limit.
func ReserveThreads() {
	for range 6 {
		go func() { _ = unix.Nanosleep(&unix.Timespec{Nsec: int64(20 * time.Millisecond)}, nil) }()
	}
}

func (s *sandbox) after(delay time.Duration, work func()) {
	time.AfterFunc(delay, func() { s.work <- work })
}

// announce reports that the sandbox stands, and asks for the gateway when that is due.
func (s *sandbox) announce() {
	eager := len(s.plan.Network.Publish) > 0 && s.plan.Network.Mode != plan.ModeHost
	if eager {
		if failure := s.awaitGateway(); failure != nil {
			_ = s.keeper.Send(launch.Report{Failure: failure})
			os.Exit(0)
		}
	}
	_ = s.keeper.Send(launch.Report{Ready: true})
	if !eager && len(s.sockets.Files) > 0 {
		s.awaitTraffic()
		s.work <- func() {
			if !s.reported {
				_ = s.keeper.Send(launch.Report{WantGateway: true})
			}
		}
	}
}

func (s *sandbox) obeyKeeper() {
	for {
		var order launch.Order
		if s.keeper.Receive(&order) != nil {
			os.Exit(launch.StatusKilled) // the kernel ends everything inside with PID 1
		}
		switch {
		case order.Go:
			s.work <- s.begin
		case order.Stop:
			s.work <- func() { s.end(control.ReasonStopped, unix.SIGTERM, stopGrace) }
		case order.Mount != nil:
			s.covers <- *order.Mount
		case order.Ended != nil:
			s.work <- func() { s.farewell(order.Ended) }
		}
	}
}

func (s *sandbox) begin() {
	close(s.allowed)
	if limit := s.plan.Limits.Runtime; limit > 0 {
		s.after(limit, func() { s.end(control.ReasonRuntime, unix.SIGTERM, stopGrace) })
	}
	if s.plan.Detach {
		s.runDetached()
		return
	}
	s.after(clientPatience, func() {
		if s.main == nil {
			s.end(control.ReasonHangup, unix.SIGKILL, 0)
		}
	})
}

// end signals every process, and kills those that are left after the grace.
func (s *sandbox) end(reason string, first unix.Signal, grace time.Duration) {
	if s.exit == nil {
		s.exit = &control.Exit{Status: launch.StatusRefused, Reason: reason}
	}
	_ = unix.Kill(-1, first)
	if first != unix.SIGKILL {
		_ = unix.Kill(-1, unix.SIGCONT)
		s.after(grace, func() { _ = unix.Kill(-1, unix.SIGKILL) })
	}
	s.reap()
}

func (s *sandbox) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) && s.exit != nil && !s.reported {
			s.reported = true
			s.exit.UsedGateway = s.usedRelay.Load()
			_ = s.keeper.Send(launch.Report{Ended: s.exit})
		}
		if pid <= 0 {
			return
		}
		if p := s.processes[pid]; p != nil {
			s.changed(p, status)
		}
	}
}

func (s *sandbox) changed(p *process, status unix.WaitStatus) {
	if status.Stopped() {
		p.stopped()
		return
	}
	delete(s.processes, p.pid)
	code := status.ExitStatus()
	if status.Signaled() {
		code = 128 + int(status.Signal())
	}
	p.ended()
	switch {
	case p != s.main:
		p.tellExit(&control.Exit{Status: code, Reason: control.ReasonExit})
	case s.exit == nil:
		s.exit = &control.Exit{Status: code, Reason: control.ReasonExit}
		_ = unix.Kill(-1, unix.SIGKILL)
	default:
		s.exit.Status = code
	}
}

func (s *sandbox) farewell(exit *control.Exit) {
	if s.console != nil {
		s.console.flush()
	}
	for client := range s.waiting {
		tell(client, control.Event{Exit: exit})
	}
	os.Exit(0)
}

// tell never lets a client that does not read hold up the sandbox.
func tell(client *wire.Conn, event control.Event, files ...*os.File) {
	_ = client.SetWriteDeadline(time.Now().Add(time.Second))
	if client.Send(event, files...) != nil {
		client.Close()
	}
}
