package monitor

import (
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/internal/workspace/safefs"
)

// rawHandle is a file system's id and a struct file_handle, as the kernel reports them.
func rawHandle(id string) string {
	header, _ := binary.Append(nil, binary.NativeEndian, [4]int32{1, 2, int32(len(id)), 1})
	return string(header) + id
}

// rawEvent is one event of a group with FAN_REPORT_DFID_NAME. An overflow has no handle.
func rawEvent(mask uint64, pid int32, handle, name string) []byte {
	var info []byte
	if handle != "" {
		padded := handle + name + strings.Repeat("\x00", 4-len(name)%4)
		info = binary.NativeEndian.AppendUint16([]byte{unix.FAN_EVENT_INFO_TYPE_DFID_NAME, 0}, uint16(4+len(padded)))
		info = append(info, padded...)
	}
	data, _ := binary.Append(nil, binary.NativeEndian, unix.FanotifyEventMetadata{
		Event_len: uint32(unix.FAN_EVENT_METADATA_LEN + len(info)), Vers: unix.FANOTIFY_METADATA_VERSION,
		Metadata_len: unix.FAN_EVENT_METADATA_LEN, Mask: mask, Fd: unix.FAN_NOFD, Pid: pid,
	})
	return append(data, info...)
}

func watcherOfOneFolder() *watcher {
	w := newWatcher(-1)
	w.add("/p", rawHandle("project."))
	return w
}

func TestDecodeEvents(t *testing.T) {
	known := rawHandle("project.")
	create := rawEvent(unix.FAN_CREATE, 7, known, "a")
	created := event{path: "/p/a", mask: unix.FAN_CREATE, inside: true}
	for what, c := range map[string]struct {
		data       []byte
		events     []event
		overflowed bool
	}{
		"nothing":    {},
		"two events": {data: slices.Concat(create, create), events: []event{created, created}},
		"the host's": {
			data:   rawEvent(unix.FAN_MODIFY, 0, known, "four"),
			events: []event{{path: "/p/four", mask: unix.FAN_MODIFY}},
		},
		"the folder's own": {
			data:   rawEvent(unix.FAN_MOVE_SELF, 0, known, "."),
			events: []event{{path: "/p", mask: unix.FAN_MOVE_SELF}},
		},
		"another folder's": {
			data:   slices.Concat(rawEvent(unix.FAN_CREATE, 7, rawHandle("unknown."), "b"), create),
			events: []event{created},
		},
		"a handle that is cut short": {
			data:   slices.Concat(rawEvent(unix.FAN_CREATE, 7, known[:16], ""), create),
			events: []event{created},
		},
		"an overflow": {
			data:   slices.Concat(rawEvent(unix.FAN_Q_OVERFLOW, 0, "", ""), create),
			events: []event{created}, overflowed: true,
		},
		"an event that is cut short": {
			data:   slices.Concat(create, create[:len(create)-1]),
			events: []event{created}, overflowed: true,
		},
		"a length of zero": {data: make([]byte, unix.FAN_EVENT_METADATA_LEN), overflowed: true},
	} {
		events, overflowed := watcherOfOneFolder().decode(c.data)
		if !slices.Equal(events, c.events) || overflowed != c.overflowed {
			t.Errorf("%s gives %+v, and overflowed is %v", what, events, overflowed)
		}
	}
}

// FuzzDecodeEvents puts any bytes after an event with any name. They must not change how that event is read.
func FuzzDecodeEvents(f *testing.F) {
	known := rawHandle("project.")
	f.Add("name", rawEvent(unix.FAN_DELETE, 0, known, "other"))
	f.Add("\n\xff", rawEvent(unix.FAN_Q_OVERFLOW, 0, "", ""))
	f.Fuzz(func(t *testing.T, name string, rest []byte) {
		if name == "" || name == "." || len(name) > unix.NAME_MAX || strings.ContainsAny(name, "/\x00") {
			t.Skip()
		}
		events, _ := watcherOfOneFolder().decode(append(rawEvent(unix.FAN_CREATE, 1, known, name), rest...))
		if len(events) == 0 || events[0] != (event{path: "/p/" + name, mask: unix.FAN_CREATE, inside: true}) {
			t.Fatalf("the events are %+v", events)
		}
		for _, e := range events {
			if !strings.HasPrefix(e.path+"/", "/p/") || strings.Contains(e.path, "\x00") {
				t.Fatalf("an event has the path %q", e.path)
			}
		}
	})
}

