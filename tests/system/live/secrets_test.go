//go:build system

package live_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

const secrets = `# a comment with s3cret
TOKEN=s3cret
export QUOTED="s3cret"
SHARED=from-the-example
DEBUG=true
PORT=3000
PIN=7654321
LOCAL=http://localhost:8080/api
LOGIN=postgres://me:s3cret@localhost/db
QUERY=http://localhost/?key=s3cret
KEY="first
s3cret"
s3cret
`

func TestAnEnvFileIsReadableWithPlaceholders(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put SHARED=from-the-example .env.example")
		p.Write(".env", secrets)
		host(p, `cat .env`).Has("s3cret")
		box := start(p)
		box.run(`cat .env`).OK().Lacks("s3cret", "7654321", "comment").
			Has("TOKEN=", "QUOTED=", "PIN=", "LOGIN=", "KEY=").
			Has("SHARED=from-the-example", "DEBUG=true", "PORT=3000", "LOCAL=http://localhost:8080/api")
		box.run(`echo A=b >> .env || rm .env || mv .env other || ln .env other`).Fails()
		host(p, `vim ROTATED=s3cret .env`).OK()
		box.run(`cat .env`).OK().Has("ROTATED=").Lacks("s3cret")
		box.stop()
		host(p, `cat .env`).Prints("ROTATED=s3cret")
	})
}

func TestSecretsAreHiddenAtAnyDepthOutsideDependencies(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		host(p, `put TOKEN=s3cret packages/services/api/.env.production a/b/c/d/e/f/g/h/.env
			put TOKEN=fixture node_modules/x/.env a/b/node_modules/y/.env`).OK()
		box := start(p)
		host(p, `put TOKEN=s3cret a/b/c/d/.env.local new/b/c/d/e/.env`).OK()
		box.run(`cat packages/services/api/.env.production a/b/c/d/{e/f/g/h/.env,.env.local} new/b/c/d/e/.env`).
			OK().Has("TOKEN=").Lacks("s3cret")
		box.run(`cat node_modules/x/.env a/b/node_modules/y/.env`).Prints("TOKEN=fixture\nTOKEN=fixture")
	})
}

func TestCredentialFilesOfPackageManagersGetPlaceholders(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put save-exact=yes-please tracked/.npmrc")
		for _, dir := range []string{"", "a/b/c/"} {
			p.Write(dir+".npmrc", "//registry.example/:_authToken=s3cret\n")
			p.Write(dir+".pypirc", "[pypi]\nusername = __token__\npassword = s3cret\n")
			p.Write(dir+".netrc", "machine example.com login me password s3cret\n")
		}
		const read = `cat {.,a/b/c}/{.npmrc,.pypirc,.netrc} tracked/.npmrc`
		host(p, read).Has("s3cret")
		once(p, read).OK().Has("_authToken", "save-exact=yes-please").Lacks("s3cret")
	})
}

func TestGitInsideIgnoresAHiddenFile(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		host(p, `put TOKEN=s3cret .env 'a [b]/c/.env.local' .npmrc`).OK()
		box := start(p)
		host(p, `put TOKEN=s3cret late/.env`).OK()
		box.run(`put work new; git stash -qu; git stash pop -q >&2; git add -A; git status --porcelain`).
			OK().Prints("A  new")
		box.run(`git clean -qfd`).OK()
		box.stop()
		host(p, `cat .env 'a [b]/c/.env.local' .npmrc late/.env | uniq; git check-ignore .env`).Prints("TOKEN=s3cret")
	})
}

// Only the systemd backend knows who wrote a file.
func TestAnEnvFileThatTheAgentCreatesStaysItsOwn(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Backend = bed.Systemd
	p := repository(u, "", "put TOKEN=example .env.example")
	box := start(p)
	box.run(`cp .env.example .env`).OK()
	box.run(`echo MORE=agent >> .env; sed -i s/example/agent/ .env`).OK()
	box.run(`cat .env`).Prints("TOKEN=agent\nMORE=agent")
	box.stop()
	box = start(p)
	box.run(`cat .env`).Prints("TOKEN=agent\nMORE=agent")
	host(p, `echo REAL=s3cret >> .env`).OK()
	box.run(`cat .env`).OK().Has("REAL=").Lacks("s3cret")
}

func TestATrackedEnvFileIsHiddenOnlyIfItDiffersFromGits(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put TOKEN=public .env.same .env.differs .env.later")
		host(p, `put TOKEN=s3cret .env.differs`).OK()
		box := start(p)
		host(p, `put TOKEN=s3cret .env.later`).OK()
		box.run(`cat .env.same .env.differs .env.later | uniq`).Prints("TOKEN=public")
		box.run(`sed -i s/public/changed/ .env.same`).OK()
		if u.Backend == bed.Systemd {
			box.run(`git commit -qam work; git show --format= --name-only`).Prints(".env.same")
		} else { // the user may have written it
			box.run(`cat .env.same`).Prints("TOKEN=public")
		}
		box.stop()
		host(p, `cat .env.same .env.differs .env.later`).Prints("TOKEN=changed\nTOKEN=s3cret\nTOKEN=s3cret")
		host(p, `git log -p --all`).Lacks("s3cret")
	})
}

