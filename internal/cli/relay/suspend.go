package relay

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// suspend stops this process with the command, so that the user's shell takes over, and resumes both.
func (s *session) suspend() {
	if s.signals == nil {
		return
	}
	if s.terminal != nil {
		s.terminal.whileRestored(stop)
	} else {
		stop(false)
	}
	s.forward(unix.SIGCONT)
}

// stop returns when the process is continued, or at once if no shell could do that.
// A raw terminal sends no signal for Ctrl-Z. The rest of the job, such as a script
// that runs this process, must then be stopped from here, or the shell would wait for ever.
func stop(wholeJob bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous := setStopAction(action{ignore})
	if wholeJob {
		_ = unix.Kill(0, unix.SIGTSTP)
	}
	setStopAction(action{byDefault})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
	setStopAction(previous)
}

// action is a struct sigaction, whose first field is the handler.
type action [4]uint64

const (
	byDefault = 0
	ignore    = 1
)

// setStopAction goes past the runtime, which offers no way back to SIGTSTP's default action.
func setStopAction(next action) (previous action) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP), uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&previous)), maskSize, 0, 0)
	return previous
}
