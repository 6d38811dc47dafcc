package relay

import (
	"bytes"
	"io"
)

const (
	enterAlternate = "\x1b[?1049h"
	leaveAlternate = "\x1b[?1049l"
	// plainModes shows the cursor, and ends colours, mouse and focus reports,
	// bracketed paste, synchronised output, application keys and the keyboard protocols.
	plainModes = "\x1b[0m\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?2026l\x1b[?1l\x1b>\x1b[<99u\x1b[>4;0m"
)

// screen passes output on, and notes what a command that is killed would leave switched on.
type screen struct {
	out                io.Writer
	touched, alternate bool
}

func (s *screen) Write(data []byte) (int, error) {
	if bytes.IndexByte(data, 0x1b) >= 0 {
		s.touched = true
		if entered, left := bytes.LastIndex(data, []byte(enterAlternate)), bytes.LastIndex(data, []byte(leaveAlternate)); entered != left {
			s.alternate = entered > left
		}
	}
	return s.out.Write(data)
}

func (s *screen) reset() {
	if s.alternate {
		_, _ = io.WriteString(s.out, leaveAlternate)
	}
	if s.touched {
		_, _ = io.WriteString(s.out, plainModes)
	}
}
