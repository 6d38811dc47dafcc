package monitor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/safefs"
)

const (
	// entryEvents add or remove a name in a folder.
	entryEvents = unix.FAN_CREATE | unix.FAN_DELETE | unix.FAN_MOVED_FROM | unix.FAN_MOVED_TO
	// watchMask has FAN_CLOSE_WRITE for writes through mmap, which cause no other event.
	watchMask = entryEvents | unix.FAN_MODIFY | unix.FAN_CLOSE_WRITE | unix.FAN_ATTRIB | unix.FAN_MOVE_SELF |
		unix.FAN_ONDIR | unix.FAN_EVENT_ON_CHILD
	// handleFID is AT_HANDLE_FID. From Linux 6.5 on, it gets a handle from file systems that NFS cannot export.
	handleFID = 0x200
)

// remoteFilesystems can change without an event.
var remoteFilesystems = []int64{
	unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.V9FS_MAGIC, unix.FUSE_SUPER_MAGIC,
	unix.CEPH_SUPER_MAGIC,
}

// event is one report of the kernel's about a path.
type event struct {
	path string
	mask uint64
	// inside is true if the process was in the reader's PID namespace.
	inside bool
}

func (e event) isFolder() bool    { return e.mask&unix.FAN_ONDIR != 0 }
func (e event) changesName() bool { return e.mask&entryEvents != 0 }
func (e event) isMove() bool      { return e.mask&(unix.FAN_MOVED_FROM|unix.FAN_MOVED_TO) != 0 }

// watcher turns a fanotify group's reports into paths.
type watcher struct {
	// group is -1 if there is none.
	group int
	// folders holds the watched folders by their file handles, and handles the reverse.
	folders, handles map[string]string
	// blind says why some changes cause no event, if that is so.
	blind error
}

func newWatcher(group int) *watcher {
	w := &watcher{group: group, folders: map[string]string{}, handles: map[string]string{}}
	if group < 0 {
		w.blind = errors.New("the kernel gave no fanotify group")
	}
	return w
}

// watch asks for the events in a folder.
func (w *watcher) watch(a *safefs.Access, dir string) {
	if w.group < 0 || w.handles[dir] != "" {
		return
	}
	err := a.With(dir, unix.O_RDONLY|unix.O_DIRECTORY, func(fd int) error {
		var stat unix.Statfs_t
		if err := unix.Fstatfs(fd, &stat); err != nil {
			return err
		}
		if slices.Contains(remoteFilesystems, stat.Type) {
			w.blind = errors.New("it is on a network or FUSE file system")
		}
		handle, _, err := unix.NameToHandleAt(fd, "", unix.AT_EMPTY_PATH|handleFID)
		if err == unix.EINVAL {
			handle, _, err = unix.NameToHandleAt(fd, "", unix.AT_EMPTY_PATH)
		}
		if err == nil {
			err = unix.FanotifyMark(w.group, unix.FAN_MARK_ADD, watchMask, fd, "")
		}
		if err == nil {
			key, _ := binary.Append(nil, binary.NativeEndian, [4]int32{
				stat.Fsid.Val[0], stat.Fsid.Val[1], int32(handle.Size()), handle.Type(),
			})
			w.add(dir, string(key)+string(handle.Bytes()))
		}
		return err
	})
	// The sandbox cannot write in another user's folder that the user cannot even read.
	if err != nil && !safefs.Missing(err) && !errors.Is(err, unix.EACCES) {
		w.blind = err
	}
}

// watchMove asks only for the event that a folder has been moved. It comes without a path.
func (w *watcher) watchMove(dir string) {
	_ = safefs.Plain.With(dir, unix.O_RDONLY|unix.O_DIRECTORY, func(fd int) error { // the end of the run checks too
		return unix.FanotifyMark(w.group, unix.FAN_MARK_ADD, unix.FAN_MOVE_SELF|unix.FAN_ONDIR, fd, "")
	})
}

func (w *watcher) add(dir, handle string) {
	delete(w.handles, w.folders[handle])
	w.folders[handle] = dir
	w.handles[dir] = handle
}

// forget is for a folder that has been created, removed or moved. What was at its path is no longer there.
func (w *watcher) forget(e event) {
	// A folder that was only removed was empty.
	if e.isMove() || e.mask&unix.FAN_CREATE != 0 && w.handles[e.path] != "" {
		w.forgetBelow(e.path)
	}
	w.remove(e.path)
}

func (w *watcher) forgetBelow(dir string) {
	for path := range w.handles {
		if plan.Under(path, dir) {
			w.remove(path)
		}
	}
}

func (w *watcher) remove(dir string) {
	delete(w.folders, w.handles[dir])
	delete(w.handles, dir)
}

// pending reports whether there are events to read.
func (w *watcher) pending() bool {
	n, err := unix.IoctlGetInt(w.group, unix.TIOCINQ)
	return err == nil && n > 0
}

// decode returns the events of one read. overflowed is true if the kernel has dropped some.
func (w *watcher) decode(data []byte) (events []event, overflowed bool) {
	const header, infoHeader, handleHeader = 24, 4, 16
	order := binary.NativeEndian
	for len(data) >= header {
		size := int(order.Uint32(data))
		if size < header || size > len(data) {
			return events, true
		}
		e := event{mask: order.Uint64(data[8:]), inside: order.Uint32(data[20:]) != 0}
		info := data[min(header+infoHeader, size):size]
		data = data[size:]
		overflowed = overflowed || e.mask&unix.FAN_Q_OVERFLOW != 0
		if len(info) < handleHeader || int(order.Uint32(info[8:])) > len(info)-handleHeader {
			continue
		}
		end := handleHeader + int(order.Uint32(info[8:]))
		dir, known := w.folders[string(info[:end])]
		name, _, _ := bytes.Cut(info[end:], []byte{0})
		if !known && e.mask&unix.FAN_MOVE_SELF == 0 {
			continue
		}
		e.path = dir
		if len(name) > 0 && string(name) != "." {
			e.path += "/" + string(name)
		}
		events = append(events, e)
	}
	return events, overflowed
}
