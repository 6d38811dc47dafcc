//go:build system

// Package policy_test checks that the administrator's policy and a repository's are enforced in real sandboxes.
package policy_test

import (
	"fmt"
	"os"
	"testing"

	"sbx/tests/bed"
)

// refused is the exit status of a start that sbx refuses.
const refused = 125

// ceiling installs a ceiling for one user. The body starts on line 3.
func ceiling(t *testing.T, u *bed.User, body string) string {
	return bed.AdminPolicy(t, u.Name+".hcl", fmt.Sprintf("ceiling \"corp\" {\nusers = [%q]\n%s\n}\n", u.Name, body))
}

func curl(host string) string { return "curl -sS --max-time 50 https://" + host }

// in runs a script in a running sandbox.
func in(u *bed.User, id, script string) bed.Result { return u.Sbxctl("exec", id, "bash", "-c", script) }

func TestNothingThatAProjectAsksGetsAboveACeiling(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write(".ssh/id", "key")
		u.Mkdir("notes")
		p := u.Project("demo", "")
		u.Sh(`ln -s ~/.ssh keys; ln -s ~/notes src/out`).OK()
		p.SetSecret("K", "value")
		p.With("--write", u.Path("notes"), "--read", u.Path("keys"), "--allow", "*", "--host-port", "5432").
			Start("true").OK() // the control
		file := ceiling(t, u, `message = "Ask in #security."
nested = false
filesystem {
  within = ["~/src"]
  deny   = ["~/.ssh"]
}
network {
  allow      = ["*.corp.example"]
  host_ports = []
}
env { pass = [] }
secrets { as = ["inject"] }`)
		p.Start("true").OK()
		for _, body := range []string{
			`nested = true`, `network { mode = "host" }`,
			`filesystem { write = ["~/notes"] }`, `filesystem { write = ["~/src/out"] }`,
			`filesystem { read = ["~/keys"] }`,
			`network { allow = ["*.example"] }`, `network { allow = ["203.0.113.7"] }`,
			`network { host_ports = [5432] }`,
			"network {\nhttp \"far.example\" {}\n}", `secret "K" { hosts = ["far.example"] }`, `secret "K" {}`,
		} {
			p.SetPolicy(body)
			p.Start("true").Exits(refused).
				Has(`above the ceiling "corp"`, p.PolicyFile()+":", file+":", "Ask in #security.", "hint:")
		}
		p.SetPolicy("")
		for flag, value := range map[string]string{
			"--write": u.Path("notes"), "--read": u.Path("keys"), "--allow": "*",
			"--host-port": "5432", "--env": "PATH",
		} {
			p.With(flag, value).Start("true").Exits(refused).Has(flag + " asks for it")
		}
		u.Sbxctl("allow", "demo", "far.example").Exits(1).Has("above the ceiling")
		id := p.Detach("sleep", "infinity")
		u.Sbxctl("allow", "--once", "demo", "far.example").Exits(1).Has("above the ceiling")
		u.Sbxctl("allow", "--once", "demo", "near.corp.example").OK()
		u.Sbxctl("stop", id).OK()
	})
}

func TestADeniedPathIsNotVisibleThroughItsParent(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write("data/open", "open")
		u.Write("data/a/hr/pay", "pay")
		u.Write("keys/id", "key")
		u.Sh(`ln -s keys .ssh`).OK()
		p := u.Project("demo", "filesystem {\nwrite = [\"~/data\"]\nreveal = [\".env\"]\nunprotect = [\"ci.yml\"]\n}")
		p.Write(".env", "env")
		p.Write("ci.yml", "ci")
		const probe = `cat ~/data/open ~/data/a/hr/pay .env || true; echo +$0 >> ci.yml || true`
		p.Sh(probe).Has("open", "pay", "env") // the control
		p.With("--read", u.Path("keys")).Start("cat", u.Path("keys/id")).Prints("key")
		before := p.Read("ci.yml")
		ceiling(t, u, `filesystem {
  deny    = ["~/data/a/hr", "~/.ssh"]
  hide    = [".env"]
  protect = ["ci.yml"]
}`)
		p.Sh(probe).OK().Prints("open")
		if after := p.Read("ci.yml"); before == "ci" || after != before {
			t.Errorf("ci.yml was %q, and is %q", before, after)
		}
		p.With("--read", u.Path("keys")).Start("true").Exits(refused).Has("above the ceiling")
		p.Sh(`mv ~/data/a ~/data/b`).Fails() // a rename would expose the denied path at the next start
	})
}

// The project holds the user's dotfiles. Its protected folders get private copies, which must leave out what is denied.
func TestAPathThatIsDeniedThroughASymlinkGetsNoPrivateCopy(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", "")
		p.Write("open", "open\n")
		p.Write(".codex/auth.json", "codex\n")
		p.Write(".claude/login/token", "claude\n")
		p.Write(".npmrc", "fund=false\n")
		u.Sh(`for name in .codex .claude .npmrc; do ln -s "$1/$name" ~/$name; done`, p.Dir).OK()
		const probe = `cat open .codex/auth.json .claude/login/token .npmrc || true`
		p.Sh(probe).Has("open", "codex", "claude", "fund") // the control
		u.Sh(`rm -r ~/.local/state/sbx/projects`).OK()
		ceiling(t, u, `filesystem { deny = ["~/.codex", "~/.claude/login", "~/.npmrc"] }`)
		p.Sh(probe).OK().Prints("open")
		u.Sh(`grep -rlx -e codex -e claude ~/.local/state/sbx/projects || true`).Prints("")
	})
}

