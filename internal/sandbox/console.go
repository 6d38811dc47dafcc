package sandbox

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"

	"sbx/internal/model/fail"
	"sbx/internal/proto/control"
	"sbx/internal/proto/launch"
	"sbx/internal/proto/wire"
)

// consoleSize is how much recent output a detached sandbox keeps.
const consoleSize = 256 << 10

// console reads a detached command's terminal into a ring buffer, so the command never blocks on output.
// A viewer that falls more than consoleSize behind misses what was overwritten.
type console struct {
	mutex   sync.Mutex
	changed *sync.Cond
	ring    []byte
	written int64
	closed  bool
	viewers sync.WaitGroup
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
			n := copy(c.ring[c.written%consoleSize:], rest)
			rest = rest[n:]
			c.written += int64(n)
		}
	})
	return len(data), nil
}

// next waits for output after the offset, and returns it with the next offset. It returns no data once the
// terminal is closed or the viewer has left.
func (c *console) next(offset int64, left *bool) ([]byte, int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for offset == c.written && !c.closed && !*left {
		c.changed.Wait()
	}
	var data []byte
	for offset = max(offset, c.written-consoleSize); offset < c.written && !*left; {
		at := offset % consoleSize
		n := min(c.written-offset, consoleSize-at)
		data = append(data, c.ring[at:at+n]...)
		offset += n
	}
	return data, offset
}

// show replays recent output and then follows new output, until stop is called.
func (c *console) show(viewer io.Writer) (stop func()) {
	var left, replay bool
	c.update(func() { replay = c.written > 0 })
	c.viewers.Go(func() {
		for data, offset := c.next(0, &left); len(data) > 0; data, offset = c.next(offset, &left) {
			if replay {
				data = dropQueries(data)
				replay = false
			}
			if _, err := viewer.Write(data); err != nil {
				return
			}
		}
	})
	return func() { c.update(func() { left = true }) }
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

func (s *sandbox) runDetached() {
	run := &control.Run{
		Main:       true,
		Terminal:   &control.Terminal{Rows: 24, Columns: 80},
		OnTerminal: [3]bool{true, true, true},
	}
	p, err := s.start(run, nil, nil)
	if err != nil {
		s.abort(launch.StatusRefused, fail.From(err))
		return
	}
	s.console = newConsole(p.terminal.master)
	if !p.gone {
		_ = s.supervisor.Send(launch.Report{Running: true})
	}
}

func (s *sandbox) serveAttach(client *wire.Conn, size *control.Terminal) error {
	ours, theirs, err := wire.Pair()
	if err != nil {
		return err
	}
	defer ours.Close()
	var p *process
	var stop func()
	err = s.onMain(func() error {
		defer theirs.Close()
		if s.console == nil {
			return fail.New(fail.Failed, "this sandbox has its own terminal: it was not started with --detach").
				WithHint("`sbxctl exec %s bash` opens another", s.plan.ID)
		}
		p = s.main
		s.waiting[client] = true
		tell(client, control.Event{Started: true}, theirs)
		stop = s.console.show(ours)
		p.terminal.resize(size)
		p.terminal.redraw()
		return nil
	})
	if err != nil {
		return err
	}
	go forward(p.terminal.master, ours)
	s.follow(client, p)
	stop()
	s.work <- func() { delete(s.waiting, client) }
	return nil
}

func forward(to *os.File, from io.Reader) {
	_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
}
