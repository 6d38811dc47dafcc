//go:build system

package workday_test

import (
	"fmt"
	"strings"
	"testing"

	"sbx/tests/bed"
)

// shellInside opens a terminal, and in it the user's shell in a sandbox.
func shellInside(u *bed.User) *bed.Terminal {
	u.Project("demo", "")
	term := u.Terminal()
	term.Type(start(u, "demo; echo ended=$?"))
	term.WaitFor("@sbx-demo")
	return term
}

func TestAShellInsideHasJobControl(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		term := shellInside(u)
		term.Type(`sh -c 'trap "echo resumed-\$((1+1))" CONT; echo running-$((1+1)); while :; do read x; done'`)
		term.WaitFor("running-2")
		term.Press("C-z")
		term.WaitFor("Stopped")
		term.Type("fg")
		term.WaitFor("resumed-2")
		term.Press("C-c")
		term.WaitFor("^C")
		term.Type("echo status=$? in $SBX_PROJECT; exit 7")
		term.WaitFor("status=130 in demo")
		term.WaitFor("ended=7")
	})
}

func TestCtrlZSuspendsACommandAndFgResumesIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		u.Project("demo", "").Write("echo", "#!/usr/bin/python3\nimport os, signal\n"+
			"signal.signal(signal.SIGCONT, lambda *_: os.write(1, b'resumed'))\n"+
			"print('ready')\nwhile True: print('got', input())\n")
		term := u.Terminal()
		term.Type(start(u, "demo ./echo"))
		term.WaitFor("ready")
		term.Press("C-z")
		term.WaitFor("Stopped")
		term.Type(`echo "outside-${SBX_ID:-yes}"; fg; echo ended=$?`)
		term.WaitFor("outside-yes")
		term.WaitFor("resumed")
		term.Type("more")
		term.WaitFor("got more")
		term.Press("C-c")
		term.WaitFor("ended=130")
	})
}

func TestResizeAndPasteArrive(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		term := shellInside(u)
		term.Resize(91, 33)
		term.Type(`until [ "$(stty size)" = '33 91' ]; do sleep 0.1; done; echo size-$((1+1))`)
		term.WaitFor("size-2")

		pasted := strings.Repeat("línea\tuno ~. \\ \"dos\"\n", 5000)
		want := "\x1b[200~" + pasted + "\x1b[201~"
		term.Tmux("load-buffer", u.Write("clipboard", pasted)).OK()
		const receive = `stty raw -echo; printf '\e[?2004h'; echo paste-$((1+1)); ` +
			`head -c %d > pasted; stty sane; echo paste-$((1+2))`
		term.Type(fmt.Sprintf(receive, len(want)))
		term.WaitFor("paste-2")
		term.Tmux("paste-buffer", "-p", "-r").OK()
		term.WaitFor("paste-3")
		if got := u.Read("src/demo/pasted"); got != want {
			t.Errorf("got %.100q, want %.100q", got, want)
		}
	})
}

func TestColourLinksAndNotificationsPassUnchanged(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		const sequences = "\x1b[38;2;1;2;3mcolour\x1b[0m \x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\ " +
			"\a \x1b]9;done\a \x1b]777;notify;a;b\a"
		u.Project("demo", "").Write("sequences", sequences)
		raw := u.Write("raw", "")
		term := u.Terminal()
		term.Tmux("pipe-pane", "cat > "+raw).OK()
		term.Type("COLORTERM=truecolor " + start(u, `demo sh -c 'cat sequences; echo "=$COLORTERM="'`))
		bed.Eventually(t, "the sequences arrive", func() bool {
			return strings.Contains(u.Read(raw), sequences+"=truecolor=")
		})
	})
}

func TestTerminfoComesFromTheHome(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("demo", "")
		u.Env = []string{"TERM=rare-terminal"}
		p.Start("tput", "colors").Fails()
		u.Sh(`printf 'rare-terminal|a test,\n\tcolors#77,\n' | tic -o .terminfo -`).OK()
		p.Start("tput", "colors").OK().Prints("77")
	})
}

func TestTheTerminalIsRestoredOnEveryKindOfExit(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", "")
		p.Write("full-screen", "#!/bin/bash\n"+
			"stty raw -echo; printf '\\e[?1049h\\e[?25l\\e[?1000h'; echo ready-$1\n"+
			"read -rn 1 key; [ $key = q ] || kill -KILL $$\n"+
			"printf '\\e[?1049l\\e[?25h\\e[?1000l'\n")
		signal := func(name string) { u.Sh(`kill -"$1" "$(cat pid)"`, name).OK() }
		term := u.Terminal()
		for name, end := range map[string]func(){
			"exit":  func() { term.Press("q") },
			"crash": func() { term.Press("k") },
			"stop":  func() { u.Sbxctl("stop", "demo").OK() },
			"term":  func() { signal("TERM") },
			"hup":   func() { signal("HUP") },
		} {
			// A non-interactive shell does not restore the terminal by itself.
			const script = `sh -c 'was=$(stty -g); sh -c "echo \$\$ > pid; exec %s"; ` +
				`[ $(stty -g) = $was ]; echo $0-restored=$?' %s`
			term.Type(fmt.Sprintf(script, start(u, "demo ./full-screen $0"), name))
			term.WaitFor("ready-" + name)
			end()
			term.WaitFor(name + "-restored=0")
			modes := term.Tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag}").Out()
			if modes != "0 1 0" {
				t.Errorf("after %s, the alternate screen, the cursor and the mouse are %s", name, modes)
			}
		}
	})
}
