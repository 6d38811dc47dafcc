//go:build system

package review_test

import (
	"strings"
	"testing"

	"sbx/tests/bed"
)

// discard runs `sbxctl discard`, and returns a function that runs the command which it printed for restoring.
func discard(t *testing.T, u *bed.User, args ...string) (restore func()) {
	t.Helper()
	result := u.Sbxctl(append([]string{"discard"}, args...)...).OK().Lacks("is saved")
	_, command, found := strings.Cut(result.Stderr, "sbxctl trash restore ")
	if !found {
		t.Fatalf("discard names no entry of the trash: %s", result)
	}
	command, _, _ = strings.Cut(command, "\n")
	return func() {
		t.Helper()
		u.Sh("sbxctl trash restore " + command).OK().Has("held again")
	}
}

func heldIn(u *bed.User, name string) string {
	return u.Path(".local/state/sbx/projects/" + name + "/review")
}

func TestWhatIsDiscardedCanBeHeldAgain(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		for name, flags := range map[string][]string{"live": nil, "layer": {"--review"}} {
			p := repository(u, name, "", "mkdir -p .vscode/d; echo old | tee .vscode/{a,b,d/c}").With(flags...)
			p.Sh(plant + `plant .git/config; rm -r .vscode/{b,d}; ln -s a .vscode/link; mkdir -p .idea/new
				echo agent | tee .envrc .vscode/a .idea/new/file .git/hooks/pre-push`).OK()
			project := bed.Tree(t, p.Dir)
			diff := u.Sbxctl("diff", name).OK().Has("fsmonitor", ".envrc", "pre-push", ".vscode/d/c", ".idea").Stdout

			restore := discard(t, u, name)
			u.Sbxctl("diff", name).OK().Prints("").Has("nothing is held")
			u.Sbxctl("trash", "list", "--json", name).OK().Has(`".envrc"`, `"discard `).Lacks("review/")
			p.Sh(`cat .vscode/{a,b,d/c} | uniq; test ! -e .idea`).OK().Prints("old")
			id := strings.Fields(u.Sh(`sbxctl trash list "$1" | grep -o 'discard [0-9a-f]*'`, name).Out())[1]
			restore()
			same(t, name+": another diff", u.Sbxctl("diff", id).OK().Stdout, diff)
			same(t, name+": the project has changed", bed.Tree(t, p.Dir), project)
			runsNothing(p, ".git/config")
			absent(t, u, p.Path(".git/hooks/pre-push"))
			u.Sbxctl("apply", id, ".envrc", ".vscode").OK()
			p.Outside(`cat .envrc .vscode/link; ls .vscode`).Prints("agent\nagent\na\nlink")
		}
	})
}

func TestSinglePathsOfPrivateCopiesCanBeDiscarded(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "mkdir -p .vscode/d; echo old | tee .vscode/{a,b,d/x,d/y}")
		p.Sh(plant + `plant .git/config; rm -r .vscode/d; echo agent | tee .envrc .vscode/{a,b}`).OK()
		diff := u.Sbxctl("diff", "demo").OK().Stdout
		u.Sbxctl("discard", "demo", "README").Exits(1).Has("holds no change")
		first := discard(t, u, "demo", ".vscode/a", ".vscode/d/x", ".envrc")
		u.Sbxctl("diff", "--stat", "demo").OK().Has(".vscode/b", "d/y", ".git/config").
			Lacks(".vscode/a", "d/x", ".envrc")
		p.Sh(`cat .vscode/{a,b}; ls .vscode/d; git config core.fsmonitor`).Has("old\nagent\nx\ntouch")
		second := discard(t, u, "demo", ".git/config")
		u.Sbxctl("diff", "--stat", "demo").OK().Has(".vscode/b").Lacks(".git/config")
		p.Outside(`git config user.name Later`).OK()
		u.Sbxctl("diff", "demo").OK()
		first()
		u.Sbxctl("diff", "--stat", "demo").OK().Has(".vscode/a", "d/x", ".envrc").Lacks(".git/config")
		p.Outside(`git config --remove-section user`).OK()
		u.Sbxctl("diff", "demo").OK()
		second()
		same(t, "another diff", u.Sbxctl("diff", "demo").OK().Stdout, diff)
	})
}

func TestSinglePathsOfALayerCanBeDiscarded(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "mkdir gone; echo old | tee a b gone/{x,y}").With("--review")
		p.Sh(`rm -r gone; mkdir new; echo agent | tee a b new/file; git commit -qm agent b`).OK()
		id, diff := newest(p), u.Sbxctl("diff", "demo").OK().Stdout
		u.Sbxctl("discard", id, ".git/objects").Exits(1).Has("only some of git's own files", p.Path(".git"))
		first := discard(t, u, id, "a", "gone/x")
		second := discard(t, u, id, "new/file")
		u.Sbxctl("diff", id).OK().Has("a/b", "gone/y").Lacks("a/a", "gone/x", "new/")
		first()
		u.Sbxctl("diff", id).OK().Has("a/a", "gone/x").Lacks("new/")
		second()
		same(t, "another diff", u.Sbxctl("diff", id).OK().Stdout, diff)

		restore := discard(t, u, id, "a", "gone/x", "new/file")
		discard(t, u, id, ".git")
		u.Sbxctl("apply", id).OK()
		p.Outside(`cat a b; ls gone; test ! -e new; git log --format=%s`).OK().Prints("old\nagent\nx\nfirst")
		absent(t, u, heldIn(u, "demo")+"/layers/"+id)
		restore()
		p.Outside(`cat a`).Prints("old")
		u.Sbxctl("apply", id).OK()
		p.Outside(`cat a b new/file | uniq; ls gone`).Prints("agent\nx")
	})
}

