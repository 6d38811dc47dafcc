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

// stop suspends this process, and returns when it is continued, or at once if no shell could continue it.
// A raw terminal sends no signal for Ctrl-Z. In that case wholeJob must be set to stop the rest of the job too,
// such as a script that runs this process. Otherwise the shell would wait forever.
func stop(wholeJob bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous := setStopAction(action{sigIgnore})
	if wholeJob {
		_ = unix.Kill(0, unix.SIGTSTP)
	}
	setStopAction(action{sigDefault})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
	setStopAction(previous)
}

// action is a struct sigaction, whose first field is the handler.
type action [4]uint64

// SIG_DFL and SIG_IGN.
const (
	sigDefault = 0
	sigIgnore  = 1
)

// setStopAction calls sigaction directly, because the Go runtime offers no way to restore SIGTSTP's default action.
func setStopAction(next action) (previous action) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP),
		uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&previous)), maskSize, 0, 0)
	return previous
}
