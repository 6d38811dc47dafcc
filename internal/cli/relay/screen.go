package relay

import (
	"bytes"
	"io"
)

const (
	enterAlternate = "\x1b[?1049h"
	leaveAlternate = "\x1b[?1049l"
	// resetModes shows the cursor, and turns off colours, mouse and focus reports,
	// bracketed paste, synchronised output, application keys and the keyboard protocols.
	resetModes = "\x1b[0m\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l" +
		"\x1b[?2004l\x1b[?2026l\x1b[?1l\x1b>\x1b[<99u\x1b[>4;0m"
)

// screen forwards output, and tracks the terminal modes that a killed command would leave enabled.
type screen struct {
	out                io.Writer
	touched, alternate bool
}

func (s *screen) Write(data []byte) (int, error) {
	if bytes.IndexByte(data, 0x1b) >= 0 {
		s.touched = true
		entered := bytes.LastIndex(data, []byte(enterAlternate))
		left := bytes.LastIndex(data, []byte(leaveAlternate))
		if entered != left {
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
		_, _ = io.WriteString(s.out, resetModes)
	}
}
