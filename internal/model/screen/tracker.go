package screen

import (
	"bytes"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi/parser"
)

const (
	escape = 0x1b
	// maxSequence is far more than any sequence that sets modes. A longer one is ignored.
	maxSequence = 256
)

// Tracker follows a terminal's output, which may be split anywhere. The zero value is ready to use.
// It uses only the state table of charmbracelet's parser, whose other packages are too large to link into PID 1.
type Tracker struct {
	Modes Modes
	state parser.State
	// sequence holds the parameters and intermediate bytes of the current sequence.
	sequence []byte
	// missing counts the bytes that the last character still needs.
	missing int
}

// InSequence reports whether the output so far ends inside an escape sequence.
func (t *Tracker) InSequence() bool { return t.state != parser.GroundState }

// InCharacter reports whether the output so far ends inside a UTF-8 character.
func (t *Tracker) InCharacter() bool { return t.missing > 0 }

// Follow reads the next output.
func (t *Tracker) Follow(output []byte) {
	for _, b := range output[max(len(output)-utf8.UTFMax, 0):] {
		if utf8.RuneStart(b) {
			t.missing = bits.LeadingZeros8(^b) // the first byte has a leading one for each byte
		}
		t.missing = max(t.missing-1, 0)
	}
	for len(output) > 0 {
		if !t.InSequence() {
			text := bytes.IndexByte(output, escape)
			if text < 0 {
				return
			}
			output = output[text:]
		}
		t.step(output[0])
		output = output[1:]
	}
}

func (t *Tracker) step(b byte) {
	if b >= utf8.RuneSelf {
		return // in UTF-8 it is a part of a character, and not a C1 control
	}
	previous := t.state
	var action parser.Action
	t.state, action = parser.Table.Transition(previous, b)
	switch action {
	case parser.PrefixAction, parser.ParamAction, parser.CollectAction:
		if len(t.sequence) < maxSequence {
			t.sequence = append(t.sequence, b)
		}
	case parser.DispatchAction:
		if previous == parser.EscapeState {
			t.Modes.applyEscape(b)
		} else if previous == parser.CsiParamState && len(t.sequence) < maxSequence {
			t.Modes.applyControl(t.sequence[0], t.sequence[1:], b)
		}
	}
	if b == escape {
		t.sequence = t.sequence[:0]
	}
}

func (m *Modes) applyEscape(final byte) {
	switch final {
	case 'c':
		*m = Modes{}
	case '=', '>':
		m.applicationKeypad = final == '='
	}
}

// applyControl applies CSI PREFIX PARAMETERS FINAL.
func (m *Modes) applyControl(prefix byte, parameters []byte, final byte) {
	first, second, _ := bytes.Cut(parameters, []byte(";"))
	switch string([]byte{prefix, final}) {
	case "?h", "?l":
		for mode := range bytes.SplitSeq(parameters, []byte(";")) {
			m.setPrivate(number(mode), final == 'h')
		}
	case ">m":
		if len(first) == 0 || number(first) == 4 {
			m.otherKeys = number(second)
		}
	case ">u":
		m.keyboard().push(number(first))
	case "<u":
		m.keyboard().pop(max(number(first), 1))
	case "=u":
		m.keyboard().set(number(first), number(second))
	}
}

// number returns 0 for a parameter that is missing, and 65535 for one that is larger than that.
func number(parameter []byte) int {
	n, _ := strconv.ParseUint(string(parameter), 10, 16)
	return int(n)
}