func TestAPresetLosesWhatIsAboveACeiling(t *testing.T) {
	t.Parallel()
	bed.NewHost(t, "ok.wide.example", "no.wide.example", "far.example").Serve(nil)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write("notes/a", "note")
		u.Write(".config/sbx/projects/more.hcl", `agent "bot" {
  command = ["bash", "-c"]
  use     = ["wide"]
  network { allow = ["far.example"] }
}
preset "wide" {
  filesystem { read = ["~/notes"] }
  network { allow = ["*.wide.example"] }
}`)
		p := u.Project("demo", "")
		probe := "cat ~/notes/a;" + curl("ok.wide.example") + ";" +
			curl("no.wide.example") + ";" + curl("far.example")
		p.Start("bot", probe).OK().Has("note", "from ok.wide", "from no.wide", "from far") // the control
		ceiling(t, u, `filesystem { deny = ["~/notes"] }
network {
  allow = ["*.wide.example"]
  deny  = ["no.wide.example"]
}`)
		p.Start("bot", probe).Fails().Has("No such file", "from ok.wide").Lacks("from no.wide", "from far")
		u.Sbxctl("explain", "demo", "bot").OK().
			Has("Left out", "more.hcl:4; ceiling \"corp\"", "more.hcl:7; ceiling \"corp\"")
	})
}

func TestADeniedNameCannotBeReachedByItsAddress(t *testing.T) {
	t.Parallel()
	host := bed.NewHost(t, "paste.example").Serve(nil)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", "").With("--allow", host.Addr)
		probe := curl("paste.example") + " --resolve paste.example:443:" + host.Addr
		p.Sh(probe).OK().Has("hello") // the control
		ceiling(t, u, `network { deny = ["paste.example"] }`)
		p.Sh(probe).Fails().Lacks("hello")
	})
}

func TestCeilingsApplyByGroupAndRestrictTheBackend(t *testing.T) {
	t.Parallel()
	member := bed.NewUser(t)
	other := bed.NewUser(t)
	group, _ := bed.NewGroup(t, member)
	member.Groups = nil // a session from before the user joined
	bed.AdminPolicy(t, group+".hcl", fmt.Sprintf(`ceiling "contractors" {
  groups   = [%q]
  backends = ["systemd"]
}`, group))
	other.Project("demo", "").With("--backend", bed.Rootless).Start("true").OK()
	p := member.Project("demo", `network { allow = ["own.example"] }`)
	p.With("--backend", bed.Rootless).Start("true").Exits(refused).Has("hint: use --backend systemd")
	p.Start("true").OK()

	root := bed.Root(t)
	root.Sbxctl("explain", "--user", member.Name).OK().Has(`Ceiling "contractors"`).Lacks("own.example")
	root.Sbxctl("explain", "--user", member.Name, "demo").OK().Has(`Ceiling "contractors"`, "own.example")
	root.Sbxctl("explain", "--user", other.Name, "demo").OK().Lacks("contractors")
	other.Sbxctl("explain", "--user", member.Name).OK().Has(`Ceiling "contractors"`)
	other.Sbxctl("explain", "--user", member.Name, "demo").Exits(1).Lacks("own.example")
}

func TestExplainDoesNotReadAUsersPolicyAsRoot(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("demo", `network { allow = ["roots.example"] }`)
	bed.Root(t).Sbxctl("explain", "--user", u.Name, "demo").OK().Has("roots.example") // the control
	bed.Check(t, os.Chown(p.PolicyFile(), 0, 0))
	bed.Check(t, os.Chmod(p.PolicyFile(), 0o600))
	bed.Root(t).Sbxctl("explain", "--user", u.Name, "demo").Exits(1).
		Has("permission denied").Lacks("roots.example")
}

func TestAMovedStateFolderMustLieWithinTheCeiling(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", `network { mode = "none" }`)
		stateIn := func(dir string) { u.Env = []string{"XDG_STATE_HOME=" + dir} }
		stateIn(u.Path("elsewhere"))
		p.Start("true").OK() // the control
		ceiling(t, u, `filesystem { within = ["~/src"] }`)
		for _, p := range []*bed.Project{p, p.With("--review")} {
			stateIn(u.Path("elsewhere"))
			p.Start("true").Exits(refused).Has("above the ceiling", "XDG_STATE_HOME", u.Path(".local/state/sbx"))
			for _, dir := range []string{"src/state", ".local/state"} {
				stateIn(u.Path(dir))
				p.Sh(`touch ~/file`).OK()
			}
		}
		u.Sh(`mv .local/state linked; ln -s ../linked .local/state`).OK()
		p.Start("true").Exits(refused).Has("above the ceiling", "symlink")
	})
}
