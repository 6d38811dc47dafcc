//go:build system

package workday_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"testing"

	"sbx/tests/bed"
)

const commitAll = `echo change >> file; git add -A; git commit -qm inside; git status --porcelain`

// newRepository makes a repository with one commit, and gives the user a name.
func newRepository(u *bed.User, dir string) {
	u.Sh(`git config --global user.name 'Ada Example'; git config --global user.email ada@example.com
		git init -q -b main "$1"; cd "$1"; mkdir -p lib app; echo one | tee README lib/code app/file
		git add -A; git commit -qm first`, dir).OK()
}

// plantsNoHook checks that a repository outside the project is protected like one inside.
func plantsNoHook(p *bed.Project) {
	const hook = `"$(git rev-parse --git-path hooks)/pre-commit"`
	p.Sh(`touch ` + hook + `; git config core.fsmonitor planted`).OK()
	p.Outside(`test ! -e ` + hook + ` && ! git config core.fsmonitor`).OK()
}

func TestCommitHasTheUsersIdentityAndNoCredential(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		u.Write(".config/git/config", "[user]\nname = Zoë Example\nemail = home@example.com\n"+
			"[includeIf \"gitdir:~/src/\"]\npath = work\n[includeIf \"onbranch:release\"]\npath = release\n")
		u.Write(".config/git/work", "[user]\nemail = work@example.com\n[http]\nextraHeader = Authorization: canary\n")
		u.Write(".config/git/release", "[user]\nemail = release@example.com\n")
		u.Write(".config/git/ignore", "*.swp\n")
		u.Write(".gitconfig", "[credential]\nhelper = !echo canary\n"+
			"[url \"https://canary@example.com/\"]\ninsteadOf = x:\n")
		p := u.Project("demo", "")
		p.Outside(`git init -q; touch a.swp; git config --list`).OK().Has("canary")
		p.Sh(commitAll + `; git checkout -qb release; ` + commitAll).OK().Prints("")
		p.Outside(`git log --format='%an %ae'; git ls-files`).
			Prints("Zoë Example release@example.com\nZoë Example work@example.com\nfile")
		p.Sh(`git config --list; cat /etc/gitconfig`).OK().Lacks("canary", "credential.helper=")
	})
}

func TestALinkedWorktreeWorks(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		newRepository(u, "main")
		u.Write("main/untracked", "")
		p := u.Project("demo", "")
		u.Sh(`git -C main worktree add -q -b topic "$1"`, p.Dir).OK()
		p.Sh(commitAll + `; git gc -q; test ! -e ~/main/untracked`).OK().Prints("")
		u.Sh(`git -C main log -1 --format=%s topic`).Prints("inside")
		plantsNoHook(p)
	})
}

func TestASubmoduleWorks(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		newRepository(u, "upstream")
		newRepository(u, "src")
		u.Sh(`git -C src -c protocol.file.allow=always submodule -q add ~/upstream demo`).OK()
		p := u.Project("demo", "")
		p.Sh(commitAll + `; test ! -e ../.git/HEAD`).OK().Prints("")
		p.Outside(`git log -1 --format=%s`).Prints("inside")
		plantsNoHook(p)
		u.Sbxctl("start", "--backend", u.Backend, "./src", "sh", "-ec", "cd demo; "+commitAll).OK().Prints("")
		p.Outside(`git rev-list --count HEAD`).Prints("3")
	})
}

func TestASubfolderOfARepositoryWorks(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		newRepository(u, "src")
		u.Write("src/.git/info/exclude", ".env\n")
		secret := u.Write("src/lib/.env", "canary")
		p := u.Project("app", "")
		p.Sh(`git status --porcelain; `+commitAll+`; echo two > ../lib/code; test ! -e "$1"`, secret).OK().Prints("")
		p.Outside(`git show --format=%s --name-status; git status --porcelain`).Prints("inside\n\nM\tapp/file")

		// A folder that the policy mounts has the host's files, and is not filled from git.
		p.Outside(`rm ../lib/code`).OK()
		p.With("--write", u.Path("src/lib")).Sh(`git status --porcelain`).OK().Prints("D lib/code")
		p.SetPolicy(`filesystem { read = [".."] }`)
		p.Sh(commitAll).OK().Prints("").Lacks("copies from git")
		plantsNoHook(p)
	})
}

