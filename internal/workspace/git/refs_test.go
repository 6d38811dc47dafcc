package git

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sbx/internal/workspace/safefs"
)

// eachFormat runs a test in repositories with the commits "one" and "two" on main, and the annotated tag v1.
func change(name, from, to string) RefUpdate { return RefUpdate{Name: name, Old: from, New: to} }

func eachFormat(t *testing.T, test func(t *testing.T, dir string)) {
	for _, format := range []string{"sha1 files", "sha256 files", "sha1 reftable", "sha256 reftable"} {
		t.Run(format, func(t *testing.T) {
			dir := t.TempDir()
			hash, storage, _ := strings.Cut(format, " ")
			args := []string{"init", "-qb", "main", "--object-format=" + hash, dir}
			if storage == "reftable" {
				args = append(args, "--ref-format=reftable")
			}
			if err := exec.Command("git", args...).Run(); err != nil {
				t.Skip("this version of git cannot make such a repository")
			}
			git(t, dir, "config", "user.name", "Test")
			git(t, dir, "config", "user.email", "test@example.com")
			git(t, dir, "commit", "-qm", "one", "--allow-empty")
			git(t, dir, "tag", "-am", "tag", "v1")
			git(t, dir, "commit", "-qm", "two", "--allow-empty")
			test(t, dir)
		})
	}
}

// agreedRefs returns the refs, after checking them against git's.
func agreedRefs(t *testing.T, dir string) Refs {
	t.Helper()
	want := Refs{"HEAD": Symbolic + strings.TrimSpace(git(t, dir, "symbolic-ref", "HEAD"))}
	const format = "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)"
	for line := range strings.Lines(git(t, dir, "for-each-ref", format)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		want[name] = value
	}
	got, err := ReadRefs(OnDisk(safefs.Plain, dir+"/.git"))
	if err != nil || !maps.Equal(got, want) {
		t.Fatalf("%v\n got %v\nwant %v", err, got, want)
	}
	return got
}

func manyRefs(object string) (updates []RefUpdate) {
	for i := range 200 {
		updates = append(updates, RefUpdate{Name: fmt.Sprintf("refs/tags/%x/a-rather-long-name", i*977), New: object})
	}
	return updates
}

func update(t *testing.T, dir string, updates ...RefUpdate) {
	t.Helper()
	if err := UpdateRefs(safefs.Plain, dir+"/.git", updates); err != nil {
		t.Fatal(err)
	}
}

func TestRefsReadAsGitReadsThem(t *testing.T) {
	eachFormat(t, func(t *testing.T, dir string) {
		update(t, dir, manyRefs(agreedRefs(t, dir).Resolve("HEAD"))...)
		for _, step := range []string{
			"branch a/é", "branch b", "pack-refs --all", "branch -f b v1", "branch -D a/é", "checkout -q b",
			"symbolic-ref refs/remotes/origin/HEAD refs/heads/main", "tag -d v1", "gc -q",
		} {
			git(t, dir, strings.Fields(step)...)
			agreedRefs(t, dir)
		}
	})
}

func TestGitSeesUpdatedRefs(t *testing.T) {
	eachFormat(t, func(t *testing.T, dir string) {
		git(t, dir, "branch", "a/b")
		git(t, dir, "pack-refs", "--all")
		git(t, dir, "branch", "-f", "a/b", "v1")
		want := agreedRefs(t, dir)
		one, two := want["refs/heads/a/b"], want["refs/heads/main"]
		updates := append(manyRefs(one),
			change("refs/heads/a", "", two), change("refs/heads/a/b", one, ""),
			change("refs/heads/main", two, one), change("refs/tags/v1", want["refs/tags/v1"], ""),
			change("HEAD", want["HEAD"], "ref: refs/heads/a"))
		for _, u := range updates {
			want.set(u.Name, u.New)
		}
		for _, next := range []string{"reflog main", "fsck", "gc -q", "fsck"} {
			update(t, dir, updates...)
			git(t, dir, strings.Fields(next)...)
			if got := agreedRefs(t, dir); !maps.Equal(got, want) {
				t.Fatalf("got %v\nwant %v", got, want)
			}
		}
		git(t, dir, "commit", "-qm", "three", "--allow-empty")
	})
}

func TestARefusedUpdateChangesNoRef(t *testing.T) {
	eachFormat(t, func(t *testing.T, dir string) {
		before := agreedRefs(t, dir)
		tip := before.Resolve("HEAD")
		for _, bad := range []RefUpdate{
			change("refs/tags/v1", tip, ""), change("refs/heads/main/x", "", tip),
			change("refs/../config", "", tip), change("refs/x", "", "x"),
		} {
			err := UpdateRefs(safefs.Plain, dir+"/.git", []RefUpdate{change("refs/heads/new", "", tip), bad})
			if err == nil || !maps.Equal(agreedRefs(t, dir), before) {
				t.Errorf("%v: %v", bad, err)
			}
		}
	})
}

func TestOnlyALockOfSbxIsTakenOver(t *testing.T) {
	eachFormat(t, func(t *testing.T, dir string) {
		t.Parallel()
		lock := dir + "/.git/refs/heads/new.lock"
		if UsesReftable(OnDisk(safefs.Plain, dir+"/.git")) {
			lock = dir + "/.git/" + TablesList + ".lock"
		}
		create := change("refs/heads/new", "", agreedRefs(t, dir).Resolve("HEAD"))
		write(t, lock, "")
		if err := UpdateRefs(safefs.Plain, dir+"/.git", []RefUpdate{create}); err == nil {
			t.Fatal("git's lock was ignored")
		}
		write(t, lock, lockText)
		update(t, dir, create)
		git(t, dir, "branch", "-D", "new")
	})
}

func TestNewCommitsAreListedAndCounted(t *testing.T) {
	eachFormat(t, func(t *testing.T, dir string) {
		git(t, dir, "commit", "-qm", "three", "--allow-empty")
		git(t, dir, "gc", "-q")
		refs, scratch := agreedRefs(t, dir), t.TempDir()
		tip := refs.Resolve("HEAD")
		known := []string{refs["refs/tags/v1"], refs["HEAD"], strings.Repeat("1", len(tip))}
		commits, count, err := NewCommits(scratch, []string{dir + "/none", dir + "/.git/objects"}, tip, known, 1)
		if err != nil || count != 2 || !slices.Equal(commits, []Commit{{tip, "three"}}) {
			t.Errorf("got %v, %d, %v", commits, count, err)
		}
		if left, _ := os.ReadDir(scratch); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	})
}

func FuzzReftable(f *testing.F) {
	updates := []RefUpdate{change("HEAD", "", "ref: refs/a"), change(StashRef, "", strings.Repeat("1", 40))}
	seed := &table{hashSize: 20, logs: map[string][]byte{}}
	seed.logUpdates(nil, updates)
	data, _ := seed.encode(updates)
	f.Add(data)
	f.Fuzz(func(_ *testing.T, data []byte) {
		_ = readTable(data, Refs{})
		_ = readLogBlocks(data, "", map[string]Stash{})
	})
}
