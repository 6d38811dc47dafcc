//go:build system

package review_test

import (
	"fmt"
	"strings"
	"testing"

	"sbx/tests/bed"
)

func resumed(p *bed.Project, id string) *bed.Project { return p.With("--resume", id) }

// holdAgain runs the command that discard has printed.
func holdAgain(u *bed.User, discarded bed.Result) bed.Result {
	_, entry, _ := strings.Cut(discarded.Stderr, "sbxctl trash restore ")
	return u.Sh("sbxctl trash restore " + entry)
}

// held sums up `diff --json`, with an exclamation mark after each conflict.
func held(u *bed.User, id string) string {
	var list struct {
		Files []struct {
			Path, Change string
			Conflict     *bool
		}
	}
	u.Sbxctl("diff", "--json", id).OK().JSON(&list)
	var files []string
	for _, file := range list.Files {
		files = append(files, fmt.Sprint(file.Change, " ", file.Path, map[bool]string{true: "!"}[*file.Conflict]))
	}
	return strings.Join(files, ", ")
}

func TestAResumedRunContinuesInTheLayer(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", `mkdir dir; touch dir/a; seq 9 | tee both clash later back during > gone`)
		p.With("--review").Sh(`echo one > new; rm -r dir; sed -i 1s/1/agent/ both clash`).OK()
		first := newest(p)
		p.Outside(`sed -i 9s/9/user/ both later back gone during; sed -i 1s/1/user/ clash
			echo "$1" | tee .env > dir/.env`, secret).OK()
		second := resumed(p, first).Detach("sleep", "600")
		inside(u, second, `test ! -e dir; echo two >> new; sed -i s/user/again/ later during
			seq 9 > back; rm gone; cat .env`).Prints(placeholder)
		p.Outside(`sed -i s/user/meanwhile/ during; rm dir/.env`).OK()

		resumed(p, first).Sh("true").Exits(125).Has("while it runs", "sbxctl stop "+second)
		resumed(p, second).Sh("true").Exits(125).Has("still running")
		u.Sbxctl("apply", first).Fails().Has("while it runs", "sbxctl stop "+second)
		u.Sbxctl("discard", first).Fails().Has("while it runs")
		u.Sbxctl("stop", second).OK()

		const want = "modified back, modified both, modified clash!, deleted dir/a, modified during!, deleted gone, " +
			"modified later, added new"
		same(t, "by the first id", held(u, first), want)
		same(t, "by the second id", held(u, second), want)
		discarded := u.Sbxctl("discard", second).OK()
		resumed(p, first).Sh("true").Exits(125).Has("applied or discarded")
		holdAgain(u, discarded).OK()
		u.Sbxctl("apply", "--overwrite", second).OK().Lacks("other runs")
		p.Outside(`{ cat new; head -1 both; tail -qn1 both later back; } | xargs`).Prints("one two agent user again 9")
		same(t, "after apply", held(u, first), "")
	})
}

func TestAResumedRunSeesTheHostWhereChangesWereAppliedOrDiscarded(t *testing.T) {
	t.Parallel()
	remakes := map[string]string{"removed": "", "remade": "mkdir dir"}
	bed.EachVariant(t, remakes, func(t *testing.T, u *bed.User, remake string) {
		notes := u.Write("notes", "host\n")
		p := repository(u, "demo", "", `mkdir dir; touch dir/{a,b}; echo 0 | tee applied > dropped`)
		p = p.With("--write", notes)
		p.With("--review").Sh(`echo 1 | tee applied dropped kept added >> "$1"; rm -r dir; `+remake, notes).OK()
		id := newest(p)
		u.Sbxctl("apply", id, "applied", "added").OK()
		discarded := u.Sbxctl("discard", id, "dropped", "dir/a").OK()
		p.Outside(`echo user >> added`).OK()
		second := resumed(p, id).Detach("sleep", "600")
		inside(u, second, `{ cat added dropped kept ~/notes; ls dir; } | xargs
			echo 0 > applied; echo 2 > dropped; rm added`).Prints("1 user 0 1 host 1 a")
		holdAgain(u, discarded).Fails().Has("while it runs")
		u.Sbxctl("stop", second).OK()
		same(t, "held", held(u, id),
			"modified "+notes+", deleted added, modified applied, deleted dir/b, modified dropped, added kept")
	})
}

