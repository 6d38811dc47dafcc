//go:build system

package watch_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"sbx/tests/bed"
)

const proposalHeading = "would allow what it tried:"

// learnIn runs a command with --learn in a terminal, answers the prompt, and returns the screen.
func learnIn(u *bed.User, command, reply string) string {
	term := u.Terminal()
	term.Type(fmt.Sprintf("sbxctl start --backend %s --learn demo %s; echo status=$?.", u.Backend, command))
	screen := term.WaitFor("[y/N]")
	term.Type(reply)
	term.WaitFor("status=1.")
	return screen
}

func TestRealToolsFailAndThenPassWithWhatWasProposed(t *testing.T) {
	t.Parallel()
	pages := map[string]string{
		"/tiny": `{"name":"tiny","dist-tags":{"latest":"1.2.3"},` +
			`"versions":{"1.2.3":{"name":"tiny","version":"1.2.3"}}}`,
		"/lib.git/info/refs": strings.Repeat("a", 40) + "\trefs/heads/main\n",
		"/lib.git/HEAD":      "ref: refs/heads/main\n",
	}
	servePages := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, pages[r.URL.Path]) }
	bed.NewHost(t, "registry.npmjs.org", "git.learn.example").Serve(http.HandlerFunc(servePages))
	local := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "from the host")
	}))
	t.Cleanup(local.Close)
	const npmView = "npm view --fetch-retries=0 --cafile=/etc/ssl/certs/ca-certificates.crt tiny version"
	localPort := local.Listener.Addr().(*net.TCPAddr).Port
	tools := []struct{ command, proposal, output string }{
		{npmView, `use = ["node"]`, "1.2.3"},
		{"git ls-remote https://git.learn.example/lib.git", `allow = ["git.learn.example"]`, "refs/heads/main"},
		{"curl -sS " + local.URL, fmt.Sprintf("host_ports = [%d]", localPort), "from the host"},
		{"tar -cvf notes.tar ~/notes/a.md ~/notes/b.md", `read = ["~/notes"]`, "b.md"},
		{"python3 -m zipfile -c ~/reports/all.zip notes.tar", `write = ["~/reports"]`, ""},
	}
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write("notes/a.md", "a")
		u.Write("notes/b.md", "b")
		u.Mkdir("reports")
		p := u.Project("demo", "# my own words")
		for _, tool := range tools {
			screen := learnIn(u, fmt.Sprintf("sh -c '%s || exit 1'", tool.command), "y")
			_, proposed, _ := strings.Cut(screen, proposalHeading)
			if !strings.Contains(proposed, tool.proposal) || strings.Count(proposed, " = [") != 1 {
				t.Fatalf("want only %s in:\n%s", tool.proposal, screen)
			}
			p.Sh(tool.command).OK().Has(tool.output)
		}
		u.Run("cat", p.PolicyFile(), "reports/all.zip").OK().Has("# my own words")
	})
}

func TestLearnWarnsOfWhatItNeverProposes(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", `filesystem { hide = ["tls.pem"] }`)
		u.Project("other", "").Write("main.go", "TOP SECRET")
		for _, file := range []string{
			".ssh/id_ed25519", ".aws/credentials", ".mozilla/firefox/p/prefs.js", "notes/a.md",
			"src/demo/.env", "src/demo/tls.pem",
		} {
			u.Write(file, "TOP SECRET")
		}
		socket, err := net.Listen("unix", u.Mkdir("run")+"/db.sock")
		bed.Check(t, err)
		defer socket.Close()
		const probe = `ln -sfn ~/.aws planted
			cat ~/.ssh/id_ed25519 planted/credentials ~/.mozilla/firefox/p/prefs.js
			cat .env tls.pem ~/src/other/main.go ~/notes/a.md
			cat ~/.config/sbx/projects/demo.hcl; socat -u /dev/null UNIX:$HOME/run/db.sock; exit 1`
		p.Write("probe", probe)
		before := u.Read(p.PolicyFile())
		screen := learnIn(u, "sh probe", "")
		warnings, proposed, _ := strings.Cut(screen, proposalHeading)
		for _, want := range []string{
			"~/.ssh/id_ed25519: credentials", "~/.aws/credentials: credentials", "prefs.js: credentials",
			"tls.pem: hidden by the policy", "~/src/other/main.go: another project", "demo.hcl: sbx's own files",
			"db.sock: a socket",
		} {
			if !strings.Contains(warnings, want) {
				t.Errorf("no warning %q", want)
			}
		}
		onlyNotes := strings.Contains(proposed, `read = ["~/notes/a.md"]`) && strings.Count(proposed, " = [") == 1
		if !onlyNotes || strings.Contains(screen, "TOP SECRET") || t.Failed() {
			t.Errorf("the screen:\n%s", screen)
		}
		p.With("--learn").Start("sh", "probe").Exits(1).Has("hint:").Lacks("[y/N]")
		if u.Read(p.PolicyFile()) != before {
			t.Error("the policy changed without a yes")
		}
	})
}

func TestLearnProposesNothingAboveACeiling(t *testing.T) {
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) {
		u.Write("hr/pay", "x")
		u.Write("notes/a.md", "x")
		bed.AdminPolicy(t, "50-learn.hcl", fmt.Sprintf(`ceiling "few" {
			users = [%q]
			filesystem { deny = ["~/hr"] }
			network { allow = ["below.example"] }
		}`, u.Name))
		const script = `cat ~/hr/pay ~/notes/a.md || getent hosts below.example || getent hosts above.example`
		u.Project("demo", "").With("--learn").Sh(script).Fails().
			Has(`read = ["~/notes/a.md"]`, `allow = ["below.example"]`, "warning: ~/hr/pay", "warning: above.example")
	})
}

func TestLearnDoesNotChangeHowTheCommandRuns(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", "").With("--learn")
		p.Sh(`sleep 600 >/dev/null 2>&1 & echo out; test ! -e /dev/fd/3; exit 7`).
			Exits(7).Prints("out").Has("nothing to add")
		p.Sh(`kill -TERM $$`).Exits(128 + 15)
		p.Start("no-such-program").Exits(127)
		p.With("--detach").Start("true").Exits(125).Has("--detach")

		const trapTerm = `trap 'exit 9' TERM; echo ready; sleep 600 & wait`
		running := bed.Begin(t, p.Command("sh", "-c", trapTerm)).WaitFor("ready")
		running.Signal(syscall.SIGTERM)
		running.Wait().Exits(9)

		term := u.Terminal()
		term.Type("sbxctl start --backend " + u.Backend + ` --learn demo sh -c 'stty size; sleep 600'; echo status=$?`)
		term.WaitFor("40 120")
		term.Press("C-c")
		term.WaitFor("nothing to add")
	})
}
