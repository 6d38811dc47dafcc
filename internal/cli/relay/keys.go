package relay

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"sbx/internal/proto/wire"
)

// DetachKeys is what leaves an attached sandbox running.
const DetachKeys = "Ctrl-] then d"

const (
	escapeKey = 0x1d
	// checkInterval, in milliseconds, is how often the terminal is looked at while
	// no signal would tell of a change: in the background, and in a pipeline.
	checkInterval = 50
)

// readKeys copies what the user types, and reports whether the user has left. It
// never blocks in a read, so it takes no key that is meant for whatever runs next.
func (t *terminal) readKeys() (left bool) {
	buffer, fd := make([]byte, 4096), wire.Descriptor(t.input)
	for {
		polled, timeout := []unix.PollFd{{Fd: int32(t.wake), Events: unix.POLLIN}, {Fd: int32(fd), Events: unix.POLLIN}}, -1
		if !t.adjust() {
			polled[1].Events, timeout = 0, checkInterval
		} else if t.shared {
			timeout = checkInterval
		}
		_, _ = unix.Poll(polled, timeout)
		if polled[0].Revents != 0 {
			if _, err := unix.Read(t.wake, buffer[:8]); err != nil || binary.NativeEndian.Uint64(buffer) >= stopReading {
				return false
			}
		}
		if polled[1].Revents&(unix.POLLHUP|unix.POLLERR|unix.POLLNVAL) != 0 {
			return true
		}
		if polled[1].Revents == 0 || !t.adjust() {
			continue
		}
		n, err := unix.Read(fd, buffer)
		switch {
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.EAGAIN):
		case err != nil:
			return true
		case n == 0:
			_, _ = t.inner.Write([]byte{4}) // Ctrl-D, which the user's terminal has taken
		default:
			keys, detach := t.sift(buffer[:n])
			if _, _ = t.inner.Write(keys); detach {
				return true
			}
		}
	}
}

// sift looks for the detach keys. Ctrl-] twice sends it once.
func (t *terminal) sift(typed []byte) (keys []byte, detach bool) {
	if !t.detachable {
		return typed, false
	}
	// Agents switch on keyboard protocols in which Ctrl-] is a sequence, and so is letting go of it.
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