func TestTheKernelsEventsAreDecodedToPaths(t *testing.T) {
	const flags = unix.FAN_REPORT_DFID_NAME | unix.FAN_REPORT_FID | unix.FAN_NONBLOCK | unix.FAN_CLOEXEC
	group, err := unix.FanotifyInit(flags, unix.O_RDONLY)
	if err != nil {
		t.Skip("the kernel gives no fanotify group:", err)
	}
	defer unix.Close(group)
	w, dir := newWatcher(group), t.TempDir()
	w.watch(safefs.Plain, dir)
	if w.blind != nil {
		t.Skip("the temporary folder cannot be watched:", w.blind)
	}
	// expect takes the mask for each path below dir. The kernel may or may not merge a path's events.
	expect := func(what string, err error, want map[string]uint64) {
		t.Helper()
		if err != nil || w.pending() != (len(want) > 0) {
			t.Fatalf("%s: the error is %v, and pending is %v", what, err, w.pending())
		}
		buffer := make([]byte, 4096)
		n, _ := unix.Read(group, buffer)
		events, overflowed := w.decode(buffer[:max(n, 0)])
		got := map[string]uint64{}
		for _, e := range events {
			got[strings.TrimPrefix(e.path, dir)] |= e.mask
		}
		if overflowed || w.pending() || !maps.Equal(got, want) {
			t.Errorf("%s gives %#x, want %#x", what, got, want)
		}
	}
	long := "/" + strings.Repeat("\xff", unix.NAME_MAX)
	expect("a new file", os.WriteFile(dir+"/a", []byte("text"), 0o600),
		map[string]uint64{"/a": unix.FAN_CREATE | unix.FAN_MODIFY | unix.FAN_CLOSE_WRITE})
	expect("a chmod", os.Chmod(dir+"/a", 0o700), map[string]uint64{"/a": unix.FAN_ATTRIB})
	expect("a symlink", os.Symlink("a", dir+long), map[string]uint64{long: unix.FAN_CREATE})
	expect("a new folder", os.Mkdir(dir+"/sub", 0o700), map[string]uint64{"/sub": unix.FAN_CREATE | unix.FAN_ONDIR})
	expect("a folder that is not watched", os.Symlink("a", dir+"/sub/link"), nil)

	w.watch(safefs.Plain, dir+"/sub")
	expect("a move", os.Rename(dir+"/a", dir+"/sub/b"),
		map[string]uint64{"/a": unix.FAN_MOVED_FROM, "/sub/b": unix.FAN_MOVED_TO})
	expect("a renamed folder", os.Rename(dir+"/sub", dir+"/new"), map[string]uint64{
		"/sub": unix.FAN_MOVED_FROM | unix.FAN_MOVE_SELF | unix.FAN_ONDIR, "/new": unix.FAN_MOVED_TO | unix.FAN_ONDIR,
	})

	w.forget(event{path: dir + "/sub", mask: unix.FAN_MOVED_FROM | unix.FAN_ONDIR})
	w.watch(safefs.Plain, dir+"/new")
	expect("a removal in it", os.Remove(dir+"/new/link"), map[string]uint64{"/new/link": unix.FAN_DELETE})

	w.watchFile(safefs.Plain, dir+"/new/b")
	other := t.TempDir() + "/other"
	expect("a hard link elsewhere", os.Link(dir+"/new/b", other), map[string]uint64{"/new/b": unix.FAN_ATTRIB})
	expect("a write through it", os.WriteFile(other, []byte("more"), 0o600),
		map[string]uint64{"/new/b": unix.FAN_MODIFY | unix.FAN_CLOSE_WRITE})
}
