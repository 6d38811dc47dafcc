package monitor

import (
	"golang.org/x/sys/unix"

	"sbx/internal/workspace/safefs"
)

// A program on the host, such as tee, may have a file open when the sandbox gives it a protected name. The kernel then
// names the host as the writer of what the sandbox prints. That cannot be told from the user's own edit, so such a file
// is flagged and left in place.

// followOpen must come before a path's content is compared with the user's, or a last write could slip in between.
func (p *project) followOpen(c change, h pathHistory, entry safefs.Entry) {
	_, followed := p.openFiles[c.path]
	switch {
	case c.by == sandbox || c.by == unknown && (followed || entry.Stamp() != h.latest().Stamp):
		delete(p.openFiles, c.path)
		if entry.IsFile() && (entry.Linked || !onlyChowned(h.latest(), entry) && p.mayBeWritten(c.path)) {
			p.openFiles[c.path] = p.access.Identify(c.path)
		}
	case c.by == host && p.isStillOpenFile(c.path):
		p.flagOpen(c.path)
	}
}

// onlyChowned reports whether a container has taken over the user's own file. Only its owner could get a lease on it.
func onlyChowned(user version, now safefs.Entry) bool {
	return !now.Own() && safefs.SameButForCtime(user.Stamp, now.Stamp())
}

// flagStillOpen is for the end of a run. Nothing sees what is written after that.
func (p *project) flagStillOpen() {
	for _, path := range sortedKeys(p.openFiles) {
		if p.isStillOpenFile(path) && p.mayBeWritten(path) {
			p.flagOpen(path)
		}
	}
}

func (p *project) isStillOpenFile(path string) bool {
	file, found := p.openFiles[path]
	return found && file == p.access.Identify(path)
}

func (p *project) flagOpen(path string) {
	p.report.keptOpen[path] = true
	p.flag(path)
}

// mayBeWritten is false if no process has the file open for writing, because only then does it get a read lease.
func (p *project) mayBeWritten(path string) bool {
	err := p.access.With(path, unix.O_RDONLY|unix.O_NONBLOCK, func(fd int) error {
		_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK) // it ends with the descriptor
		return err
	})
	return err != nil && !safefs.Missing(err)
}
