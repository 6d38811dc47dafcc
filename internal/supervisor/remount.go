package supervisor

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
	"sbx/internal/model/plan"
	"sbx/internal/sandbox/covers"
)

const (
	// remountInterval is for the changes that the kernel does not report.
	remountInterval = time.Second
	// remountPause keeps a busy folder from costing a whole core.
	remountPause = 2 * time.Millisecond
	// dnotifyEvents is DN_CREATE, which includes a rename into the folder, and DN_MULTISHOT.
	dnotifyEvents = 0x4 | 0x80000000
	// dnotifySignal is not the default, SIGIO, which the guard uses for its own watches.
	dnotifySignal = unix.SIGUSR1
)

// remounter puts covers back when the host removes them by replacing the files below. It uses dnotify, because
// a user has only 128 inotify instances.
type remounter struct {
	mutex sync.Mutex
	set   *covers.Set
	// watches holds a descriptor for each watched folder, by its path inside.
	watches map[string]int
	wake    chan os.Signal
}

// keepCovers remounts for as long as the supervisor runs. It ends the sandbox if it no longer can.
func (s *supervisor) keepCovers(set *covers.Set) *remounter {
	r := &remounter{set: set, watches: map[string]int{}, wake: make(chan os.Signal, 1)}
	signal.Notify(r.wake, dnotifySignal)
	go func() { s.abort(r.run()) }()
	go func() {
		s.mountHelper.wait()
		s.abort(errors.New("the mount helper has exited, so hidden and protected files cannot be kept covered"))
	}()
	return r
}

// run returns only with an error.
func (r *remounter) run() error {
	tick := time.Tick(remountInterval)
	for {
		if err := r.remount(); err != nil {
			return err
		}
		time.Sleep(remountPause)
		select {
		case <-r.wake:
		case <-tick:
		}
	}
}

func (r *remounter) remount() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, dir := range r.set.Folders() {
		r.watch(dir)
	}
	return r.set.Remount()
}

// add makes one more cover, for the guard.
func (r *remounter) add(m plan.Mount) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	select {
	case r.wake <- dnotifySignal: // its folder has to be watched
	default:
	}
	return r.set.Keep(m)
}

// watch makes sure that the folder which is now at this path is the one being watched.
func (r *remounter) watch(dir string) {
	current, err := r.set.OpenFolder(dir)
	if old, watched := r.watches[dir]; watched {
		if err == nil && mount.Stat(old) == mount.Stat(current) {
			unix.Close(current)
			return
		}
		unix.Close(old)
		delete(r.watches, dir)
	}
	if err == nil {
		// If these fail, remountInterval still applies.
		_, _ = unix.FcntlInt(uintptr(current), unix.F_SETSIG, int(dnotifySignal))
		_, _ = unix.FcntlInt(uintptr(current), unix.F_NOTIFY, dnotifyEvents)
		r.watches[dir] = current
	}
}
