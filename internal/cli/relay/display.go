package relay

import (
	"bytes"
	"io"
	"sync"

	"sbx/internal/model/screen"
)

// resetStyle turns off colours and synchronised output, which screen.Modes does not have.
const resetStyle = "\x1b[0m\x1b[?2026l"

// display forwards output, and tracks the terminal modes that a killed command would leave enabled.
type display struct {
	mutex sync.Mutex
	notifier
	out     io.Writer
	shown   screen.Tracker
	touched bool
}

func (d *display) Write(data []byte) (int, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	defer d.notifyIfDue()
	d.touched = d.touched || bytes.IndexByte(data, 0x1b) >= 0
	d.shown.Follow(data)
	return d.out.Write(data)
}

func (d *display) reset() {
	if d.touched {
		_, _ = d.out.Write(append(d.shown.Modes.ChangeTo(screen.Modes{}), resetStyle...))
	}
}
