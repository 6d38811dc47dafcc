package safefs

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Entry describes a file, folder or other entry. The zero Entry means that nothing is there.
type Entry struct {
	Mode, UID, GID      uint32
	Device, Inode, Rdev uint64
	// Linked is true if the file has another hard link, through which it could be written.
	Linked bool
	// Sparse is true if it takes much less space than its size. Only Folder.Stat sets it.
	Sparse       bool
	Size         int64
	Mtime, Ctime int64 // in nanoseconds
}

// unknown is the Mode of an entry for which stat failed. It counts as existing, and has no type.
const unknown = unix.S_IFMT

// Stat describes the entry at path. A path that passes through a file or a symlink does not exist.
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

// Missing reports whether err means that a path does not exist, or cannot be reached without following a symlink.
func Missing(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

func entryOf(fd int) Entry {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return Entry{Mode: unknown}
	}
	return entryFrom(&st)
}

func entryFrom(st *unix.Stat_t) Entry {
	entry := Entry{
		Mode: st.Mode, UID: st.Uid, GID: st.Gid, Device: st.Dev, Inode: st.Ino, Rdev: st.Rdev,
		Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(),
	}
	entry.Linked = !entry.IsDir() && st.Nlink > 1
	return entry
}

// Kind returns the file type bits of the mode.
func (e Entry) Kind() uint32 { return e.Mode & unix.S_IFMT }

// Tests for the type of an entry.
func (e Entry) Exists() bool  { return e.Mode != 0 }
func (e Entry) Unknown() bool { return e.Mode == unknown }
func (e Entry) IsDir() bool   { return e.Kind() == unix.S_IFDIR }
func (e Entry) IsFile() bool  { return e.Kind() == unix.S_IFREG }
func (e Entry) IsLink() bool  { return e.Kind() == unix.S_IFLNK }
func (e Entry) IsPipe() bool  { return e.Kind() == unix.S_IFIFO }

// Copyable reports whether Put can copy the entry. It cannot copy devices and sockets.
func (e Entry) Copyable() bool { return e.IsDir() || e.IsFile() || e.IsLink() || e.IsPipe() }

// Own reports whether the user owns the entry.
func (e Entry) Own() bool { return int(e.UID) == os.Geteuid() }

// Perm returns the permissions to give a copy. A copied file is never setuid or setgid.
func (e Entry) Perm() uint32 {
	if e.IsDir() {
		return e.Mode & 0o3777
	}
	return e.Mode & 0o777
}

// Unreadable reports whether an entry is a file that its owner may not read. Force changes the mode of such a file to
// read it, and so its ctime.
func (e Entry) Unreadable() bool { return e.IsFile() && e.Mode&unix.S_IRUSR == 0 }

// Untouched reports whether an entry is as it was. It ignores the fields that change when another hard link to the file
// is replaced or removed.
func (e Entry) Untouched(was Entry) bool {
	e.Ctime, e.Linked = was.Ctime, was.Linked
	return e == was
}

// Stamp returns a string that changes whenever the entry does. A folder's stamp does not cover its content.
func (e Entry) Stamp() string {
	stamp := strconv.AppendUint(make([]byte, 0, 64), uint64(e.Mode), 8)
	if e.Unreadable() {
		e.Ctime = 0
	}
	if e.Exists() && !e.IsDir() {
		for _, n := range [...]int64{int64(e.Inode), e.Size, e.Mtime, e.Ctime} {
			stamp = strconv.AppendInt(append(stamp, '.'), n, 16)
		}
	}
	return string(stamp)
}

// SameButForCtime compares two stamps of files, in which the ctime comes last.
func SameButForCtime(a, b string) bool {
	return a[:strings.LastIndexByte(a, '.')+1] == b[:strings.LastIndexByte(b, '.')+1]
}

// ChangedSince reports whether the entry changed at or after a time. It uses the ctime, which programs cannot set.
func (e Entry) ChangedSince(nanos int64) bool {
	if e.Ctime%int64(time.Second) == 0 { // the file system stores only whole seconds
		nanos -= nanos % int64(time.Second)
	}
	return e.Exists() && e.Ctime >= nanos
}

// MovedSince reports whether a folder's last change was a rename or chmod at or after a time. Those set only the ctime,
// whereas adding or removing an entry sets the mtime too.
func (e Entry) MovedSince(nanos int64) bool { return e.ChangedSince(nanos) && e.Ctime != e.Mtime }

// Now reads the clock that the kernel uses for file times. It lags behind time.Now by up to one tick.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // never fails
	return now.Nano()
}
