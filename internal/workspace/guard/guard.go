// Package guard watches a project from outside the sandbox, as the user. It hides
// secrets that appear, and moves aside files that the host would run.
// It is linked into sbx-init, so it imports little, and it starts no process.
package guard

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
)

const (
	// pollInterval is for the folders that are not watched.
	pollInterval = time.Second
	// pause lets a program finish the file that it has just made, and keeps a busy folder cheap.
	pause = 100 * time.Millisecond
	// restFactor keeps the looks to a fiftieth of one core, however large the project.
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

// Begin notes that a sweep is owed, which must come before any command. remount asks the sandbox for one more mount.
func Begin(p *plan.Plan, remount func(plan.Mount) error) *Guard {
	if p.Guard.Found.Store == "" {
		return &Guard{}
	}
	rules := NewRules(p.Project.Dir, p.Guard)
	return &Guard{
		run:     beginRun(p.ID, p.Review, rules, remount),
		secrets: &secrets{rules: rules, remount: remount, pin: !p.Review},
		stop:    make(chan struct{}), done: make(chan struct{}),
	}
}

// Cancel is for a sandbox in which nothing ran. It stands in for Watch and Finish.
func (g *Guard) Cancel() {
	if g.run != nil {
		g.run.release()
	}
}

// Watch looks after the project until Finish.
func (g *Guard) Watch() {
	if g.run != nil {
		go g.watch()
	}
}

// Finish sweeps once more, after the sandbox's last process, and says what is held.
func (g *Guard) Finish() (notes []string) {
	if g.run == nil {
		return nil
	}
	close(g.stop)
	<-g.done
	return append(g.secrets.notes(), g.run.finish()...)
}

// watch uses dnotify, since a user has only 128 inotify instances and each takes milliseconds to close.
func (g *Guard) watch() {
	defer close(g.done)
	if !g.wait(nil, pause) { // a short command pays for none of this
		return
	}
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, unix.SIGIO) // and never stopped, since SIGIO would end the process
	for _, dir := range append([]string{g.run.rules.Dir}, g.run.rules.Found.GitDirs...) {
		if fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
			defer unix.Close(fd)
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_NOTIFY, dnotifyEvents) // the poll stands in
		}
	}
	var hide, survey paced
	for {
		g.run.sweep()
		hide.do(g.secrets.look)
		survey.do(g.run.survey)
		if !g.wait(changes, pollInterval) || !g.wait(nil, pause) {
			return
		}
	}
}

// wait reports whether to go on.
func (g *Guard) wait(changes <-chan os.Signal, most time.Duration) bool {
	select {
	case <-g.stop:
		return false
	case <-changes:
	case <-time.After(most):
	}
	return true
}

// paced is work whose cost grows with the project.
type paced struct{ next time.Time }

func (p *paced) do(work func()) {
	const longestRest = 10 * time.Second
	if began := time.Now(); !began.Before(p.next) {
		work()
		p.next = began.Add(min(restFactor*time.Since(began), longestRest))
	}
}
