package supervisor

import (
	"slices"
	"sync"
	"time"

	"sbx/internal/host/audit"
	"sbx/internal/model/record"
	"sbx/internal/proto/launch"
)

// journalTimeout limits how long an exiting supervisor waits for journald.
const journalTimeout = 200 * time.Millisecond

// flags holds the protected paths that the user has been told of.
type flags struct {
	mutex sync.Mutex
	paths []string
	// ended says that the record is complete.
	ended   bool
	logging sync.WaitGroup
}

// flag tells the user that the sandbox has changed a protected path, which is relative to the project or absolute.
// Any goroutine may call it. It ignores repeats, and all paths after the first record.MaxFlagged. So few messages
// fit into the buffers of the sockets on their way, and a reader that is suspended blocks nobody.
func (s *supervisor) flag(path string) {
	path = record.ShortPath(path)
	s.flags.mutex.Lock()
	defer s.flags.mutex.Unlock()
	if s.flags.ended || len(s.flags.paths) == record.MaxFlagged || slices.Contains(s.flags.paths, path) {
		return
	}
	s.flags.paths = append(s.flags.paths, path)
	_ = record.AppendFlag(s.record, path) // if the disk is full, the journal and the clients are still told
	s.instruct(launch.Instruction{Flagged: path})
	s.flags.logging.Go(func() { audit.Flag(s.audit, path) })
}

// end makes later calls of flag do nothing, and gives the journal a moment to take the last entries.
func (f *flags) end() {
	f.mutex.Lock()
	f.ended = true
	f.mutex.Unlock()
	logged := make(chan struct{})
	go func() {
		f.logging.Wait()
		close(logged)
	}()
	select {
	case <-logged:
	case <-time.After(journalTimeout):
	}
}
