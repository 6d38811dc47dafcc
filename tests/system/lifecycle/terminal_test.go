//go:build system

package lifecycle_test

import (
	"fmt"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// session is a terminal in a project whose program ./agent is a script.
type session struct {
	*bed.Terminal
	*bed.Project
	t     *testing.T
	marks int
}

func inEachTerminal(t *testing.T, agent string, test func(d *session, start string)) {
	t.Helper()
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		d := &session{Terminal: u.Terminal(), Project: u.Project("demo", runs.Offline), t: t}
		d.Write("agent", "#!/bin/bash\n"+agent+"\n")
		d.run("cd src/demo; stty -g > ~/modes", 0)
		test(d, start(u))
	})
}

// run types a line, and waits for it to end with this status.
func (d *session) run(line string, status int) {
	d.t.Helper()
	d.begin(line)
	d.ends(status)
}

func (d *session) begin(line string) {
	d.t.Helper()
	d.marks++
	d.Type(fmt.Sprintf(`%s; echo "end $((%d)): $?."`, line, d.marks))
}

func (d *session) ends(status int) {
	d.t.Helper()
	mark := fmt.Sprintf("end %d: ", d.marks)
	d.WaitFor(mark)
	if screen := d.Screen(); !strings.Contains(screen, fmt.Sprintf("%s%d.", mark, status)) {
		d.t.Fatalf("want status %d after %q:\n%s", status, mark, strings.TrimSpace(screen))
	}
}

// modesAreBack follows a command in its line, before the shell could restore the modes itself.
const modesAreBack = "; stty -g | cmp - ~/modes"

func (d *session) shows(format, want string) {
	d.t.Helper()
	bed.Eventually(d.t, format+" to be "+want, func() bool { return d.Tmux("display", "-p", format).Out() == want })
}

func TestTheCommandGetsATerminalThatFollowsResizes(t *testing.T) {
	const agent = `trap 'echo "now $(stty size)"' WINCH; echo "first $(stty size) $(tty)"; while :; do sleep 0.1; done`
	inEachTerminal(t, agent, func(d *session, start string) {
		d.begin(start + "./agent")
		d.WaitFor("first 40 120 /dev/pts/0")
		d.Resize(91, 17)
		d.WaitFor("now 17 91")
	})
}

func TestCtrlCInterruptsTheCommandAndNotTheSandbox(t *testing.T) {
	const agent = `trap 'echo caught; trap - INT' INT; echo ready; while :; do sleep 0.1; done`
	inEachTerminal(t, agent, func(d *session, start string) {
		d.begin(start + "./agent")
		d.WaitFor("ready")
		d.Press("C-c")
		d.WaitFor("caught")
		bed.Eventually(d.t, "the second Ctrl-C", func() bool {
			if runs.Show(d.User, "demo").ExitStatus != nil {
				return true
			}
			d.Press("C-c")
			return false
		})
		runs.Ends(d.t, d.User, "demo", 130, "exit")
	})
}

func TestCtrlZSuspendsAndFgResumes(t *testing.T) {
	inEachTerminal(t, `echo "ready $1"; read -r line; echo "got $line"; exit 5`, func(d *session, start string) {
		d.Write("wrapper", "#!/bin/sh\n"+start+"./agent \"$1\"\nexit $?\n")
		for name, line := range map[string]string{"alone": start + "./agent", "wrapped": "./wrapper"} {
			d.Type("clear; " + line + " " + name)
			d.WaitFor("ready " + name)
			d.Press("C-z")
			bed.Eventually(d.t, "the shell's report", func() bool {
				_, after, _ := strings.Cut(d.Screen(), "ready "+name)
				return strings.Contains(after, "Stopped")
			})
			d.run("sbxctl exec demo pgrep --runstates T agent", 0)
			d.begin("fg")
			bed.Eventually(d.t, "the command to go on", func() bool {
				return d.User.Sbxctl("exec", "demo", "pgrep", "--runstates", "T", "agent").Status == 1
			})
			d.Type(name)
			d.WaitFor("got " + name)
			d.ends(5)
		}
	})
}

