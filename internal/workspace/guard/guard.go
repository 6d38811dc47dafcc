// Package guard watches a project from outside the sandbox, as the user. It hides secrets that appear during a run, and
// moves aside new files that the user's tools would run.
//
// It runs in the supervisor, and starts no process.
package guard

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
)

const (
	// pollInterval is how often to check the folders that dnotify does not watch.
	pollInterval = time.Second
	// pause lets a program finish the file that it has just created, and limits the work for a busy folder.
	pause = 100 * time.Millisecond
	// restFactor limits scanning to a fiftieth of one core, however large the project is.
	restFactor = 50
	// dnotifyEvents is DN_MODIFY, DN_CREATE and DN_MULTISHOT.
	dnotifyEvents = 0x2 | 0x4 | 0x80000000
)

// Guard watches one sandbox's project.
type Guard struct {
	run        *run
	secrets    *secrets
	stop, done chan struct{}
}

// Begin records that the run needs a final scan, so it must be called before any command runs. remount adds a mount to
// the running sandbox.
func Begin(p *plan.Plan, remount func(plan.Mount) error) *Guard {
	if p.Guard.Found.Store == "" {
		return &Guard{}
	}
	rules := NewRules(p.Project.Dir, p.Guard)
	return &Guard{
		run:     beginRun(p.ID, p.Review, rules, remount),
		secrets: &secrets{rules: rules, remount: remount, pin: !p.Review},
		stop:    make(chan struct{}),
		done:    make(chan struct{}),
	}
}

// Cancel ends a run in which no command ran. Call it instead of Watch and Finish.
func (g *Guard) Cancel() {
	if g.run != nil {
		g.run.release()
	}
}

// Watch checks the project in the background until Finish is called.
func (g *Guard) Watch() {
	if g.run != nil {
		go g.watch()
	}
}

// Finish runs the final scan, after the sandbox's last process has exited. It returns notes for the user.
func (g *Guard) Finish() (notes []string) {
	if g.run == nil {
		return nil
	}
	close(g.stop)
	<-g.done
	return append(g.secrets.notes(), g.run.finish()...)
}

// watch uses dnotify, because a user has only 128 inotify instances and each takes milliseconds to close.
func (g *Guard) watch() {
	defer close(g.done)
	if !g.wait(nil, pause) { // the start has only just scanned the project
		return
	}
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, unix.SIGIO) // never stopped, because an unhandled SIGIO would kill the process
	for _, dir := range append([]string{g.run.rules.Dir}, g.run.rules.Found.GitDirs...) {
		fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err == nil {
			defer unix.Close(fd)
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_NOTIFY, dnotifyEvents) // if this fails, polling finds the changes
		}
	}
	var hide, survey paced
	for {
		g.run.check()
		hide.do(g.secrets.scan)
		survey.do(g.run.survey)
		if !g.wait(changes, pollInterval) || !g.wait(nil, pause) {
			return
		}
	}
}

// wait returns after a change or a timeout. It returns false once Finish has been called.
func (g *Guard) wait(changes <-chan os.Signal, timeout time.Duration) bool {
	select {
	case <-g.stop:
		return false
	case <-changes:
	case <-time.After(timeout):
	}
	return true
}

// paced spaces out work whose cost grows with the size of the project.
type paced struct{ next time.Time }

func (p *paced) do(work func()) {
	const longestRest = 10 * time.Second
	if began := time.Now(); !began.Before(p.next) {
		work()
		p.next = began.Add(min(restFactor*time.Since(began), longestRest))
	}
}
