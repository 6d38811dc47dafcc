package sandbox

import (
	"errors"
	"net"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/host/attributes"
	"sbx/internal/host/threads"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/internal/sandbox/netns"
)

const (
	// stopGrace is the time between SIGTERM and SIGKILL, and hangupGrace the time between SIGHUP and SIGKILL.
	stopGrace   = 10 * time.Second
	hangupGrace = time.Second
	// abortGrace is how long an abort waits for the main thread.
	abortGrace = 100 * time.Millisecond
	// clientTimeout is how long a sandbox waits for the sbxctl that started it.
	clientTimeout = 10 * time.Second
	spareThreads  = 6
	// workQueue has room for every path that the supervisor can flag, so that those cannot hold up an abort.
	workQueue = 256
)

// sandbox is the state of PID 1.
type sandbox struct {
	supervisor *wire.Conn
	listener   net.Listener
	plan       *plan.Plan
	devpts     int
	sockets    *netns.Sockets
	events     events
	created    time.Time

	// allowed is closed once commands may run.
	allowed     chan struct{}
	gateway     *gatewayLink
	usedGateway atomic.Bool

	// work carries functions to the main thread. Only they may touch the fields below.
	work      chan func()
	processes map[int]*process
	main      *process
	engine    engine
	console   *console
	windows   []window
	// waiting holds the clients to tell how the sandbox ended.
	waiting map[*wire.Conn]bool
	// untold holds the flagged paths that no client has been told of.
	untold []string
	// barriers holds the work that waits for the supervisor to catch up, by its number.
	barriers    map[uint64]func()
	lastBarrier uint64
	// exit is set once the sandbox begins to end.
	exit     *control.Exit
	reported bool
}

func newSandbox(supervisor *wire.Conn) *sandbox {
	return &sandbox{
		supervisor: supervisor,
		created:    time.Now(),
		allowed:    make(chan struct{}),
		gateway:    newGatewayLink(),
		work:       make(chan func(), workQueue),
		processes:  map[int]*process{},
		waiting:    map[*wire.Conn]bool{},
		barriers:   map[uint64]func(){},
	}
}

func (s *sandbox) run() {
	if s.plan.Limits.Tasks > 0 {
		threads.Reserve(spareThreads)
	}
	attributes.UnignoreSignals()
	// None of these signals ends PID 1. Each only makes it look for children that have exited.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGCHLD, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT)
	go s.followSupervisor()
	for {
		select {
		case work := <-s.work:
			work()
		case <-signals:
			// If requestEnd has killed the processes, its request holds the reason.
			for range len(s.work) {
				work := <-s.work
				work()
			}
			s.reap()
		}
	}
}

func (s *sandbox) after(delay time.Duration, work func()) {
	time.AfterFunc(delay, func() { s.work <- work })
}

// requestEnd has the main thread run end, and kills every process after the grace period even if it has not.
// That thread waits for each command that it starts, and the sandbox can stop such a command to keep it waiting.
func (s *sandbox) requestEnd(grace time.Duration, end func()) {
	if s.plan.Containers {
		grace += plan.EngineGrace
	}
	s.enforceEnd(grace, end)
}

// enforceEnd is requestEnd with no time for the containers.
func (s *sandbox) enforceEnd(grace time.Duration, end func()) {
	time.AfterFunc(grace, func() { _ = unix.Kill(-1, unix.SIGKILL) })
	s.work <- end
}

func (s *sandbox) followSupervisor() {
	for {
		var next launch.Instruction
		files, err := s.supervisor.ReceiveFiles(&next)
		if err != nil {
			os.Exit(launch.StatusKilled) // when PID 1 exits, the kernel kills every other process inside
		}
		switch {
		case next.Run:
			s.work <- func() { s.begin(files) }
		case next.Stop:
			s.requestEnd(stopGrace, func() { s.end(s.stopReason(), unix.SIGTERM, stopGrace) })
		case next.Abort != nil:
			s.enforceEnd(abortGrace, func() { s.abort(launch.StatusKilled, next.Abort) })
		case next.Flagged != "":
			s.work <- func() { s.tellFlagged(next.Flagged) }
		case next.Covered != "":
			s.work <- func() { s.restartEngine(next.Covered) }
		case next.HostSocket != "" && len(files) == 1:
			go s.addSocket(control.Socket{Kind: control.HostSocket, Path: next.HostSocket}, files[0])
		case next.CaughtUp != 0:
			s.work <- func() { s.release(next.CaughtUp) }
		case next.Exit != nil:
			s.work <- func() { s.tellClientsAndExit(next.Exit) }
		}
	}
}

