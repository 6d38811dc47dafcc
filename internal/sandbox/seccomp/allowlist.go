package seccomp

import (
	"slices"

	"golang.org/x/sys/unix"
)

// runtimeCalls is what the Go runtime needs to run a program that only uses descriptors it already has.
var runtimeCalls = []uint32{
	unix.SYS_READ, unix.SYS_WRITE, unix.SYS_CLOSE, unix.SYS_FCNTL, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT,
	unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MADVISE,
	unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_SCHED_YIELD, unix.SYS_CLOCK_GETTIME, unix.SYS_RESTART_SYSCALL,
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK,
	unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_TGKILL, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
}

func buildAllowlist(calls []uint32) program {
	var p program
	p.onlyNativeCalls()
	for _, call := range slices.Concat(runtimeCalls, calls) {
		p.rule(call, finish(unix.SECCOMP_RET_ALLOW))
	}
	// New threads, but no new processes.
	p.rule(unix.SYS_CLONE,
		loadArgument(0), jump(unix.BPF_JSET, unix.CLONE_THREAD, 0, 1),
		finish(unix.SECCOMP_RET_ALLOW), failWith(unix.EPERM))
	p.emit(failWith(unix.EPERM))
	return p
}

// AllowOnly leaves every thread of this process only these calls and those of the Go runtime. Any other fails
// with EPERM. The calling thread needs no_new_privs.
func AllowOnly(calls ...uint32) error {
	return buildAllowlist(calls).install(unix.SECCOMP_FILTER_FLAG_TSYNC)
}
