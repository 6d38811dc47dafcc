package git

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sbx/internal/workspace/safefs"
)

// listIndex prints an index as `git ls-files -st` does.
func listIndex(t *testing.T, dir string) string {
	t.Helper()
	hashSize, err := HashSize(safefs.Plain, dir+"/.git")
	if err != nil {
		t.Fatal(err)
	}
	var list strings.Builder
	err = ReadIndex(safefs.Plain, dir+"/.git/index", hashSize, func(e IndexEntry) {
		tag := "H"
		if e.Skipped {
			tag = "S"
		}
		fmt.Fprintf(&list, "%s %o %x %d\t%s\n", tag, e.Mode, e.Object, e.Stage, e.Path)
	})
	if err != nil {
		t.Fatal(err)
	}
	return list.String()
}

func TestASplitIndexReadsAsGitReadsIt(t *testing.T) {
	for format, version := range map[string]string{"sha1": "4", "sha256": "2"} {
		dir := t.TempDir()
		git(t, dir, "init", "-q", "--object-format="+format)
		git(t, dir, "config", "splitIndex.maxPercentChange", "100")
		for i := range 400 {
			write(t, fmt.Sprintf("%s/d%d/f%d", dir, i/200, i), "")
		}
		write(t, dir+"/new", "x")
		for _, step := range []string{
			"add d0 d1", "update-index --split-index --index-version " + version, "update-index --chmod=+x d1/f399",
			"add new", "rm -qf d1/f250", "update-index --skip-worktree d1/f300", "mv d1/f201 a", "rm -qr --cached d0",
			"add d0/f7", "update-index --split-index", "update-index --no-split-index",
		} {
			git(t, dir, strings.Fields(step)...)
			if got, want := listIndex(t, dir), git(t, dir, "ls-files", "-st"); got != want {
				t.Fatalf("%s, after %s:\n got %s\nwant %s", format, step, got, want)
			}
		}
	}
}

func TestASparseIndexHasNoFolders(t *testing.T) {
	dir := t.TempDir()
	git(t, dir, "init", "-q")
	write(t, dir+"/in/a", "")
	write(t, dir+"/out/b", "")
	git(t, dir, "add", ".")
	git(t, dir, "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm", "first")
	git(t, dir, "sparse-checkout", "set", "--cone", "--sparse-index", "in")
	want, folder, _ := strings.Cut(git(t, dir, "ls-files", "-st", "--sparse"), "S 040000")
	if got := listIndex(t, dir); got != want || folder == "" {
		t.Errorf("got %q, want %q without the folder %q", got, want, folder)
	}
}

func TestOnlyWhatGitMightAcceptIsForged(t *testing.T) {
	dir := t.TempDir()
	git(t, dir, "init", "-q")
	write(t, dir+"/ab/shared", "")
	write(t, dir+"/cd/own", "")
	git(t, dir, "config", "splitIndex.maxPercentChange", "100")
	git(t, dir, "add", "ab")
	git(t, dir, "update-index", "--split-index")
	git(t, dir, "add", "cd")
	index := dir + "/.git/index"
	found, _ := filepath.Glob(dir + "/.git/sharedindex.*")
	shared := found[0]
	check := func(what string, want error) {
		t.Helper()
		forged, err := Forged(safefs.Plain, index, 20, func(IndexEntry) {})
		if !errors.Is(err, want) || forged != (want == errForged) {
			t.Errorf("%s: got %t, %v, want %v", what, forged, err, want)
		}
	}
	check("as git wrote it", nil)
	for _, c := range []struct {
		file, old, new string
		want           error
	}{
		{index, "cd/own", "../own", errForged},
		{shared, "ab/shared", "../shared", errForged},
		{index, "DIRC", "JUNK", errIndex},
		{index, "DIRC\x00\x00\x00\x02", "DIRC\x00\x00\x00\x05", ErrUnknownFormat},
		{index, "link", "next", ErrUnknownFormat},
	} {
		data, _ := os.ReadFile(c.file)
		write(t, c.file, strings.Replace(string(data), c.old, c.new, 1))
		check(c.new, c.want)
		write(t, c.file, string(data))
	}
	if err := os.Rename(shared, dir+"/moved"); err != nil {
		t.Fatal(err)
	}
	check("no shared index", errNoSharedIndex)
	if err := os.Symlink(dir+"/moved", shared); err != nil {
		t.Fatal(err)
	}
	check("a symlink as the shared index", errForged)
	write(t, dir+"/.git/config", "[extensions]\nobjectformat = blake3\n")
	if _, err := HashSize(safefs.Plain, dir+"/.git"); !errors.Is(err, ErrUnknownFormat) {
		t.Errorf("an unknown object format gave %v", err)
	}
}

func TestBlobsAreReadAndMatched(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		dir := t.TempDir()
		git(t, dir, "init", "-q", "--object-format="+format)
		want := [][]byte{[]byte("\n a\nb\n"), {}}
		write(t, dir+"/a", string(want[0]))
		write(t, dir+"/b", "")
		names := strings.Fields(git(t, dir, "hash-object", "-w", "a", "b"))
		objects := dir + "/.git/objects"
		got, err := ReadBlobs(t.TempDir(), objects, names, 6)
		if err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%s: got %q, %v", format, got, err)
		}
		if _, err := ReadBlobs(t.TempDir(), objects, []string{names[0], names[0]}, 11); err == nil {
			t.Error("the limit was ignored")
		}
		if _, err := ReadBlobs(t.TempDir(), objects, []string{strings.Repeat("1", len(names[0]))}, 6); err == nil {
			t.Error("a missing blob was read")
		}
		if !Matches(names[0], want[0]) || !Matches(names[0], []byte("\r\n a\r\nb\r\n")) || Matches(names[0], nil) {
			t.Errorf("%s: Matches is wrong", format)
		}
	}
}