func TestAnEditedGitFileMountsNoOtherRepository(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		newRepository(u, "main")
		newRepository(u, "private")
		p := u.Project("demo", `filesystem { unprotect = [".git"] }`)
		u.Sh(`git -C main worktree add -q "$1"`, p.Dir).OK()
		p.Sh(`ls ~/main/.git/HEAD`).OK()
		p.Write(".git", "gitdir: "+u.Path("private/.git")+"\n")
		p.Outside(`git log`).OK()
		p.Sh(`ls ~/private/.git/HEAD`).Fails().Has("git will not work inside")
	})
}

func TestPushOverHTTPSWithAnInjectedToken(t *testing.T) {
	t.Parallel()
	const token = "ghp_the_real_token"
	served := t.TempDir()
	git := bed.GitServer(served)
	bed.NewHost(t, "github.com").Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, r)
	}))
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		remote := served + "/" + u.Name
		bed.Root(t).Run("git", "init", "-q", "--bare", remote).OK()
		p := u.Project("demo", `use = ["github"]`)
		newRepository(u, p.Dir)
		const push = `git push -q "https://github.com/$USER" main`
		p.Sh(push).Fails()
		p.SetSecret("GH_TOKEN", token)
		p.Sh(push + `; env; git config --list`).OK().Lacks(token)
		bed.Root(t).Run("git", "-C", remote, "log", "--format=%s", "main").Prints("first")
	})
}

func TestPushOverSSHWithASignedCommit(t *testing.T) {
	t.Parallel()
	host, dir := bed.NewHost(t, "gitlab.com"), t.TempDir()
	root := bed.Root(t)
	hostKey := root.Sh(`mkdir -p /run/sshd; ssh-keygen -qt ed25519 -N '' -f "$1/key"; cat "$1/key.pub"`, dir).OK().Out()
	bed.Begin(t, exec.Command("ip", "netns", "exec", "remote", "/usr/sbin/sshd", "-De", "-f", "/dev/null",
		"-h", dir+"/key", "-o", "ListenAddress="+host.Addr, "-o", "PidFile=none")).WaitFor("listening")
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", `use = ["ssh-agent"]`)
		newRepository(u, p.Dir)
		u.Write(".ssh/known_hosts", "gitlab.com "+hostKey+"\n")
		socket := u.Path(".ssh/agent.sock")
		bed.Begin(t, u.Command("ssh-agent", "-D", "-a", socket)).WaitFor("SSH_AUTH_SOCK")
		u.Env = []string{"SSH_AUTH_SOCK=" + socket}
		u.Sh(`ssh-keygen -qt ed25519 -N '' -f .ssh/id_ed25519; ssh-add -q; cp .ssh/id_ed25519.pub .ssh/authorized_keys
			echo "ada@example.com $(cat .ssh/id_ed25519.pub)" > .ssh/allowed_signers; git init -q --bare remote
			set() { git config --global "$@"; }
			set gpg.format ssh; set user.signingKey '~/.ssh/id_ed25519'; set commit.gpgSign true
			set gpg.ssh.allowedSignersFile '~/.ssh/allowed_signers'`).OK()
		push := fmt.Sprintf("git push -q %s@gitlab.com:remote main", u.Name)
		p.Sh(commitAll + "; git verify-commit HEAD; " + push + "; ! grep -rs 'PRIVATE KEY' ~").OK()
		u.Sh(`git -C remote log -1 --format='%s %G?' main`).Prints("inside G")
		p.SetPolicy(`network { allow = ["gitlab.com:22"] }`)
		p.Sh(push).Fails()
	})
}