func TestAResumedRunBuildsOnWhatTheUserHasDoneInGit(t *testing.T) {
	t.Parallel()
	formats := map[string]string{"files": "files", "reftable": "reftable"}
	bed.EachVariant(t, formats, func(_ *testing.T, u *bed.User, format string) {
		p := repository(u, "demo", "", "rm -rf .git; GIT_DEFAULT_REF_FORMAT="+format+" git init -q")
		const commit = `commit() { echo $1 > $1; git add $1; git commit -qm $1; }; `
		const show = `{ git log --topo-order --format=%s | cut -d' ' -f1 | sort; git status -s; git tag; } | xargs; `
		p.With("--review").Sh(`echo a > a; git add a; git tag v1`).OK()
		id := newest(p)
		p.Outside(commit + `commit u; git gc -q`).OK()
		resumed(p, id).Sh(show + `git commit -q --amend -m amended`).Prints("first u A a v1")
		p.Outside(`git switch -qc side`).OK()
		resumed(p, id).Sh("true").Exits(125).Has("git switch main")
		p.Outside(`git switch -q main`).OK()
		u.Sbxctl("apply", id).OK()
		p.Outside(show).Prints("amended first v1")

		// A protected file keeps the layer after the rest has been applied.
		p.With("--review").Sh(commit + `commit b; echo x > .envrc; echo .envrc > .git/info/exclude`).OK()
		id = newest(p)
		u.Sbxctl("apply", id).OK().Has("still held")
		p.Outside(commit + `commit v`).OK()
		resumed(p, id).Sh(commit + `commit c; ` + show).Prints("amended b c first v v1")
		p.Outside(commit + `commit w`).OK()
		resumed(p, id).Sh(commit + `commit d`).OK()
		u.Sbxctl("apply", id).OK()
		p.Outside(show + `git fsck --no-dangling`).OK().Prints("Merge amended b c d first v w v1")
	})
}

func TestRunsInWorktreesAreResumedAndAppliedThere(t *testing.T) {
	t.Parallel()
	formats := map[string]string{"reftable": "reftable", "the files format": "files"}
	bed.EachVariant(t, formats, func(_ *testing.T, u *bed.User, format string) {
		p := repository(u, "demo", "", "rm -rf .git; GIT_DEFAULT_REF_FORMAT="+format+" git init -q")
		const commit = `echo "$0" > "$0"; git add .; git commit -qm "$0"`
		p.Outside(`git clone -q . ~/'my clone'`).OK()
		places := map[string][]string{"a": {"--worktree", "a"}, "b": {"--worktree", "b"}, "c": {"--dir", "~/my clone"}}
		ids := map[string]string{}
		for name, flags := range places {
			ids[name] = p.With("--review").With(flags...).Detach("sleep", "600")
		}
		p.Outside(`sh -ec "$1" draft`, commit).OK()
		for name, id := range ids {
			u.Sbxctl("exec", id, "sh", "-ec", commit+"; git pack-refs --all", name).OK()
			u.Sbxctl("stop", id).OK()
		}
		p.Outside(`git commit -q --amend -m user`).OK()
		u.Sbxctl("apply", ids["a"]).OK()
		for _, name := range []string{"b", "c"} {
			resumed(p, ids[name]).Sh(`sh -ec "$1" again`, commit).OK()
			u.Sbxctl("apply", ids[name]).OK()
		}
		p.Outside(`for dir in . "$(git worktree list | awk '/\[a]/ {print $1}')" \
				"$(git worktree list | awk '/\[b]/ {print $1}')" ~/'my clone'; do
			git -C "$dir" fsck --no-dangling; { git -C "$dir" log --format=%s; git -C "$dir" status -s; } | xargs
		done`).OK().Prints("user first\na first\nagain b first\nagain c first")

		// So is a protected file that a run without --review has left.
		p.With(places["c"]...).Sh(`echo x > .envrc`).OK()
		u.Sbxctl("apply", newest(p), ".envrc").OK()
		u.Sh(`cat 'my clone/.envrc'`).Prints("x")
	})
}

func TestOnlyOneOfSeveralResumesGetsTheLayer(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := u.Project("demo", offline)
		p.With("--review").Sh(`echo one > new`).OK()
		id := newest(p)
		started := u.Sh(`for i in 1 2 3; do sbxctl start --backend $2 --detach --resume $1 demo sleep 600 & done; wait`,
			id, u.Backend)
		u.Sh(`wc -w <<< "$1"; grep -c 'cannot resume' <<< "$2"`, started.Stdout, started.Stderr).Prints("1\n2")
		inside(u, started.Out(), `cat new`).Prints("one")
	})
}

func TestWhatCannotBeResumed(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p, other := u.Project("demo", offline), u.Project("other", offline)
	p.Sh("true").OK()
	resumed(p, newest(p)).Sh("true").Exits(125).Has("without --review")
	resumed(p, "nothing").Sh("true").Exits(125).Has("no sandbox")
	p.With("--review").Sh(`echo one > new`).OK()
	id := newest(p)
	resumed(other, id).Sh("true").Exits(125).Has("another project", "--resume "+id+" demo")
	resumed(p, id).With("--backend", "rootless").Sh("true").Exits(125).Has("--backend systemd")

	// A start that fails leaves the layer free, and it follows a project that has moved.
	resumed(p, id).With("--publish", "1:1").Sh("true").Exits(125)
	u.Sh(`mv "$1" ~/moved; sed -i "s|dir *=.*|dir = \"~/moved\"|" ~/.config/sbx/projects/demo.hcl`, p.Dir).OK()
	u.Sbxctl("start", "--resume", id, "demo", "sh", "-c", "echo two >> new").OK()
	u.Sbxctl("apply", id).OK()
	u.Sh(`cat moved/new`).Prints("one\ntwo")
}
