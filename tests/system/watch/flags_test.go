//go:build system

package watch_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"sbx/internal/host/audit"
	"sbx/internal/model/record"
	"sbx/tests/bed"
)

func TestAFlagReachesTheTerminalWithoutChangingTheScreen(t *testing.T) {
	const script = editHook + "echo ready; read line"
	atTerminal(t, script, func(t *testing.T, p *bed.Project, term *bed.Terminal, start string) {
		output := p.User.Write("output", "")
		term.Tmux("pipe-pane", "cat >> "+output).OK()
		term.Type(start + " ./agent")
		bed.Eventually(t, "the notification", func() bool {
			return strings.Contains(p.User.Read(output), "\x1b]9;sbx: a protected path has changed: \".husky")
		})
		if screen := term.WaitFor("ready"); !strings.HasSuffix(strings.TrimSpace(screen), "./agent\nready") {
			t.Errorf("the screen is:\n%s", screen)
		}
	})
}

func TestAFlagWaitsForTheNextAttach(t *testing.T) {
	atTerminal(t, editHook, func(t *testing.T, p *bed.Project, term *bed.Terminal, _ string) {
		id := p.Detach("sleep", "infinity")
		p.User.Sbxctl("exec", id, "./agent").OK().Lacks("\a", "\x1b")
		output := p.User.Write("output", "")
		term.Tmux("pipe-pane", "cat >> "+output).OK()
		term.Type("sbxctl attach " + id)
		bed.Eventually(t, "the notification", func() bool {
			return strings.Contains(p.User.Read(output), "\x1b]9;sbx")
		})
	})
}

func TestAFlagIsInListShowWatchTheJournalAndStop(t *testing.T) {
	atTerminal(t, editHook, func(t *testing.T, p *bed.Project, term *bed.Terminal, _ string) {
		u := p.User
		id := p.Detach("sleep", "infinity")
		u.Sbxctl("list").OK().Has(id).Lacks("FLAGGED")
		u.Sbxctl("exec", id, "./agent").OK()

		// exec has waited for the supervisor, so the record is up to date.
		var r record.Record
		u.Sbxctl("show", "--json", id).OK().JSON(&r)
		if !slices.ContainsFunc(r.Flagged, func(path string) bool { return strings.HasPrefix(path, ".husky") }) {
			t.Fatalf("flagged is %q", r.Flagged)
		}
		path := r.Flagged[0]
		u.Sbxctl("list").OK().Has("FLAGGED")
		u.Sbxctl("show", id).OK().Has("flagged", path)
		term.Type("sbxctl watch")
		term.WaitFor("running !1")
		term.WaitFor("protected paths have changed: " + path)
		bed.Eventually(t, "the journal's entry", func() bool {
			query := []string{"--quiet", "MESSAGE_ID=" + string(audit.Flagged), "SBX_ID=" + id, "SBX_DIR=" + p.Dir}
			return strings.Contains(bed.Root(t).Run("journalctl", query...).Stdout, "protected path "+path)
		})
		u.Sbxctl("stop", id).OK().Has("changed during the run: "+path, "sbxctl apply "+id)
		u.Sbxctl("show", id).OK().Has("sbxctl apply " + id)
	})
}

func TestTheCommandThatStopPrintsWorksAsPrinted(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", `network { mode = "none" }`+"\n"+`filesystem { protect = ["-*"] }`)
		for _, name := range []string{"-a b", "-it's\n\x1b[2J"} {
			p.Write(name, "old")
			id := p.Detach("sleep", "infinity")
			u.Sbxctl("exec", id, "sh", "-c", `printf new > "./$0"`, name).OK()
			stopped := u.Sbxctl("stop", id).OK().Lacks("\x1b")
			u.Sh("cd /; " + regexp.MustCompile("sbxctl apply [^`\n]+").FindString(stopped.Stderr)).OK()
			if got := p.Read(name); got != "new" {
				t.Errorf("%q has %q after the command in:\n%s", name, got, stopped.Stderr)
			}
		}
	})
}