// stopReason is for a stop by the supervisor, which may come from systemd's own time limit. That counts from the start
// of the unit, so after a slow start it comes before the timer of begin.
func (s *sandbox) stopReason() string {
	if limit := s.plan.Limits.Runtime; limit > 0 && time.Since(s.created) >= limit {
		return control.ReasonRuntime
	}
	return control.ReasonStopped
}

// begin lets commands run. A job comes with the pipes for its standard streams.
func (s *sandbox) begin(pipes []*os.File) {
	defer wire.CloseAll(pipes)
	close(s.allowed)
	if s.exit != nil {
		return
	}
	if limit := s.plan.Limits.Runtime; limit > 0 {
		time.AfterFunc(limit, func() {
			s.requestEnd(stopGrace, func() { s.end(control.ReasonRuntime, unix.SIGTERM, stopGrace) })
		})
	}
	if s.plan.Containers {
		go s.awaitEngineClient()
	}
	if s.plan.Detach {
		s.runDetached(pipes)
		return
	}
	s.after(clientTimeout, func() {
		if s.main == nil {
			s.end(control.ReasonHangup, unix.SIGKILL, 0)
		}
	})
}

// abort kills every process, and gives the failure as the reason.
func (s *sandbox) abort(status int, failure *fail.Error) {
	s.exit = &control.Exit{Status: status, Reason: control.ReasonFailed, Failure: failure}
	s.end(control.ReasonFailed, unix.SIGKILL, 0)
}

// end signals every process, and kills those that are left after the grace period.
func (s *sandbox) end(reason string, first unix.Signal, grace time.Duration) {
	if s.exit == nil {
		s.exit = &control.Exit{Status: launch.StatusRefused, Reason: reason}
	}
	_ = s.supervisor.Send(launch.Report{Ending: true})
	if first == unix.SIGKILL {
		_ = unix.Kill(-1, unix.SIGKILL)
	} else {
		s.signalCommands(first)
		_ = unix.Kill(-1, unix.SIGCONT)
		s.after(grace, s.killAfterEngine)
	}
	s.reap()
}

func (s *sandbox) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) && s.exit != nil && !s.reported {
			s.reported = true
			s.awaitRefusalsLogged()
			s.exit.Notes = s.engine.notes
			s.exit.UsedGateway = s.usedGateway.Load()
			_ = s.supervisor.Send(launch.Report{Ended: s.exit})
		}
		if pid <= 0 {
			return
		}
		if p := s.processes[pid]; p != nil {
			s.changed(p, status)
		} else if pid == s.engine.pid && !status.Stopped() {
			s.engineEnded(status)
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
		barrier := s.afterCatchUp(func() { p.tellExit(&control.Exit{Status: code, Reason: control.ReasonExit}) })
		s.after(catchUpTimeout, func() { s.release(barrier) })
	case s.exit == nil:
		s.exit = &control.Exit{Status: code, Reason: control.ReasonExit}
		s.killAfterEngine()
	default:
		s.exit.Status = code
		if code == 0 && s.exit.Reason == control.ReasonRuntime {
			s.exit.Status = launch.StatusTimedOut
		}
		s.engine.stop()
	}
}

func (s *sandbox) tellClientsAndExit(exit *control.Exit) {
	for barrier := range s.barriers {
		s.release(barrier)
	}
	if s.console != nil {
		s.console.flush()
	}
	for client := range s.waiting {
		tell(client, control.Event{Exit: exit})
	}
	os.Exit(0)
}

// tell sends an event. It drops a client that does not read, which must not block the sandbox.
func tell(client *wire.Conn, event control.Event, files ...*os.File) {
	_ = client.SetWriteDeadline(time.Now().Add(time.Second))
	if client.Send(event, files...) != nil {
		client.Close()
	}
}
