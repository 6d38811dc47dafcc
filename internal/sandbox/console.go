package sandbox

import (
	"bytes"
	"io"
	"sync"
	"time"
	"unicode/utf8"

	"sbx/internal/model/screen"
)

// consoleSize is how much recent output a detached sandbox keeps.
const consoleSize = 256 << 10

// console reads a detached command's terminal into a ring buffer, so the command never blocks on output.
// A viewer that is new, or falls more than consoleSize behind, misses what was overwritten, but gets the modes
// that it set.
type console struct {
	mutex   sync.Mutex
	changed *sync.Cond
	ring    []byte
	written int64
	// start is the offset at which a replay begins, and earlier has followed all output before it.
	start   int64
	earlier screen.Tracker
	closed  bool
	viewers sync.WaitGroup
}

// viewer is one reader's place in the output. The console's mutex guards it.
type viewer struct {
	offset int64
	// sent has followed all that the viewer was given.
	sent screen.Tracker
	left bool
}

func newConsole(output io.Reader) *console {
	c := &console{ring: make([]byte, consoleSize)}
	c.changed = sync.NewCond(&c.mutex)
	go func() {
		_, _ = io.Copy(c, struct{ io.Reader }{output})
		c.update(func() { c.closed = true })
	}()
	return c
}

func (c *console) update(change func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change()
	c.changed.Broadcast()
}

func (c *console) Write(data []byte) (int, error) {
	c.update(func() {
		for rest := data; len(rest) > 0; {
			room := c.span(c.written, c.written+int64(len(rest)))
			c.moveStart(c.written + int64(len(room)) - consoleSize)
			rest = rest[copy(room, rest):]
			c.written += int64(len(room))
		}
	})
	return len(data), nil
}

// span returns the part of the ring from one offset to another, or to the ring's end if that comes first.
func (c *console) span(from, to int64) []byte {
	at := from % consoleSize
	return c.ring[at:min(at+to-from, consoleSize)]
}

// moveStart moves the start of a replay forward to at least the offset.
func (c *console) moveStart(offset int64) {
	for c.start < offset {
		dropped := c.span(c.start, offset)
		c.earlier.Follow(dropped)
		c.start += int64(len(dropped))
	}
}

// next waits for output that the viewer has not had. It returns none once the terminal is closed or the viewer
// has left.
func (c *console) next(v *viewer) (data []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for len(data) == 0 {
		for v.offset == c.written && !c.closed && !v.left {
			c.changed.Wait()
		}
		if v.offset == c.written || v.left {
			return nil
		}
		if v.offset < c.written-consoleSize {
			data = c.skipToStart(v)
		}
		for v.offset < c.written {
			part := c.span(v.offset, c.written)
			data = append(data, part...)
			v.offset += int64(len(part))
		}
	}
	v.sent.Follow(data)
	return data
}

// skipToStart moves a viewer past the output that was overwritten, and returns what stands in for it.
func (c *console) skipToStart(v *viewer) (data []byte) {
	// The rest of a sequence or a character would be shown as text.
	for c.start < c.written && (c.earlier.InSequence() || !utf8.RuneStart(c.ring[c.start%consoleSize])) {
		c.moveStart(c.start + 1)
	}
	v.offset = c.start
	if v.sent.InSequence() {
		const cancel = 0x18
		data = append(data, cancel)
	}
	return append(data, v.sent.Modes.ChangeTo(c.earlier.Modes)...)
}

// show replays recent output and then follows new output, until stop is called.
func (c *console) show(to io.Writer) (stop func()) {
	v := new(viewer)
	var replay bool
	c.update(func() { replay = c.written > 0 })
	c.viewers.Go(func() {
		for data := c.next(v); len(data) > 0; data = c.next(v) {
			if replay {
				data = dropQueries(data)
				replay = false
			}
			if _, err := to.Write(data); err != nil {
				return
			}
		}
	})
	return func() { c.update(func() { v.left = true }) }
}

// dropQueries removes the common terminal queries. If they were replayed, the answers would arrive as keystrokes.
func dropQueries(output []byte) []byte {
	for _, query := range []string{
		"\x1b[c", "\x1b[0c", "\x1b[>c", "\x1b[>0c", "\x1b[5n", "\x1b[6n", "\x1b[?u", "\x1b[>q", "\x1b[>0q",
		"\x1b]10;?\a", "\x1b]11;?\a", "\x1b]10;?\x1b\\", "\x1b]11;?\x1b\\",
	} {
		output = bytes.ReplaceAll(output, []byte(query), nil)
	}
	return output
}

// flush gives the viewers a moment to get the last output.
func (c *console) flush() {
	done := make(chan struct{})
	go func() {
		c.viewers.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}
