// Package supervisor is sbx-supervisor, which looks after one sandbox from outside its namespaces.
//
// It runs as the caller, with no capability. It passes the plan to PID 1, watches the project, remounts covers
// through the mount helper, and writes the record. On the rootless backend it also runs the gateway. It knows
// nothing of policy or of the bus.
package supervisor

import (
	"fmt"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"sbx/internal/host/audit"
	"sbx/internal/host/threads"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/proto/control"
	"sbx/internal/proto/handoff"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
	"sbx/internal/sandbox/rootfs"
	"sbx/internal/workspace/changes"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/worktree"
)

const (
	spareThreads = 6
	// maxHeld keeps the last message to the clients small.
	maxHeld = 1000
)

type supervisor struct {
	backend *wire.Conn
	// init is PID 1. layers is nil if the plan has no overlay.
	init, mountHelper, layers *child

	plan *plan.Plan
	// rootless is nil in a unit.
	rootless *launch.Rootless
	record   *os.File
	audit    audit.Fields
	flags    flags
	gateway  gateway
	monitor  *monitor.Monitor
	root     *rootfs.Root
	streams  *streams
	// updates is the listener on which the backend changes the sandbox's files.
	updates *os.File
	// mounts is the last change's Has, or 0 if there has been none.
	mounts    int
	announced bool
}

// Main supervises the sandbox whose processes sbx-setup or sbx-init has started, and returns when it has ended.
func Main(inherited handoff.Inherited) error {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	s, err := adopt(inherited)
	if err != nil {
		return fmt.Errorf("cannot take over the sandbox's processes: %w", err)
	}
	defer s.gateway.stop()
	defer s.mountHelper.kill()
	if err := s.start(inherited.Credentials, stop); err != nil {
		s.init.kill()
		s.layers.kill()
		s.removeRunFiles()
		return s.backend.Send(launch.Result{Failure: fail.From(err)})
	}
	go s.serveUpdates()
	s.finish(s.run(stop))
	return nil
}

// run lets commands run, and returns how the sandbox ended.
func (s *supervisor) run(stop <-chan os.Signal) *control.Exit {
	if s.plan.Limits.Tasks > 0 {
		threads.Reserve(spareThreads)
	}
	_ = s.init.Send(launch.Instruction{Run: true}, s.streams.theirs...) // if PID 1 has died, reports says so
	wire.CloseAll(s.streams.theirs)
	s.watchTrialLimits()
	if !s.plan.Detach {
		s.announce()
	}
	go func() {
		for range stop {
			s.instruct(launch.Instruction{Stop: true})
		}
	}()
	for reports := s.reports(); ; {
		switch report := <-reports; {
		case report.Ended != nil:
			return report.Ended
		case report.Running:
			s.announce()
		case report.Entered != nil:
			s.logEntry(*report.Entered)
		case report.CatchUp != 0:
			go func() {
				s.monitor.Sync()
				s.instruct(launch.Instruction{CaughtUp: report.CatchUp})
			}()
		}
	}
}

// reports returns PID 1's reports. If PID 1 dies, the last one says that the sandbox was killed.
func (s *supervisor) reports() <-chan launch.Report {
	reports := make(chan launch.Report)
	go func() {
		for ended := false; ; {
			var report launch.Report
			if s.init.Receive(&report) != nil {
				break
			}
			if report.Ending {
				s.streams.hurry()
			} else if !ended { // after that nobody receives, but Ending must still get through
				ended = report.Ended != nil
				reports <- report
			}
		}
		s.streams.hurry()
		s.init.wait() // only then is every process inside gone
		reports <- launch.Report{Ended: &control.Exit{Status: launch.StatusKilled, Reason: control.ReasonKilled}}
	}()
	return reports
}

// instruct ignores errors: if PID 1 has died, reports says so.
func (s *supervisor) instruct(instruction launch.Instruction) { _ = s.init.Send(instruction) }

func (s *supervisor) abort(err error) { s.instruct(launch.Instruction{Abort: fail.From(err)}) }

// announce tells the backend, once, that the start is over. For a detached sandbox that is when its command
// runs, or when its record says why it did not.
func (s *supervisor) announce() {
	if s.announced {
		return
	}
	s.announced = true
	if s.backend.Send(launch.Result{}) != nil {
		s.instruct(launch.Instruction{Stop: true}) // nobody would know that it is running
	}
	s.backend.Close()
	if s.rootless != nil {
		// sbxctl does not write this entry, because journald would add its whole command line.
		audit.Start(s.audit)
	}
}

// finish writes the record and cleans up before any client is told of the end, because a job or a container may
// be killed as soon as sbxctl exits.
func (s *supervisor) finish(exit *control.Exit) {
	notes, held := s.monitor.Finish()
	exit.Notes = append(exit.Notes, notes...)
	s.streams.finish(exit)
	s.countChanges(exit)
	var err error
	if exit.Worktree, err = worktree.Finish(s.plan); err != nil {
		exit.Notes = append(exit.Notes, err.Error())
	}
	s.flags.end()
	exit.Held = held[:min(len(held), maxHeld)]
	ownCgroup().explainMemory(exit, s.plan.Limits)
	if err := record.AppendEnd(s.record, exit.Status, exit.Reason); err != nil {
		exit.Notes = append(exit.Notes, err.Error())
	}
	_ = record.AppendNotes(s.record, exit.AllNotes()) // after the end, which matters more on a full disk
	s.removeRunFiles()
	s.announce()
	s.instruct(launch.Instruction{Exit: exit})
	if s.rootless != nil {
		audit.Stop(s.audit, exit.Status, exit.Reason)
	}
	s.init.wait()
}

// countChanges comes after the monitor has put back what it holds, and before the record says that the run has ended.
func (s *supervisor) countChanges(exit *control.Exit) {
	counted, err := changes.Finish(s.plan)
	if err != nil {
		exit.Notes = append(exit.Notes, err.Error())
	}
	if counted == nil {
		return
	}
	exit.Changed = counted.Summary
	_ = record.AppendChanges(s.record, counted) // `sbxctl changes` counts them again
	if counted.Summary != "" {
		s.flags.logging.Go(func() { audit.Change(s.audit, *counted) })
	}
}

// removeRunFiles does what sbxd does for the systemd backend.
//
//nolint:forbidigo // these are in sbx's state folder, which no sandbox sees
func (s *supervisor) removeRunFiles() {
	if s.rootless != nil {
		_ = os.RemoveAll(s.rootless.RunDir)
		_ = os.Remove(s.rootless.Socket)
	}
}
