//go:build system

package workday_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/tests/bed"
)

// dialogue is how an agent talks in a terminal.
type dialogue struct {
	command string
	// question is its trust prompt. yes is on the screen when that answer is selected.
	question, yes string
	// ready is on the screen once it accepts a prompt.
	ready string
}

// converse starts an agent twice. It must show its trust prompt the first time only, and ask nothing else.
func converse(t *testing.T, p *bed.Project, d dialogue) {
	t.Helper()
	term := d.trust(t, p)
	repeat(t, term, func() {
		term.Press("C-u")
		term.Tmux("send-keys", "-l", task).OK()
	}, task)
	repeat(t, term, func() { term.Press("Enter") }, "RESULT")
	if got := p.Read("answer"); got != "6042\n" {
		t.Errorf("the host sees %q", got)
	}
	p.User.Sbxctl("stop", p.Name).OK()
	if screen := term.WaitFor("ended="); strings.Contains(screen, "sbxctl allow") {
		t.Errorf("a plain run ends with a note of denials:\n%s", screen)
	}
	if screen := d.open(p).WaitFor(d.ready); strings.Contains(screen, d.question) {
		t.Errorf("it asks again:\n%s", screen)
	}
}

func (d dialogue) open(p *bed.Project) *bed.Terminal {
	term := p.User.Terminal()
	term.Type(start(p.User, p.Name+" "+d.command+`; echo "ended"=$?`))
	return term
}

// trust answers yes. An agent that is still starting may redraw its prompt, read the key as a no, and exit. It is then
// started again.
func (d dialogue) trust(t *testing.T, p *bed.Project) *bed.Terminal {
	t.Helper()
	for range 5 {
		term := d.open(p)
		term.WaitFor(d.question)
		for steady := false; !steady; {
			repeat(t, term, func() { term.Press("Down") }, d.yes)
			steady = stays(term, d.yes)
		}
		if repeat(t, term, func() { term.Press("Enter") }, d.ready, "ended=") == d.ready {
			return term
		}
	}
	t.Fatal("the agent ends when it is trusted")
	return nil
}

// stays reports whether the text is still there after the agent has had time to draw again.
func stays(term *bed.Terminal, text string) bool {
	for range 20 {
		time.Sleep(100 * time.Millisecond)
		if !strings.Contains(term.Screen(), text) {
			return false
		}
	}
	return true
}

// repeat types until one of the texts shows, and returns it. An agent drops keys that come while it draws.
func repeat(t *testing.T, term *bed.Terminal, keys func(), texts ...string) string {
	t.Helper()
	var screen string
	var last time.Time
	at := -1
	defer func() {
		if at < 0 {
			t.Log(screen)
		}
	}()
	bed.Eventually(t, "the terminal shows "+texts[0], func() bool {
		screen = term.Screen()
		at = slices.IndexFunc(texts, func(text string) bool { return strings.Contains(screen, text) })
		if at < 0 && time.Since(last) > 5*time.Second {
			keys()
			last = time.Now()
		}
		return at >= 0
	})
	return texts[at]
}
