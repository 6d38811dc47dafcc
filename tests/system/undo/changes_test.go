//go:build system

package undo_test

import (
	"fmt"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestARunEndsWithOneLineOnWhatChanged(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", "mkdir .claude; touch .claude/settings.json")
		same(t, "no change", p.Sh(`touch README; git status; cp README x; mv x README`).OK().Stderr, "")
		u.Sbxctl("changes", "demo").OK().Prints("").Has("nothing changed")
		same(t, "a quiet run", p.With("--quiet").Sh(`echo quiet > README`).OK().Stderr, "")

		ended := p.Sh(`git commit -qam one; mkdir new; echo two | tee new/{1,2}; git add -A; git commit -qm two`).OK()
		r := runs.Show(u, "demo")
		want := fmt.Sprintf("sbxctl: 2 files changed, 2 commits on main; see `sbxctl changes %s`\n", r.ID)
		same(t, "the last line", ended.Stderr, want)
		if c := r.Changes; c == nil || c.Files != 2 || c.Refs != 1 || c.Commits != 2 {
			t.Errorf("the record has %+v", c)
		}
		bed.Eventually(t, "the journal's entry", func() bool {
			return bed.Root(t).Run("journalctl", "-q", "SBX_ID="+r.ID, "SBX_FILES=2", "SBX_COMMITS=2").Out() != ""
		})

		p.With("--no-snapshot").Sh(`rm README`).OK().Lacks("changed")
		u.Sbxctl("changes", "demo").Exits(1).Has("no snapshot")
		u.Sbxctl("undo", "--yes", "demo").Exits(1).Has("no snapshot")
	})
}

func TestChangesListsFilesAndRefsDuringAndAfterARun(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write("lib/code", "old\n")
		u.Write("notes.txt", "old\n")
		p := repository(u, `filesystem { write = ["~/lib", "~/notes.txt"] }`, "touch gone; git config core.abbrev 7")
		id := p.Detach("sleep", "600")
		u.Sbxctl("exec", id, "bash", "-ec", `echo new | tee README ~/lib/code ~/notes.txt opencode.json $'\e[2J'
			rm gone; git add opencode.json; git commit -qm $'plant \e[2J'; git tag v1`).OK()
		want := fmt.Sprintf("[{opencode.json added true} {%s modified false} {%s modified false} "+
			"{\x1b[2J added false} {README modified false} {gone deleted false}]",
			u.Path("lib/code"), u.Path("notes.txt"))
		check := func() {
			var list struct {
				Files []struct {
					Path, Change string
					Protected    bool
				}
				Refs []struct{ Name, Before, After string }
			}
			u.Sbxctl("changes", "--json", id).OK().JSON(&list)
			same(t, "the files", fmt.Sprint(list.Files), want)
			commits := strings.Fields(p.Outside(`git rev-list HEAD`).Out())
			same(t, "the refs", fmt.Sprint(list.Refs),
				fmt.Sprintf("[{refs/heads/main %[2]s %[1]s} {refs/tags/v1  %[1]s}]", commits[0], commits[1]))
			u.Sbxctl("changes", id).OK().Has("opencode.json (PROTECTED)", "(1 commit)", "plant").Lacks("\x1b")
			u.Sbxctl("changes", "--patch", id).OK().Has("-readme\n+new\n", "# +new").Lacks("\x1b")
		}
		check()
		u.Sbxctl("undo", "--yes", id).Exits(1).Has("while it runs", "sbxctl stop "+id)
		u.Sbxctl("stop", id).OK()
		p.Outside(`echo later | tee README later`).OK()
		check()
		u.Sbxctl("undo", "--yes", id, u.Path("lib"), u.Path("notes.txt")).OK()
		u.Sh(`cat lib/code notes.txt`).Prints("old\nold")
	})
}

func TestChangesOfARunUnderReviewAreThoseThatAreHeld(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		p := repository(u, "", "")
		p.With("--review").Sh(`echo new > README; git commit -qam agent`).OK()
		u.Sbxctl("changes", "demo").OK().Has("modified  README", "1 commit on main", "are held")
		u.Sbxctl("undo", "--yes", "demo").Exits(1).Has("--review", "sbxctl discard")
	})
}

