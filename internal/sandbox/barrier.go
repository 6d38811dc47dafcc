package sandbox

import (
	"time"

	"sbx/internal/proto/launch"
)

// catchUpTimeout limits how long a busy supervisor can delay the report of a command's exit. A command's start has
// no limit, because it could read a secret that is not hidden yet.
const catchUpTimeout = 5 * time.Second

// afterCatchUp runs work on the main thread once the supervisor has handled every change to the project so far.
// So `sbxctl exec` sees what the host wrote before it, and the host then sees what the command wrote.
// It must be called on the main thread, and does not wait. It returns the number of the barrier.
func (s *sandbox) afterCatchUp(work func()) uint64 {
	s.lastBarrier++
	barrier := s.lastBarrier
	s.barriers[barrier] = work
	go func() { _ = s.supervisor.Send(launch.Report{CatchUp: barrier}) }()
	return barrier
}

// release runs the work that waits at a barrier, unless it has run already.
func (s *sandbox) release(barrier uint64) {
	if work := s.barriers[barrier]; work != nil {
		delete(s.barriers, barrier)
		work()
	}
}

// awaitCatchUp is afterCatchUp for other goroutines.
func (s *sandbox) awaitCatchUp() {
	<-s.allowed
	done := make(chan struct{})
	s.work <- func() { s.afterCatchUp(func() { close(done) }) }
	<-done
}