func TestAnExplicitlyHiddenFileStaysUnreadable(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, `filesystem { hide = [".env"] }`, "")
		host(p, `put NAME=s3cret .env .env.local`).OK()
		once(p, `cat .env.local >&2; cat .env`).Fails().Prints("").Has("NAME=").Lacks("s3cret")
	})
}

// renameOutside renames files from a mount namespace that has none of the sandbox's mounts, as nested = true allows.
const renameOutside = `
import ctypes, os, sys
libc, folder, uid, gid = ctypes.CDLL(None), os.open(".", os.O_PATH), os.getuid(), os.getgid()
assert libc.unshare(0x10000000 | 0x20000) == 0  # CLONE_NEWUSER | CLONE_NEWNS
for name, line in ("setgroups", "deny"), ("uid_map", f"0 {uid} 1"), ("gid_map", f"0 {gid} 1"):
    with open(f"/proc/self/{name}", "w") as f:
        f.write(line)
libc.mount(b"t", b"/tmp", b"tmpfs", 0, None)
os.chdir("/tmp")
libc.pivot_root(b".", b".")
libc.umount2(b".", 2)
for old, new in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        os.rename(old, new, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError as error:
        print(error)
`

func TestRenamingAHiddenFileDoesNotRevealIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "nested = true\n"+`filesystem { hide = ["key", "secrets", "conf/*.pem"] }`, "")
		host(p, `put TOKEN=s3cret .env key secrets/a conf/a.pem app/.env
			put TOKEN=open plain; mkdir node_modules`).OK()
		const search = `grep -rs --exclude-dir=.git TOKEN= . || true`
		box := start(p)
		box.run(`python3 -c "$@"`, renameOutside, ".env", "notes", "key", "key2", "secrets", "public", "conf", "conf2",
			"app", "node_modules/app", "plain", "moved").OK()
		box.run(search).Has("./moved:TOKEN=open").Lacks("s3cret")
		box.stop()
		for range 2 {
			once(p, search).Has("./moved:TOKEN=open").Lacks("s3cret")
		}
		host(p, `grep -r --exclude-dir=.git s3cret . | wc -l`).Prints("5")
	})
}

func TestMovingTheFolderOfAHiddenFileDoesNotRevealIt(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put code a/code b/code")
		host(p, `put TOKEN=s3cret a/.env b/.env; mkdir node_modules`).OK()
		const read = `cat renamed/.env node_modules/b/.env`
		once(p, `git mv a renamed; mv b node_modules; `+read).OK().Lacks("s3cret")
		once(p, read).OK().Lacks("s3cret")
		host(p, read).Prints("TOKEN=s3cret\nTOKEN=s3cret")
	})
}

func TestRenamingAProtectedFileDoesNotLiftItsProtection(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "nested = true\n"+`filesystem { protect = ["Makefile", "ci"] }`,
			"put old plain Makefile ci/job .claude/settings.json .git/hooks/pre-push")
		away, back := []string{renameOutside}, []string{renameOutside}
		for _, name := range []string{"plain", "Makefile", "ci", ".claude", ".git/hooks"} {
			away, back = append(away, name, name+"2"), append(back, name+"2", name)
		}
		once(p, `python3 -c "$@"`, away...).OK()
		once(p, `for f in plain2 Makefile2 ci2/job .claude2/settings.json .git/hooks2/pre-push; do
			echo planted > "$f" || true; done; python3 -c "$@"`, back...).OK()
		host(p, `grep -sl planted plain Makefile ci/job .claude/settings.json .git/hooks/pre-push`).Prints("plain")
	})
}

func TestTooManyHiddenFilesAtTheStartAreHiddenOrThePatternIsNamed(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		host(p, `put s3cret data/{1..5000}.key`).OK()
		const read = `cat data/{1,2500,5000,999}.key`
		once(p, read).OK().Has("s3cret")
		p.SetPolicy(runs.Offline + "\n" + `filesystem { hide = ["**/*.key"] }`)
		if result := once(p, read).Lacks("s3cret"); result.Status != 1 {
			result.Exits(125).Has("**/*.key", "hint:")
		}
	})
}

func TestASecretPastTheLimitOfMountsIsHiddenOrEndsTheSandbox(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		host(p, `mkdir many sub`).OK()
		client, id := runs.Begin(t, p, `ready; sleep infinity`)
		host(p, `put A=b many/.env.{1..4200}; put TOKEN=s3cret sub/.env`).OK()
		result := sandbox{u, id}.run(`cat sub/.env`).Lacks("s3cret")
		if result.Status != 0 {
			bed.Eventually(t, "the sandbox to end", client.Ended)
			client.Wait().Fails().Has("cannot hide", ".env")
		}
	})
}

func TestAPagerOnTheHeldChangesDoesNotDelayHiding(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old .claude/notes")
		box := start(p)
		box.run(`seq 50000 > .claude/notes`).OK() // more than a pipe takes
		const page = `sbxctl diff "$0" | { head -n 1; echo paused; sleep 60; }`
		pager := bed.Begin(t, u.Command("bash", "-c", page, box.id))
		pager.WaitFor("paused")
		host(p, `put TOKEN=s3cret .env`).OK()
		box.run(`cat .env`).OK().Has("TOKEN=").Lacks("s3cret")
		if pager.Ended() {
			t.Error("the command had to wait for the pager")
		}
	})
}
