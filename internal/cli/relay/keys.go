package relay

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"sbx/internal/proto/wire"
)

// DetachKeys names the keys that detach from a sandbox and leave it running.
const DetachKeys = "Ctrl-] then d"

const (
	escapeKey = 0x1d
	// checkInterval is how often, in milliseconds, the terminal's state is polled when no signal would
	// report a change: while this process is in the background or in a pipeline.
	checkInterval = 50
)

// readKeys copies what the user types to the sandbox, and reports whether the user detached or hung up.
// It never blocks in a read, so it cannot consume a key that is meant for whatever runs next.
func (t *terminal) readKeys() (left bool) {
	buffer := make([]byte, 4096)
	fd := wire.Descriptor(t.input)
	for {
		polled := []unix.PollFd{{Fd: int32(t.wake), Events: unix.POLLIN}, {Fd: int32(fd), Events: unix.POLLIN}}
		timeout := -1
		readable := t.updateMode()
		if !readable {
			polled[1].Events = 0
		}
		if !readable || t.shared {
			timeout = checkInterval
		}
		_, _ = unix.Poll(polled, timeout)
		if polled[0].Revents != 0 {
			_, err := unix.Read(t.wake, buffer[:8])
			if err != nil || binary.NativeEndian.Uint64(buffer) >= stopReading {
				return false
			}
		}
		if polled[1].Revents&(unix.POLLHUP|unix.POLLERR|unix.POLLNVAL) != 0 {
			return true
		}
		if polled[1].Revents == 0 {
			continue
		}
		readable = t.updateMode() // the terminal may have changed hands during the poll
		if !readable {
			continue
		}
		n, err := unix.Read(fd, buffer)
		switch {
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.EAGAIN):
		case err != nil:
			return true
		case n == 0:
			_, _ = t.keys.Write([]byte{4}) // Ctrl-D, which the user's terminal turned into an empty read
		default:
			keys, detach := t.filterDetachKeys(buffer[:n])
			_, _ = t.keys.Write(keys)
			if detach {
				return true
			}
		}
	}
}

// filterDetachKeys returns the keys to forward, and whether the user asked to detach. Ctrl-] twice forwards it once.
func (t *terminal) filterDetachKeys(typed []byte) (keys []byte, detach bool) {
	if !t.detachable {
		return typed, false
	}
	// Agents enable keyboard protocols that report pressing and releasing Ctrl-] as escape sequences.
	for _, sequence := range []string{"\x1b[93;5u", "\x1b[93;5:1u", "\x1b[27;5;93~"} {
		typed = bytes.ReplaceAll(typed, []byte(sequence), []byte{escapeKey})
	}
	for _, sequence := range []string{"\x1b[93;5:3u", "\x1b[93;1:3u"} {
		typed = bytes.ReplaceAll(typed, []byte(sequence), nil)
	}
	for _, key := range typed {
		switch escaping := t.escaping; {
		case escaping && key == 'd':
			return keys, true
		case escaping && key != escapeKey:
			keys = append(keys, escapeKey, key)
		case escaping || key != escapeKey:
			keys = append(keys, key)
		}
		t.escaping = key == escapeKey && !t.escaping
	}
	return keys, false
}
