//go:build system

package undo_test

import (
	"testing"
	"time"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestAFullDiskFailsTheStartAndNamesTheFlag(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		resize := smallDisk(t, u, ".local/state/sbx", "2m")
		p := u.Project("demo", runs.Offline)
		p.Outside(`for i in {1..30}; do head -c 100K /dev/urandom > $i; done`).OK()
		p.Sh(`touch ran`).Exits(125).Has("no space", "--no-snapshot")
		p.Outside(`ls ran`).Fails()
		p.With("--no-snapshot").Sh(`touch ran`).OK()
		resize("5m")

		// The run fills the disk with its own files.
		p.Sh(`rm 1; head -c 9M /dev/urandom > big`).OK().Has("cannot record what the run has changed")
		u.Sbxctl("changes", "demo").OK().Has("big", "includes later changes")
		u.Sbxctl("undo", "--yes", "demo").Exits(1).Has("--overwrite")
		u.Sbxctl("undo", "--yes", "--overwrite", "demo").Exits(1).Has("no space", "again")
		p.Outside(`ls big; test ! -e 1`).OK()
		resize("20m")
		u.Sbxctl("undo", "--yes", "--overwrite", "demo").OK()
		p.Outside(`ls 1; test ! -e big`).OK()
	})
}

func TestUndoFinishesAfterAFullDiskOrAKill(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		resize := smallDisk(t, u, "src/demo", "64m")
		p := repository(u, "", `mkdir -p many kind; for i in {1..600}; do echo $i > many/$i; done; touch kind/x file`)
		p.Outside(`git branch side; head -c 9M /dev/urandom > zz`).OK()
		start := state(t, p)
		p.Sh(`rm -r many kind file zz; mkdir file; for i in {1..300}; do echo $i > file/$i; done; touch kind
			git branch -D side; git add -A; git commit -qm agent; git gc -q`).OK()
		end := state(t, p)

		resize("8m")
		failed := u.Sbxctl("undo", "--yes", "demo").Exits(1).Has("no space left", "again")
		resize("64m")
		restore(u, failed).OK()
		same(t, "restored after a failed undo", state(t, p), end)

		for delay := time.Millisecond; ; delay += 1 + delay/4 {
			undo := bed.Begin(t, u.Command("sbxctl", "undo", "--yes", "demo"))
			time.Sleep(delay)
			_ = undo.Cmd.Process.Kill() // it may have finished
			if result := undo.Wait(); result.Status != 128+9 {
				result.OK()
				break
			}
		}
		same(t, "undone after kills", state(t, p), start)
		restore(u, failed).OK() // each try has added to the same entry
		same(t, "restored after kills", state(t, p), end)
	})
}

func TestASnapshotSurvivesKillsAndLostObjects(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		p.Outside(`for i in {1..2000}; do echo $i > $i; done; head -c 20M /dev/urandom > big`).OK()
		start := bed.Tree(t, p.Dir)
		for _, objects := range []string{"1", "500"} {
			client := bed.Begin(t, p.Command("true"))
			u.Sh(`until (($(find "$1" -type f 2> /dev/null | wc -l) >= $2)); do :; done`, store, objects).OK()
			_ = client.Cmd.Process.Kill() // it may have finished
			client.Wait()
		}
		p.Start("true").OK()
		// A power cut leaves new files empty.
		u.Sh(`find "$1/objects" -type f -exec truncate -s 0 {} +`, store).OK()
		p.Sh(`rm ./*`).OK()
		u.Sbxctl("undo", "--yes", "demo").OK()
		same(t, "undone", bed.Tree(t, p.Dir), start)
	})
}

func TestADamagedObjectIsNeverWrittenToTheProject(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("demo", runs.Offline)
	p.Write("file", "original\n")
	p.Sh(`echo agent > file`).OK()
	u.Sh(`grep -rl original "$1/objects" | xargs sed -i s/original/damaged./`, store).OK()
	u.Sbxctl("undo", "--yes", "demo").Exits(1).Has("file", "damaged")
	p.Outside(`cat file`).Prints("agent")
}

func TestASandboxCannotPutOffItsEndOrTheNextStartWithSparseFiles(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := repository(u, "", "")
	p.Sh(`truncate -s 10T .git/objects/pack/huge .git/x; truncate -s 90M {.,.git/refs/heads}/sparse{1..2000}
		rm README`).OK().Has("changed")
	id := runs.Show(u, "demo").ID
	u.Sbxctl("changes", id).OK().Has("deleted   README", "(sparse)")
	p.Start("true").OK()
	u.Sbxctl("undo", "--yes", id, "README").OK()
}

func TestTheTrashDoesNotRelyOnADamagedObject(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("demo", runs.Offline)
	p.Sh(`echo original > file`).OK()
	u.Sh(`grep -rl original "$1/objects" | xargs truncate -s 3`, store).OK()
	restore(u, u.Sbxctl("undo", "--yes", "demo").OK()).OK()
	p.Outside(`cat file`).Prints("original")
}
