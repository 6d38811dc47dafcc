package sandbox

import (
	"io"
	"strings"
	"testing"
)

func quietConsole(t *testing.T) *console {
	t.Helper()
	output, terminal := io.Pipe()
	t.Cleanup(func() { terminal.Close() })
	return newConsole(output)
}

func TestAReplayBeginsWithTheModesWhereverTheOutputIsCut(t *testing.T) {
	const modes, noise = "\x1b[?1049h\x1b[?2004h", "\x1b]0;title\a€\x1b[31m"
	for overwritten := range len(modes+noise) + 1 {
		c := quietConsole(t)
		text := strings.Repeat("x", consoleSize-len(modes+noise)+overwritten)
		_, _ = io.WriteString(c, modes+noise+text)
		got := string(c.next(new(viewer)))
		switch strings.TrimSuffix(got, text) {
		case modes + noise, modes + "€\x1b[31m", modes + "\x1b[31m", modes:
		default:
			t.Errorf("with %d bytes overwritten the replay begins %.50q", overwritten, got)
		}
	}
}

func TestAViewerThatFellBehindGetsTheModesThatItMissed(t *testing.T) {
	c, v := quietConsole(t), new(viewer)
	_, _ = io.WriteString(c, "\x1b[?1049h\x1b[?25l\x1b]0;ti")
	c.next(v)
	_, _ = io.WriteString(c, "tle\a\x1b[?1049l\x1b[?2004h"+strings.Repeat("x", 3*consoleSize))
	if got := string(c.next(v)); got != "\x18\x1b[?1049l\x1b[?2004h"+strings.Repeat("x", consoleSize) {
		t.Errorf("got %d bytes that begin %.50q", len(got), got)
	}
}