func TestAShellInsideHasJobControl(t *testing.T) {
	inEachTerminal(t, "echo working; exec sleep 600", func(d *session, start string) {
		d.Type(start + "env PS1='in''side> ' bash --norc")
		d.WaitFor("inside>")
		d.Type("./agent")
		d.WaitFor("working")
		d.Press("C-z")
		d.WaitFor("Stopped")
		d.run(`test "$SBX_PROJECT" = demo && kill -KILL %1`, 0)
	})
}

func TestAStartInTheBackgroundLeavesTheTerminalAlone(t *testing.T) {
	inEachTerminal(t, `echo ready; read -r line; echo "got $line"`, func(d *session, start string) {
		d.Type(start + "./agent &")
		d.WaitFor("ready")
		d.run("jobs | grep Running"+modesAreBack, 0)
		d.begin("fg" + modesAreBack)
		d.Type("later")
		d.WaitFor("got later")
		d.ends(0)
	})
}

func TestTheTerminalIsRestoredAfterAKilledCommand(t *testing.T) {
	const state = "#{alternate_on} #{cursor_flag} #{mouse_any_flag}"
	const agent = `stty raw -echo; printf '\e[?1049h\e[?25l\e[?1000h'; read -rn 1; kill -KILL $$`
	inEachTerminal(t, agent, func(d *session, start string) {
		d.begin(start + "./agent" + modesAreBack)
		d.shows(state, "1 0 1")
		d.Press("x")
		d.ends(0)
		d.shows(state, "0 1 0")
	})
}

func TestAPipelineIntoCatKeepsTheKeyboardAndTheBytes(t *testing.T) {
	const agent = `echo ready; read -r line; echo "got $line"
		read -rsp "hidden? " word; echo "length ${#word}"; cat; echo over`
	inEachTerminal(t, agent, func(d *session, start string) {
		d.begin(start + "./agent | tee out" + modesAreBack)
		d.WaitFor("ready")
		d.Type("linr\x7fe")
		d.WaitFor("hidden?")
		d.awaitModes("-echo ", true)
		d.Type("unseen")
		d.WaitFor("length 6")
		d.awaitModes("-icanon", false)
		d.Press("C-d")
		d.ends(0)
		got, screen := d.Read("out"), d.Screen()
		if got != "ready\ngot line\nlength 6\nover\n" || strings.Contains(screen, "unseen") {
			d.t.Errorf("the pipe got %q, and the screen shows:\n%s", got, screen)
		}
	})
}

// awaitModes waits until stty does or does not show a setting for the user's terminal.
func (d *session) awaitModes(setting string, shown bool) {
	d.t.Helper()
	device := d.Tmux("display", "-p", "#{pane_tty}").Out()
	bed.Eventually(d.t, "the terminal's "+setting, func() bool {
		return strings.Contains(d.User.Run("stty", "-aF", device).Stdout, setting) == shown
	})
}

func TestAPagerGetsEveryKeyWhileTheCommandRuns(t *testing.T) {
	inEachTerminal(t, `seq -f 'line %g.' 1000000`, func(d *session, start string) {
		for _, pipeline := range []string{
			start + "./agent | less",
			"{ until stty -a | grep -q -e -icanon; do sleep 0.1; done; " + start + "./agent; } | less",
		} {
			d.begin(pipeline + modesAreBack)
			d.WaitFor("line 39.")
			for line := 40; line < 55; line++ {
				d.Press("j")
				d.WaitFor(fmt.Sprintf("line %d.", line))
			}
			d.Press("q")
			d.ends(0)
		}
	})
}

func TestAPipeIntoTheCommandLeavesItTheScreen(t *testing.T) {
	const agent = `test -t 1 && ! test -t 0 && sed 's/^/got /'; echo waiting; sleep 600`
	inEachTerminal(t, agent, func(d *session, start string) {
		d.Type(`printf 'a\nb\n' | ` + start + "./agent")
		d.WaitFor("got a\ngot b\nwaiting")
		d.Press("C-c")
		runs.Ends(d.t, d.User, "demo", 130, "exit")
	})
}
