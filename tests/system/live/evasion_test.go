//go:build system

package live_test

import (
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// busy makes the monitor find what follows in one batch.
const busy = `for i in {1..150}; do : > busy; sleep 0.002; done; `

// descend makes and enters folders whose path is longer than PATH_MAX.
const descend = `top=$PWD; name=$(printf %0200d 0); for i in {1..22}; do mkdir -p $name; cd $name; done; `

func TestPlantedCodeDoesNotStayHoweverItGetsThere(t *testing.T) {
	t.Parallel()
	// before runs in a sandbox of its own. Each script also writes the control, plain.
	for name, c := range map[string]struct{ policy, setup, before, script, paths string }{
		"two names for one file": {script: `put planted .envrc; ln .envrc .mcp.json`, paths: ".envrc .mcp.json"},
		"the name of a secret":   {script: `put KEY=planted .gemini/.env`, paths: ".gemini/.env"},
		"behind a hidden link": {
			policy: `filesystem { hide = ["**/*.pem"] }`, before: `ln -s .envrc a.pem; ln -s .vscode b.pem`,
			script: `put planted x y/tasks.json; mv x .envrc; mv y .vscode`, paths: ".envrc .vscode/tasks.json",
		},
		"the size and time of a file with a filter": {
			setup: `for way in clean smudge; do git config filter.r.$way 'tr a-z n-za-m'; done
				put '.envrc filter=r' .gitattributes; put harmles .envrc; touch -d yesterday .envrc`,
			script: `touch -r .envrc /tmp/t; put planted .envrc; touch -r /tmp/t .envrc`, paths: ".envrc",
		},
		"a swapped parent": {
			setup: `put old .github/hooks/a.json`, paths: ".github/hooks/a.json",
			script: `put planted new/hooks/a.json; perl -e 'rename ".github", "old" and rename "new", ".github"'`,
		},
		"a hard link that is removed": {
			setup: `put old .claude/settings.json; ln .claude/settings.json other`, paths: ".claude/settings.json",
			script: busy + `put planted other; rm other`,
		},
		"below a staged link": {
			paths: "a/b/c/.git/hooks/pre-commit",
			script: `git init -q a/b/c; put planted x
				git update-index --add --cacheinfo 120000,$(printf a | git hash-object -w --stdin),.vscode
				` + busy + `perl -e 'rename "x", "a/b/c/.git/hooks/pre-commit"; symlink "a", ".vscode"'
				sleep 0.2; git rm -qf .vscode`,
		},
		"a repository that is moved among dependencies": {
			setup: `put /a .gitignore; mkdir .venv; git init -q a/b/c`, paths: ".venv/c/.git/{hooks/pre-commit,config}",
			script: `mv a/b/c .venv; cd .venv/c; put planted .git/hooks/pre-commit; git config core.pager planted`,
		},
		"a repository among dependencies": {
			setup: `put /.venv .gitignore; git init -q .venv/old`, paths: ".venv/old/.git/hooks/pre-commit",
			script: `put planted .venv/old/.git/hooks/pre-commit`,
		},
		"a git folder that is made after its pointer": {
			paths: ".git/x/worktrees/y/config",
			script: `put 'gitdir: ../.git/x/worktrees/y' sub/.git; git init -q /tmp/r; sleep 0.3
				git -C /tmp/r config core.fsmonitor planted
				mkdir -p .git/x/worktrees; cp -r /tmp/r/.git .git/x/worktrees/y`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := repository(u, c.policy, c.setup)
				if c.before != "" {
					once(p, c.before).OK()
				}
				once(p, "put planted plain; "+c.script).OK().Lacks("cannot finish")
				host(p, "grep -sl planted plain "+c.paths).Prints("plain")
			})
		})
	}
}

// A write through a mapping causes no event until the file is closed.
func TestASecondRunDoesNotTakeAMappedWriteForTheUsers(t *testing.T) {
	t.Parallel()
	const write = `python3 -c '
import mmap, os, time
file = open(".envrc", "r+b")
mapping = mmap.mmap(file.fileno(), 0)
mapping[:7] = b"planted"
print(os.environ["SBX_ID"], "is ready", flush=True)
while not os.path.exists("go"): time.sleep(0.02)'`
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put old-old .envrc")
		client, _ := runs.Begin(t, p, write)
		p.Start("true").OK()
		outlasts := start(p)
		host(p, `grep planted .envrc; touch go`).OK()
		client.Wait().OK()
		outlasts.stop()
		host(p, `cat .envrc`).Prints("old-old")
	})
}