func TestDiscardedCommitsComeBackAfterTheRestIsApplied(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "").With("--review")
		p.Sh(`git branch side "$(git commit-tree -p main -m agent 'main^{tree}')"; git pack-refs --all; touch new`).OK()
		restore := discard(t, u, "demo", ".git")
		u.Sbxctl("apply", "demo").OK()
		p.Outside(`git branch --format='%(subject)'; ls new`).Prints("first\nnew")
		restore()
		u.Sbxctl("apply", "demo").OK()
		p.Outside(`git branch --format='%(subject)'; git fsck`).OK().Prints("first\nagent")
	})
}

func TestAProjectWithTwoLayersIsNotDiscardedByName(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline).With("--review")
		p.Sh(`touch one`).OK()
		one := newest(p)
		p.Sh(`touch two three`).OK()
		two := newest(p)
		for _, project := range []string{"demo", p.Dir} {
			u.Sbxctl("discard", project).Exits(1).Has("nothing was discarded", one, "touch one", two)
		}
		u.Sbxctl("diff", "--stat", "demo").OK().Has("two", "other runs of demo have held changes: "+one)
		u.Sbxctl("diff", "--stat", two).OK().Lacks(one)
		u.Sbxctl("apply", "demo", "three").OK().Has(one)
		discard(t, u, two)
		u.Sbxctl("discard", "demo").OK().Has("nothing is held", one)
		u.Sbxctl("diff", "--stat", one).OK().Has("one")
	})
}

func TestADamagedLayerIsReportedAndKept(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline).With("--review")
		for _, damage := range []string{
			`rm about`, `echo garbage > about`, `: > about`, `echo 'sbx table 1' > about`, `chmod 0 about`,
			`chmod 0 .`, `chmod 0 ..`, `mv 0/upper 0/other`, `chown root 0/upper/dir; chmod 700 0/upper/dir`,
		} {
			p.Sh(`mkdir dir; echo precious > dir/file`).OK()
			id := newest(p)
			dir := heldIn(u, "demo") + "/layers/" + id
			bed.Root(t).Sh(`cd "$1"; `+damage, dir).OK()
			u.Sbxctl("diff", id).Exits(1).Has("the held files are in "+dir, "sbxctl discard "+id).
				Lacks("nothing is held")
			u.Sbxctl("apply", id).Exits(1).Lacks("nothing is held")
			restore := discard(t, u, id)
			u.Sbxctl("diff", id).OK().Has("nothing is held")
			restore()
			bed.Root(t).Sh(`cat "$1"/0/*/dir/file`, dir).Prints("precious")
			discard(t, u, id)
		}
	})
}

func TestADamagedLayerIsFoundWithoutItsRecord(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Backend = bed.Rootless
	p := u.Project("demo", offline).With("--review")
	p.Sh(`echo precious > file`).OK()
	id := newest(p)
	u.Sh(`rm -r .local/state/sbx/rootless "$1"/layers/*/about`, heldIn(u, "demo")).OK()
	u.Sbxctl("list", "--all").OK().Has(id)
	u.Sbxctl("diff", "demo").Exits(1).Has("about", id)
	discard(t, u, "demo")()
	u.Sbxctl("diff", id).Exits(1).Has("about")
}

func TestDamagedPrivateCopiesAreReportedAndKept(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "demo", "", "mkdir .vscode; echo old > .vscode/a")
		dir := heldIn(u, "demo") + "/copies"
		for _, damage := range []string{
			`rm table`, `echo garbage > table`, `chmod 0 table`,
			`cd tree/home/*/src/demo/.vscode; chown root new; chmod 700 new`,
		} {
			p.Sh(`mkdir .vscode/new; echo precious | tee .envrc .vscode/new/file`).OK()
			bed.Root(t).Sh(`cd "$1"; `+damage, dir).OK()
			for range 2 {
				u.Sbxctl("diff", "demo").Exits(1).Has("the held files are in " + dir).Lacks("nothing is held")
			}
			restore := discard(t, u, "demo")
			u.Sbxctl("diff", "demo").OK().Has("nothing is held")
			p.Sh(`ls .vscode; git status -s`).OK().Prints("a")
			restore()
			u.Sbxctl("diff", "demo").Exits(1).Has(dir)
			bed.Root(t).Sh(`grep -r precious "$1" | wc -l`, dir).Prints("2")
			discard(t, u, "demo")
		}

		// Later runs work, and their changes can be applied.
		p.Sh(`echo precious > .envrc`).OK()
		u.Write(dir+"/table", "garbage")
		p.Sh(`echo later > .vscode/a`).OK()
		u.Sbxctl("diff", "demo").OK().Has("+later", "damaged", dir)
		u.Sbxctl("apply", "demo", ".vscode").OK()
		id := p.Detach("sleep", "600")
		u.Sbxctl("discard", "demo").Exits(1).Has("stop the project's sandboxes")
		u.Sbxctl("stop", id).OK()
		u.Sh(`grep -r precious "$1" | wc -l`, dir).Prints("1")
	})
}
