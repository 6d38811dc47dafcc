package safefs

import "golang.org/x/sys/unix"

// Glance is an open folder in which many entries can be looked at without a walk from the root for each.
// It keeps to modes, and unlike Access it follows a symlink in the middle of a name. So it
// tells only where to look with an Access.
type Glance struct {
	fd  int
	err error
}

// GlanceAt returns a Glance that must be closed.
func GlanceAt(dir string) Glance {
	fd, err := open(dir, unix.O_PATH|unix.O_DIRECTORY)
	return Glance{fd, err}
}

// Stat is Access.Stat for a name below the folder.
func (g Glance) Stat(name string) Entry {
	var st unix.Stat_t
	err := g.err
	if err == nil {
		err = unix.Fstatat(g.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	switch {
	case err == nil:
		return describe(&st)
	case Missing(err):
		return Entry{}
	}
	return Entry{Mode: unknown}
}

// Locked reports whether some process has a Lock on an entry.
func (g Glance) Locked(name string) bool {
	if g.err != nil {
		return false
	}
	fd, err := unix.Openat(g.fd, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK
}

// Close lets go of the folder.
func (g Glance) Close() {
	if g.err == nil {
		_ = unix.Close(g.fd)
	}
}