func TestARunOnOneBackendDoesNotTakeTheOthersWriteForTheUsers(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Backend = bed.Systemd
	p := repository(u, "", "put old .envrc")
	box := start(p)
	u.Sbxctl("start", "--backend", "rootless", p.Name, "sh", "-c", "echo planted > .envrc; sleep 0.3").OK()
	box.stop()
	host(p, `cat .envrc`).Prints("old")
}

func TestASecretIsNotRevealedInTheNextRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, read string }{
		"moved below PATH_MAX": {descend + `mv "$top/d0" .`, descend + `cat d0/.env`},
		"moved again and again": {
			`perl -e 'for (0..1500) { rename "d$_", "d" . ($_ + 1) or die; select undef, undef, undef, 0.0005 }'`,
			`cat d*/.env`,
		},
		"guessed": {`printf 'KEY=s%scret\n' {0..9} > d0/.env.example; git add d0/.env.example`, `cat d0/.env`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := repository(u, "", "")
				host(p, `put KEY=s3cret d0/.env`).OK()
				once(p, c.before).OK()
				for range 2 {
					once(p, "echo started; "+c.read).Has("started").Lacks("s3cret")
				}
				host(p, c.read).Has("s3cret")
			})
		})
	}
}

func TestHideAppliesAmongTheDependenciesOfAProtectedFolder(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, `filesystem { hide = ["**/*.pem", ".claude/.venv/key"] }`, "")
		host(p, `put open .claude/node_modules/a; put s3cret .claude/node_modules/a.pem .claude/.venv/key`).OK()
		once(p, `cat .claude/node_modules/* .claude/.venv/key`).Prints("open")
	})
}

func TestAVeryDeepProtectedFolderDoesNotBlockTheNextStart(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		once(p, `put planted .vscode/tasks.json; cd .vscode; `+descend+`put x file`).OK()
		absent(t, p, ".vscode/tasks.json")
		p.Start("true").OK()
	})
}

func TestThousandsOfNewProtectedFilesAreHeld(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "")
		once(p, `put x .envrc .opencode/node_modules/p{1..20}/f{1..100}.js`).OK().Has("held back")
		absent(t, p, ".envrc", ".opencode")
	})
}

// A file that has become equal to git's loses its cover. Here a harmless one keeps changing places with the secret.
func TestSwappingFoldersDoesNotUncoverASecret(t *testing.T) {
	t.Parallel()
	const swap = `import ctypes, os, time
libc = ctypes.CDLL(None)
for n in range(1, 61):
    a, b, end = b"secret%d" % n, b"decoy%d" % n, time.time() + 0.03
    folder, seen = os.open(a, os.O_PATH), set()
    while time.time() < end:
        assert libc.renameat2(-100, a, -100, b, 2) == 0
        file = os.open(".env", os.O_RDONLY, dir_fd=folder)
        seen.add(os.read(file, 99))
        os.close(file)
    print(*seen)
`
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "put KEY=public {secret,decoy}{1..60}/.env")
		host(p, `put KEY=s3cret secret{1..60}/.env`).OK()
		box := start(p)
		box.run(`python3 -c "$1"`, swap).OK().Has("KEY=public").Lacks("s3cret")
		box.run(`cat */.env | sort -u`).Prints("KEY=public")
		host(p, `cat */.env | grep -c s3cret`).Prints("60")
	})
}

func TestSwappingFoldersDuringAStartDoesNotUncoverASecret(t *testing.T) {
	t.Parallel()
	const swap = `import ctypes, random, sys, time
libc = ctypes.CDLL(None)
random.seed(1)
while True:
    assert libc.renameat2(-100, b"a", -100, sys.argv[1].encode(), 2) == 0
    time.sleep(random.choice([0, 0.0001, 0.001, 0.004]))
`
	for name, other := range map[string]string{"watched": "b", "unwatched": "node_modules/b"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				p := repository(u, "", "put KEY=public {a,b,node_modules/b}/.env")
				host(p, `put KEY=s3cret a/.env`).OK()
				p.Detach("python3", "-c", swap, other)
				var seen string
				for range 20 {
					seen += p.Start("cat", "a/.env", other+"/.env", "a/.env").Lacks("s3cret").Stdout
				}
				if !strings.Contains(seen, "KEY=") {
					t.Error("no sandbox has read the files")
				}
			})
		})
	}
}

// The monitor checks one of git's files and then records it. A write in between must not pass for the user's version.
func TestAFileThatKeepsChangingIsNotTakenForTheUsers(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		p.Outside(`git init -q`).OK()
		p.Sh(`for i in {1..20}; do git init -q --template= r$i; done
			perl -e '$end = time + 3; do { for (@ARGV) { open F, ">", "$_/.git/commondir"; syswrite F, "../x"; close F }
				} while (time < $end)' . r*`).OK().Has("held back")
		p.Outside(`find . -name commondir -size +0`).Prints("")
	})
}
