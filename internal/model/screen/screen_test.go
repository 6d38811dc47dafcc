package screen

import (
	"strings"
	"testing"
)

func after(outputs ...string) Modes {
	var t Tracker
	for _, output := range outputs {
		t.Follow([]byte(output))
	}
	return t.Modes
}

// examples maps output to what restores its modes in a new terminal. ^ stands for ESC.
var examples = map[string]string{
	"text ^[1;31m ^[2J ^[4h ^[u ^[?u ^[?1049$p":     "",
	"^[?1049h^[?2004h^[?1002;1006h^[?25l^=":         "^[?1049h^[?25l^[?2004h^[?1002h^[?1006h^=",
	"^[?1049h^[?2004h^[?1049;2004l":                 "",
	"^[?47h^[?1000h^[?1003h^[?1006h^[?1015l":        "^[?1049h^[?1003h^[?1006h",
	"^[?1003h^[?1000l^[?7l^[?7h":                    "",
	"^[?1049h^[?25l^[>1u^c":                         "",
	"^[>4;2m":                                       "^[>4;2m",
	"^[>4;2m^[>4m^[>1;2m":                           "",
	"^[>1u^[>3u^[<u^[=4;2u^[?1049h^[>8u":            "^[>5u^[?1049h^[>8u",
	"^[=1u^[>3u^[<99u":                              "",
	"^]0;title \u271c [?25l\a\u045b?25l^[?2004h":    "^[?2004h",
	"^[?20\x1804h^[?10^[?1h":                        "^[?1h",
	"^[?25" + strings.Repeat(";1", 200) + "l^[?1h":  "^[?1h",
	"^[?99999999999999999999999h^[?65561l^[?1:2;1h": "^[?1h",
}

func escaped(example string) string { return strings.ReplaceAll(example, "^", "\x1b") }

func TestModesAreRestored(t *testing.T) {
	for output, want := range examples {
		if got := (Modes{}).ChangeTo(after(escaped(output))); string(got) != escaped(want) {
			t.Errorf("after %q: got %q, want %q", output, got, escaped(want))
		}
	}
}

func FuzzAnyModesCanBeChangedToAnyOthers(f *testing.F) {
	for first := range examples {
		for second := range examples {
			f.Add(escaped(first), escaped(second))
		}
	}
	f.Add(strings.Repeat("\x1b[>1u", 20), "\x1b[=3u")
	f.Fuzz(func(t *testing.T, first, second string) {
		have, want := after(first), after(second)
		half := len(second) / 2
		if split := after(second[:half], second[half:]); split != want {
			t.Errorf("in two parts the modes are %+v, and in one %+v", split, want)
		}
		tracker := Tracker{Modes: have}
		tracker.Follow(have.ChangeTo(want))
		if tracker.Modes != want || tracker.InSequence() {
			t.Errorf("%q led to %+v, not to %+v", have.ChangeTo(want), tracker.Modes, want)
		}
	})
}
