// Package screen follows the modes that a program's output sets in a terminal, and writes the sequences that take a
// terminal from one set of modes to another. It knows nothing of what is on the screen.
package screen

import (
	"fmt"
	"slices"
)

// switches lists the private modes (CSI ? n h) that are on or off by themselves: application cursor keys, line
// wrap, the visible cursor, focus reports, the wheel as arrow keys, bracketed paste, and reports of the colour scheme.
var switches = [...]int{1, lineWrap, visibleCursor, 1004, 1007, 2004, 2031}

// Each of these lists has private modes that stand for one setting.
var (
	alternateScreens = []int{47, 1047, alternateScreen}
	mouseModes       = []int{9, 1000, 1002, 1003}
	mouseEncodings   = []int{1005, 1006, 1015, 1016}
)

const alternateScreen = 1049

// These two are on in a new terminal.
const (
	lineWrap      = 7
	visibleCursor = 25
)

// Modes is the state of a terminal. The zero value is that of a new one.
type Modes struct {
	alternate bool
	// flipped says which of switches differ from their default.
	flipped [len(switches)]bool
	// mouse and mouseEncoding are each the number of one private mode out of several, or 0.
	mouse, mouseEncoding int
	applicationKeypad    bool
	// otherKeys is xterm's modifyOtherKeys.
	otherKeys int
	// The main and the alternate screen each have a keyboard of their own.
	mainKeyboard, alternateKeyboard keyboard
}

func onByDefault(mode int) bool { return mode == lineWrap || mode == visibleCursor }

func (m *Modes) setPrivate(mode int, on bool) {
	switch {
	case slices.Contains(alternateScreens, mode):
		m.alternate = on
		if !on {
			m.alternateKeyboard = keyboard{}
		}
	case slices.Contains(mouseModes, mode):
		m.mouse = 0
		if on {
			m.mouse = mode
		}
	case slices.Contains(mouseEncodings, mode):
		if on {
			m.mouseEncoding = mode
		} else if m.mouseEncoding == mode {
			m.mouseEncoding = 0
		}
	default:
		if i := slices.Index(switches[:], mode); i >= 0 {
			m.flipped[i] = on != onByDefault(mode)
		}
	}
}

func (m *Modes) keyboard() *keyboard {
	if m.alternate {
		return &m.alternateKeyboard
	}
	return &m.mainKeyboard
}

// ChangeTo returns the output that gives a terminal with these modes the wanted ones.
func (m Modes) ChangeTo(want Modes) []byte {
	out := m.changeScreen(want)
	for i, mode := range switches {
		if m.flipped[i] != want.flipped[i] {
			out = appendPrivate(out, mode, want.flipped[i] != onByDefault(mode))
		}
	}
	out = appendChoice(out, mouseModes, m.mouse, want.mouse)
	out = appendChoice(out, mouseEncodings, m.mouseEncoding, want.mouseEncoding)
	switch {
	case want.applicationKeypad && !m.applicationKeypad:
		out = append(out, "\x1b="...)
	case m.applicationKeypad && !want.applicationKeypad:
		out = append(out, "\x1b>"...)
	}
	if m.otherKeys != want.otherKeys {
		out = fmt.Appendf(out, "\x1b[>4;%dm", want.otherKeys)
	}
	return out
}

// changeScreen also sets the keyboards, each of which can be changed only while its screen is shown.
func (m Modes) changeScreen(want Modes) (out []byte) {
	if m.alternate && (!want.alternate || m.mainKeyboard != want.mainKeyboard) {
		out = m.alternateKeyboard.appendChange(out, keyboard{})
		out = appendPrivate(out, alternateScreen, false)
		m.setPrivate(alternateScreen, false)
	}
	out = m.mainKeyboard.appendChange(out, want.mainKeyboard)
	if want.alternate && !m.alternate {
		out = appendPrivate(out, alternateScreen, true)
	}
	return m.alternateKeyboard.appendChange(out, want.alternateKeyboard)
}

func appendPrivate(out []byte, mode int, on bool) []byte {
	if on {
		return fmt.Appendf(out, "\x1b[?%dh", mode)
	}
	return fmt.Appendf(out, "\x1b[?%dl", mode)
}

// appendChoice turns off every choice, because some terminals fall back on one that was turned on earlier.
func appendChoice(out []byte, choices []int, have, want int) []byte {
	if have != want && have != 0 {
		for _, mode := range choices {
			out = appendPrivate(out, mode, false)
		}
	}
	if have != want && want != 0 {
		out = appendPrivate(out, want, true)
	}
	return out
}
