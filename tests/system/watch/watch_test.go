//go:build system

// Package watch_test tries `sbxctl watch`, `start --ask` and `start --learn` as a user would.
package watch_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"sbx/tests/bed"
)

// remote serves a name that no other test has.
func remote(t *testing.T, u *bed.User, label string) string {
	name := fmt.Sprintf("%s.%s.example", label, u.Name)
	bed.NewHost(t, name).Serve(nil)
	return name
}

// fetch starts a request from inside a running sandbox.
func fetch(t *testing.T, u *bed.User, id, host string) *bed.Process {
	return bed.Begin(t, u.Command("sbxctl", "exec", id, "curl", "-fsS", "https://"+host))
}

// questionsAsked counts the questions in a sandbox's log, open or not.
func questionsAsked(u *bed.User, id string) int {
	asked := map[string]bool{}
	log := u.Sbxctl("log", "--json", id).OK().Stdout
	for _, match := range regexp.MustCompile(`"question": ?"(\w+)"`).FindAllStringSubmatch(log, -1) {
		asked[match[1]] = true
	}
	return len(asked)
}

func openTerminalView(u *bed.User) *bed.Terminal {
	term := u.Terminal()
	term.Type("sbxctl watch; echo status=$?")
	term.WaitFor("q quit")
	return term
}

// answer presses a key until the question about the host is gone, since keys are
// ignored briefly after another question closes.
func answer(t *testing.T, term *bed.Terminal, host, key string) {
	term.WaitFor("wants " + host)
	bed.Eventually(t, "the answer to be accepted", func() bool {
		term.Press(key)
		return !strings.Contains(term.Screen(), "wants "+host)
	})
}

func waitForMatch(t *testing.T, term *bed.Terminal, pattern string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log(term.Screen())
		}
	}()
	bed.Eventually(t, pattern, func() bool { return regexp.MustCompile(pattern).MatchString(term.Screen()) })
}

func TestTheTerminalViewShowsAllowsAndStops(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		good, brief, lasting := remote(t, u, "good"), remote(t, u, "brief"), remote(t, u, "lasting")
		p := u.Project("demo", fmt.Sprintf(`network { allow = [%q] }`, good))
		term := openTerminalView(u)
		term.WaitFor("No sandboxes yet")
		id := p.Detach("sh", "-c", "while [ ! -e calm ]; do :; done; sleep 600", "\x1b]2;planted\a")
		waitForMatch(t, term, `demo +`+id+` .* running +\S+( \d+s)? +[1-9]\d*% +[\d.]+[KM] `)
		p.Write("calm", "")

		fetch(t, u, id, good).Wait().OK()
		waitForMatch(t, term, good+` +1 +0 `)
		for _, c := range []struct{ host, key, done string }{
			{brief, "w", "for this run."},
			{lasting, "W", "added it to the policy"},
		} {
			fetch(t, u, id, c.host).Wait().Fails()
			waitForMatch(t, term, c.host+` +0 +[1-9]`)
			term.Press(c.key)
			term.WaitFor("Allow " + c.host)
			term.Press("y")
			term.WaitFor(c.done)
			fetch(t, u, id, c.host).Wait().OK()
			term.Press("Tab")
		}
		u.Run("cat", p.PolicyFile()).Has(lasting).Lacks(brief)
		term.Tmux("display-message", "-p", "#{pane_title}").Prints("sbx watch")

		term.Press("s")
		term.WaitFor("Stop demo")
		term.Press("y")
		waitForMatch(t, term, id+` .* stopped`)
		u.Sbxctl("list").OK().Lacks(id)
		term.Press("q")
		term.WaitFor("status=0")
	})
}

func TestWithoutATerminalWatchSaysWhatToDo(t *testing.T) {
	t.Parallel()
	bed.NewUser(t).Sbxctl("watch").Exits(1).Has("needs a terminal", "hint:", "--web")
}
