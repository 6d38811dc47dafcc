// Package hostns lets root, in a unit, work in the host's mount namespace for a moment.
package hostns

import (
	"fmt"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const exitPoll = 20 * time.Microsecond

// Visit does work on a thread that then ends, and with it whatever the work did to it. The thread is in the
// unit's namespace until work calls enter. Visit needs CAP_SYS_PTRACE, and enter CAP_SYS_CHROOT and CAP_SYS_ADMIN.
func Visit(work func(enter func() error) error) error {
	host, err := unix.Open("/proc/1/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("cannot open the host's mount namespace: %w", err)
	}
	defer unix.Close(host)
	enter := func() error {
		err := unix.Unshare(unix.CLONE_FS)
		if err == nil {
			err = unix.Setns(host, unix.CLONE_NEWNS)
		}
		if err != nil {
			return fmt.Errorf("cannot enter the host's mount namespace: %w", err)
		}
		return nil
	}
	return onDoomedThread(func() error { return work(enter) })
}

// onDoomedThread returns once the thread has gone. Until then a call that acts on all threads
// could fail on that one alone, which the runtime takes for corruption.
func onDoomedThread(work func() error) error {
	done, doomed := make(chan error), 0
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			doomed = unix.Gettid()
			done <- work()
			return
		}
		defer runtime.UnlockOSThread() // the runtime never ends the main thread, so keep it busy and take another
		done <- onDoomedThread(work)
	}()
	err := <-done
	for doomed != 0 && unix.Tgkill(os.Getpid(), doomed, 0) == nil {
		pause := unix.NsecToTimespec(exitPoll.Nanoseconds())
		_ = unix.Nanosleep(&pause, nil) // time.Sleep would take a millisecond
	}
	return err
}
