package sandbox

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/host/privilege"
	"sbx/internal/model/fail"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
)

const (
	mending privilege.Set = 1 << unix.CAP_SYS_ADMIN
	// mendInterval is for the changes of which the kernel gives no notice.
	mendInterval = time.Second
	// mendPause keeps a busy folder from costing a whole core.
	mendPause = 2 * time.Millisecond
	// dnotifyEvents is DN_CREATE, which a rename into the folder counts as, and DN_MULTISHOT.
	dnotifyEvents = 0x4 | 0x80000000
)

// mend makes mounts again as the host takes them away. It uses dnotify, since a
// user has only 128 inotify instances and each takes milliseconds to close.
func (s *sandbox) mend() {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, unix.SIGIO)
	watches, tick := map[string]int{}, time.Tick(mendInterval)
	for {
		for _, dir := range s.root.Watched() {
			watch(watches, dir)
		}
		if err := asMender(s.root.Mend); err != nil {
			s.work <- func() {
				s.exit = &control.Exit{Status: launch.StatusKilled, Reason: control.ReasonFailed, Failure: fail.From(err)}
				s.end(control.ReasonFailed, unix.SIGKILL, 0)
			}
			for range s.covers { // the keeper waits for each answer, and must get to its last sweep
				_ = s.keeper.Send(launch.Report{Mounted: true, Failure: fail.From(err)})
			}
		}
		time.Sleep(mendPause)
		select {
		case <-changes:
		case m := <-s.covers:
			err := asMender(func() error { return s.root.Cover(m) })
			_ = s.keeper.Send(launch.Report{Mounted: true, Failure: fail.From(err)})
		case <-tick:
		}
	}
}

// asMender makes the capability effective, for this work alone.
func asMender(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := privilege.LimitThread(mending, mending); err != nil {
		return err
	}
	return errors.Join(work(), privilege.LimitThread(mending, 0))
}

// watch makes sure that the folder which is now at this path is watched.
func watch(watches map[string]int, dir string) {
	if fd, watched := watches[dir]; watched {
		var was, is unix.Stat_t
		if unix.Fstat(fd, &was) == nil && unix.Lstat(dir, &is) == nil && was.Ino == is.Ino && was.Dev == is.Dev {
			return
		}
		unix.Close(fd)
		delete(watches, dir)
	}
	if fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_NOTIFY, dnotifyEvents)
		watches[dir] = fd
	}
}
