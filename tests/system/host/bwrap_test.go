//go:build system

package host_test

import (
	"testing"

	"sbx/tests/bed"
)

func TestBwrapScriptKeepsTheBoundary(t *testing.T) {
	t.Parallel()
	server := bed.NewHost(t, "bwrap.example").Serve(nil)
	u := bed.NewUser(t)
	u.Env = append(u.Env, "PASSED=passed-value", "OTHER=other-value")
	key, notes := u.Write(".ssh/id_ed25519", "key"), u.Write("my 'notes'/today", "notes")
	p := u.Project("demo", `filesystem {
			read = ["~/my 'notes'"]
			hide = ["tls.pem"]
		}
		network { allow = ["bwrap.example"] }
		env { pass = ["PASSED"] }
		secret "DATABASE_URL" {}`)
	p.SetSecret("DATABASE_URL", "stored-value")
	p.Write(".env", "KEY=env-value")
	p.Write("tls.pem", "hidden")
	p.Outside("git init -q && git remote add origin https://me:token-value@bwrap.example/r").OK()
	p.Outside("echo old | tee .envrc mise.local.toml > check; ln -s ../../check .git/hooks/pre-push").OK()
	explain := func() string {
		script := u.Sbxctl("explain", "--bwrap", "demo").OK().Lacks("-value").Has("does not support", "DATABASE_URL")
		return u.Write("jail", script.Stdout)
	}
	jail := explain()
	inside := func(script string, args ...string) bed.Result {
		args = append([]string{jail, script, "bash"}, args...)
		return p.Outside(`jail=$1; shift; "$jail" bash -ec "$@"`, args...)
	}

	const work = `echo "$1" > made; git add made; id -un; cat "$2"; echo " $PASSED ${OTHER-}${DATABASE_URL-}"`
	inside(work, "a b", notes).Prints(u.Name + "\nnotes passed-value")
	p.Outside("cat made").Prints("a b")
	inside("cat .env").Prints("KEY=hidden-by-sbx")
	inside("exit 7").Exits(7)
	for _, denied := range []struct{ script, message string }{
		{"cat " + key, "No such file"},
		{"cat tls.pem", "Permission denied"},
		{`echo x >> "$1"`, "Read-only"},
		{"echo x >> .envrc", "Read-only"},
		{"echo x >> mise.local.toml", "Read-only"},
		{"echo x >> check", "Read-only"},
		{"curl -sS http://bwrap.example", "resolve"},
		{"unshare --user true", "unshare failed"},
	} {
		inside(denied.script, notes).Fails().Has(denied.message)
		p.Outside(denied.script, notes).OK()
	}
	inside("echo x > .git/hooks/pre-commit || true; echo '#x' >> .git/config || true").OK()
	p.Outside("test ! -e .git/hooks/pre-commit && ! grep '#x' .git/config").OK()
	if len(server.Requests()) != 1 {
		t.Errorf("only the control should arrive: %v", server.Requests())
	}

	p.SetPolicy("nested = true\nnetwork { mode = \"host\" }\nsecret \"DATABASE_URL\" {}")
	explain()
	inside("unshare --user true; curl -sS https://bwrap.example").Prints("hello from bwrap.example")
	u.Sh(`find /tmp -maxdepth 1 -user "$USER" -name 'sbx-bwrap.*'`).Prints("")
}

const innerBwrap = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc echo inner"

func TestBwrapRunsInsideOnlyIfNested(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Project("nested", "nested = true").Sh(innerBwrap).Prints("inner")
		u.Project("plain", "").Sh(innerBwrap).Fails().Has("namespace")
	})
}

func TestCodexSandboxRunsInsideOnlyIfNested(t *testing.T) {
	t.Parallel()
	bed.Need(t, "codex")
	const command = `mkdir -p ~/.codex; codex sandbox -P :workspace -- sh -c 'echo inner > made; cat made'`
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Project("nested", `use = ["codex"]`).Sh(command).Prints("inner")
		u.Project("plain", "use = [\"codex\"]\nnested = false").Sh(command).Fails().Has("namespace")
	})
}