func TestThePatchOfARunAppliesBothWays(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", `mkdir dir; seq 30 | tee edited moved script kind dir/file; printf 'a\r\n' > dos
			seq 9 | gzip -n > binary`)
		u.Sh(`cp -a src/demo copy`).OK()
		p.Sh(`sed -i s/15/fifteen/ edited; mv moved 'new name é'; rm kind; ln -s edited kind; chmod +x script
			rm -r dir; echo file > dir; seq 999 | gzip -n > binary; printf 'b\r\n' >> dos; printf 'no end' > open
			touch empty; git add -A; git commit -qm all`).OK()
		start := bed.Tree(t, u.Path("copy"))
		u.Sh(`cd copy; sbxctl changes --patch demo | git apply`).OK()
		same(t, "the patch gives another tree", bed.Tree(t, u.Path("copy")), bed.Tree(t, p.Dir))
		u.Sh(`cd copy; sbxctl changes --patch demo | git apply -R`).OK()
		same(t, "the reversed patch gives another tree", bed.Tree(t, u.Path("copy")), start)
	})
}

func TestWhatIsNotCoveredIsNamed(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := repository(u, "", `printf '%s\n' node_modules/ /data /logs/ '*.tmp' big > .gitignore
			mkdir -p node_modules data logs src; echo old | tee {node_modules,data,logs,src}/file logs/tracked x.tmp
			git add -f logs/tracked; truncate -s 101M big; echo KEY=s3cret > .env; echo .env > .git/info/exclude`)
		p.Sh(`rm -r node_modules logs x.tmp; mv data moved; echo more >> big; echo src > .gitignore; rm src/file
			mkdir -p src/node_modules; touch src/node_modules/x`).OK().
			Has("4 files changed", "without a snapshot: big, data,")
		const gaps = "big (larger than 100M), data (ignored), logs (ignored), node_modules (ignored)"
		u.Sbxctl("changes", "demo").OK().Has("src/file", "logs/tracked", "x.tmp", gaps, "moved (an ignored folder").
			Lacks("logs/file", "moved/file")
		u.Sbxctl("undo", "--yes", "demo").OK().Has(gaps)
		p.Outside(`cat src/file logs/tracked x.tmp moved/file | xargs; ls logs`).Prints("old old old old\ntracked")
	})
}

func TestOnlyTheUserCanReadTheStore(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		// The policy shows all that it can around the store.
		p := repository(u, `filesystem { write = ["~/.local"] }`, "")
		p.Write(".env", "KEY=s3cret\n")
		u.Write(".local/control", "KEY=shown\n")
		u.Sh(`chmod -R a+rX ~`).OK()
		const probe = `grep -rhs -e KEY=s ~/.local || true; touch ~/` + store + `/planted 2> /dev/null || true`
		p.Sh(probe).OK().Prints("KEY=shown")
		p.Sh(probe).OK().Prints("KEY=shown")
		u.Sh(`grep -rh KEY=s3 "$1"; find "$1" -perm /077 -o -name planted`, store).Prints("KEY=s3cret")
		u.Sh(`find "$1" -type f -links +1`, store).Prints("")
		u.Sbxctl("changes", "demo").OK().Has("nothing changed")
	})
}

func TestProjectsShowsTheSpaceAndOldSnapshotsExpire(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		size := func() int64 {
			var listed []struct {
				Bytes int64 `json:"snapshot_bytes"`
			}
			u.Sbxctl("projects", "--json").OK().JSON(&listed)
			return listed[0].Bytes >> 20
		}
		p.Sh(`head -c 3M /dev/urandom > big`).OK()
		old := runs.Show(u, "demo").ID
		u.Sbxctl("undo", "--yes", old).OK()
		u.Sbxctl("projects").OK().Has("SNAPSHOTS", "3.")
		u.Sh(`cd "$1"; touch -d '29 days ago' runs/* trash/*; rm upkeep`, store).OK()
		p.Sh(`echo 1 > small`).OK()
		same(t, "the size after 29 days", fmt.Sprint(size()), "3")
		u.Sbxctl("trash", "list", "demo").OK().Has("undo "+old, "big")

		u.Sh(`cd "$1"; touch -d '31 days ago' runs/"$2" trash/*; rm upkeep`, store, old).OK()
		p.Sh(`echo 2 > small`).OK()
		same(t, "the size after 31 days", fmt.Sprint(size()), "0")
		u.Sbxctl("changes", old).Exits(1).Has("expired")
		u.Sbxctl("trash", "list", "--json", "demo").OK().Prints("[]")
		u.Sbxctl("undo", "--yes", "demo").OK()
		p.Outside(`cat small`).Prints("1")
	})
}
