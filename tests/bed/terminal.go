package bed

import (
	"crypto/rand"
	"strconv"
	"strings"
)

// Terminal is a user's shell in a tmux server of its own, 120 columns by 40 lines.
type Terminal struct {
	user   *User
	socket string
}

// Terminal opens a terminal with bash in the home. Its prompt is "$ ".
func (u *User) Terminal() *Terminal {
	u.t.Helper()
	term := &Terminal{user: u, socket: "/tmp/tmux-" + rand.Text()}
	const shell = "env -u TMUX PS1='$ ' bash --norc --noprofile"
	term.Tmux("-f", "/dev/null", "new-session", "-d", "-x", "120", "-y", "40", shell).OK()
	u.t.Cleanup(term.Close)
	term.WaitFor("$")
	return term
}

// Tmux runs any tmux command on this terminal.
func (term *Terminal) Tmux(args ...string) Result {
	term.user.t.Helper()
	return term.user.Run("tmux", append([]string{"-u", "-S", term.socket}, args...)...)
}

// Type types a line and presses Enter.
func (term *Terminal) Type(line string) {
	term.user.t.Helper()
	if rest, ok := strings.CutSuffix(line, ";"); ok {
		line = rest + `\;` // tmux would read it as the end of its own command.
	}
	term.Tmux("send-keys", "-l", "--", line).OK()
	term.Press("Enter")
}

// Press presses keys by tmux's names, such as "C-c", "Escape" and "y".
func (term *Terminal) Press(keys ...string) {
	term.user.t.Helper()
	term.Tmux(append([]string{"send-keys", "--"}, keys...)...).OK()
}

// Screen returns the text on the screen and in the scrollback, with wrapped lines joined.
func (term *Terminal) Screen() string {
	term.user.t.Helper()
	return term.Tmux("capture-pane", "-p", "-J", "-S", "-").OK().Stdout
}

// WaitFor waits for text to appear, and returns the screen. Typed text appears too,
// so wait for something else: type `echo $((6*7))` and wait for 42.
func (term *Terminal) WaitFor(text string) string {
	term.user.t.Helper()
	var screen string
	appeared := poll(func() bool {
		screen = term.Screen()
		return strings.Contains(screen, text)
	})
	if !appeared {
		term.user.t.Fatalf("the terminal never showed %q; the screen is:\n%s", text, strings.TrimSpace(screen))
	}
	return screen
}

// Resize changes the size of the window.
func (term *Terminal) Resize(columns, lines int) {
	term.user.t.Helper()
	term.Tmux("resize-window", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(lines)).OK()
}

// Close closes the window, which sends SIGHUP to what runs in it.
func (term *Terminal) Close() { term.Tmux("kill-server") }
