package safefs

import (
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Entry is what is at a path. The zero Entry says that nothing is.
type Entry struct {
	Mode, UID   uint32
	Inode, Rdev uint64
	// Linked says that a file has another name, through which it can be written.
	Linked bool
	// Folders is the least number of folders in a folder. Some file systems do not count them.
	Folders      int64
	Size         int64
	Mtime, Ctime int64 // in nanoseconds
}

// unknown is the Mode of an entry that cannot be looked at. It exists, and is of no kind.
const unknown = unix.S_IFMT

// Stat says what is at path. Nothing lies below a file or a symlink.
func (a *Access) Stat(path string) Entry {
	var entry Entry
	err := a.with("stat", path, unix.O_PATH, 0, func(fd int) error {
		entry = entryOf(fd)
		return nil
	})
	if err != nil && !Missing(err) {
		return Entry{Mode: unknown}
	}
	if a != nil && entry.Exists() {
		if mode, ok := a.lifted[path]; ok {
			entry.Mode = mode
		}
	}
	return entry
}

// Missing reports whether err says that nothing is at a path.
func Missing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func entryOf(fd int) Entry {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return Entry{Mode: unknown}
	}
	return describe(&st)
}

func describe(st *unix.Stat_t) Entry {
	entry := Entry{
		Mode: st.Mode, UID: st.Uid, Inode: st.Ino, Rdev: st.Rdev, Linked: st.Nlink > 1 && st.Mode&unix.S_IFMT != unix.S_IFDIR,
		Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(),
	}
	if entry.IsDir() {
		entry.Folders = max(int64(st.Nlink)-2, 0)
	}
	return entry
}

// Kind is the type bits of the mode.
func (e Entry) Kind() uint32 { return e.Mode & unix.S_IFMT }

// The kinds of entry.
func (e Entry) Exists() bool  { return e.Mode != 0 }
func (e Entry) Unknown() bool { return e.Mode == unknown }
func (e Entry) IsDir() bool   { return e.Kind() == unix.S_IFDIR }
func (e Entry) IsFile() bool  { return e.Kind() == unix.S_IFREG }
func (e Entry) IsLink() bool  { return e.Kind() == unix.S_IFLNK }
func (e Entry) IsPipe() bool  { return e.Kind() == unix.S_IFIFO }

// Copyable reports whether Put can make such an entry. Devices and sockets are not.
func (e Entry) Copyable() bool { return e.IsDir() || e.IsFile() || e.IsLink() || e.IsPipe() }

// Own reports whether the entry is the user's.
func (e Entry) Own() bool { return int(e.UID) == os.Geteuid() }

// Perm is the permissions that a copy gets: a file is never setuid or setgid.
func (e Entry) Perm() uint32 {
	if e.IsDir() {
		return e.Mode & 0o3777
	}
	return e.Mode & 0o777
}

// Stamp changes whenever the entry does. That of a folder says nothing of its content.
func (e Entry) Stamp() string {
	stamp := strconv.AppendUint(make([]byte, 0, 64), uint64(e.Mode), 8)
	if e.Exists() && !e.IsDir() {
		for _, n := range [...]int64{int64(e.Inode), e.Size, e.Mtime, e.Ctime} {
			stamp = strconv.AppendInt(append(stamp, '.'), n, 16)
		}
	}
	return string(stamp)
}

// ChangedSince goes by the ctime, which no program can set.
func (e Entry) ChangedSince(nanos int64) bool {
	if e.Ctime%int64(time.Second) == 0 { // a file system that keeps whole seconds
		nanos -= nanos % int64(time.Second)
	}
	return e.Exists() && e.Ctime >= nanos
}

// MovedSince reports whether the last change to a folder was a rename or a
// chmod. An entry that comes or goes sets both of its times.
func (e Entry) MovedSince(nanos int64) bool { return e.ChangedSince(nanos) && e.Ctime != e.Mtime }

// Now is the clock by which the kernel stamps files. It lags by up to a tick.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // never fails
	return now.Nano()
}
