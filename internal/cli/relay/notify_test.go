package relay

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func withDisplay(t *testing.T, test func(d *display, shownAfter func(time.Duration) string)) {
	t.Helper()
	t.Setenv("TERM", "xterm")
	synctest.Test(t, func(*testing.T) {
		var out bytes.Buffer
		d := &display{out: &out, notifier: notifier{inFront: func() bool { return true }}}
		test(d, func(delay time.Duration) string {
			time.Sleep(delay)
			synctest.Wait()
			d.mutex.Lock()
			defer d.mutex.Unlock()
			return out.String()
		})
	})
}

func TestANotificationNeverSplitsASequenceOrACharacter(t *testing.T) {
	sequences := []string{"\x1b[38;5;1m", "\x1b]0;tïtle\a", "\x1b]8;;x\x1b\\", "\x1bP1$r\x1b\\"}
	for _, whole := range append(sequences, "é", "€", "😀") {
		for cut := 1; cut < len(whole); cut++ {
			withDisplay(t, func(d *display, shownAfter func(time.Duration) string) {
				_, _ = d.Write([]byte(whole[:cut]))
				d.flag([]string{".envrc"})
				shownAfter(time.Minute)
				for _, b := range []byte(whole[cut:]) {
					_, _ = d.Write([]byte{b})
				}
				if got := shownAfter(0); got != whole+notification([]string{".envrc"}, "xterm") {
					t.Errorf("%q, cut at %d: %q", whole, cut, got)
				}
			})
		}
	}
}

func TestNotificationsAreGathered(t *testing.T) {
	withDisplay(t, func(d *display, shownAfter func(time.Duration) string) {
		for range 9 {
			d.flag([]string{"a"})
			shownAfter(time.Second)
		}
		want := notification([]string{"a"}, "xterm")
		if got := shownAfter(0); got != want {
			t.Errorf("at first: %q", got)
		}
		if got := shownAfter(time.Minute); !strings.HasSuffix(got, "\"a\" and 7 more\x1b\\\a") {
			t.Errorf("in the end: %q", got)
		}
	})
}

func TestNoNotificationGoesToATerminalThatOthersUse(t *testing.T) {
	for name, leave := range map[string]func(*display){
		"in the background": func(d *display) { d.inFront = func() bool { return false } },
		"after the end":     (*display).stopNotifying,
	} {
		withDisplay(t, func(d *display, shownAfter func(time.Duration) string) {
			leave(d)
			d.flag([]string{"a"})
			if got := shownAfter(time.Minute); got != "" {
				t.Errorf("%s: %q", name, got)
			}
		})
	}
}

func TestANameInANotificationStaysText(t *testing.T) {
	got := notification([]string{strings.Repeat("x", 999) + "\a\x1b\\\x9c\u009cÜ\n\x18"}, "xterm")
	message := strings.TrimSuffix(strings.TrimPrefix(got, "\x1b]9;"), "\x1b\\\a")
	if len(got) > 200 || strings.ContainsFunc(message, func(r rune) bool { return r < ' ' || r > '~' }) {
		t.Errorf("%q", got)
	}
}
