package snapshot

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"sbx/internal/workspace/safefs"
)

// project is a folder with a store of its own.
type project struct {
	t          *testing.T
	dir, state string
}

func newProject(t *testing.T, script string) project {
	t.Helper()
	p := project{t, t.TempDir(), t.TempDir()}
	p.sh(script)
	return p
}

func (p project) sh(script string) {
	p.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = p.dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// run records a script as a run in a folder of the project.
func (p project) run(id, root, script string) *Run {
	p.t.Helper()
	r := &Run{ID: id}
	must(p.t, Open(p.state).Begin(r, []string{p.dir + root}, nil, nil))
	p.sh(script)
	must(p.t, Open(p.state).Finish(r))
	return r
}

func (p project) changed(r *Run) string {
	p.t.Helper()
	delta, _, err := Open(p.state).Compare(r.Start, r.End)
	must(p.t, err)
	var paths []string
	for _, change := range delta.Changes {
		paths = append(paths, strings.TrimPrefix(change.Path, p.dir+"/"))
	}
	return strings.Join(paths, " ")
}

func TestAWriteThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	p := newProject(t, "echo 0 > file; touch -d 2020-01-01 file")
	for i := 1; i < 10; i++ {
		script := fmt.Sprintf("echo %d > file; touch -d 2020-01-01 file", i)
		if got := p.changed(p.run("id", "", script)); got != "file" {
			t.Fatalf("round %d: the changes are %q", i, got)
		}
	}
}

func TestWhichFoldersAreLeftOut(t *testing.T) {
	const edit = `for file in $(find . -name f -not -path '*/.git/*'); do echo new > $file; done`
	for name, c := range map[string]struct{ setup, root, want string }{
		"no rules":      {"", "", "a/b/f a/f b/f"},
		"any depth":     {"echo b > .gitignore", "", "a/f"},
		"as on Windows": {`printf '\xef\xbb\xbf/b/\r\n' > .gitignore`, "", "a/b/f a/f"},
		"exception":     {"echo b > .gitignore; echo '!b' > a/.gitignore", "", "a/b/f a/f"},
		"only files":    {"echo f > .gitignore", "", "a/b/f a/f b/f"},
		"exclude":       {"git init -q; echo a > .git/info/exclude", "", "b/f"},
		"tracked":       {"git init -q; echo a > .gitignore; git add -f a/b/f", "", "a/b/f b/f"},
		"nested":        {"echo b > .gitignore; git init -q a", "", "a/b/f a/f"},
		"subfolder":     {"git init -q; echo b > .gitignore", "/a", "a/f"},
		"dotfiles":      {"git init -q; echo '*' > .gitignore", "/a", "a/b/f a/f"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "mkdir -p a/b b; touch {a,a/b,b}/f\n"+c.setup)
			if got := p.changed(p.run("id", c.root, edit)); got != c.want {
				t.Errorf("the changes are %q, want %q", got, c.want)
			}
		})
	}
}

func TestContentOfEverySizeIsReadBack(t *testing.T) {
	p := newProject(t, "")
	contents := map[string]string{}
	for _, size := range []int{0, 1, blockSize, blockSize + 1, bufferSize, bufferSize + 1, 3 * bufferSize} {
		data := make([]byte, size)
		_, _ = rand.Read(data[:size/2])
		contents[fmt.Sprint(p.dir, "/", size)] = string(data)
		must(t, write(fmt.Sprint(p.dir, "/", size), string(data)))
	}
	r, s := p.run("id", "", "rm ./*"), Open(p.state)
	for path, want := range contents {
		e, covered, err := s.Lookup(r.Start, path)
		data, readErr := s.Read(e.File)
		must(t, err, readErr)
		if !covered || string(data) != want {
			t.Errorf("%s has %d bytes", path, len(data))
		}
	}
}

func TestARunAddsOnlyWhatItChanged(t *testing.T) {
	p := newProject(t, "mkdir d{1..20}; for file in d{1..20}/{1..20}; do echo $file > $file; done")
	count := func() int {
		out, err := exec.Command("find", p.state+"/snapshots.v1/objects", "-type", "f").Output()
		must(t, err)
		return strings.Count(string(out), "\n")
	}
	p.run("first", "", "true")
	before := count()
	p.run("second", "", "echo new > d7/7")
	if added := count() - before; added != 3 {
		t.Errorf("%d objects were added, want the file and two listings", added)
	}
}

func TestTheOldestRunsGiveWayToTheBudgetAndTheTrashStays(t *testing.T) {
	const size = 100 << 10
	p := newProject(t, "head -c 100K /dev/urandom > trashed")
	s := Open(p.state)
	trash, err := s.NewTrash("test")
	must(t, err)
	must(t, trash.Add(safefs.Plain, p.dir+"/trashed", ""), trash.Commit(), os.Remove(p.dir+"/trashed"))
	ids := []string{"needed", "1", "2", "3", "4", "5"}
	for i, id := range ids {
		p.run(id, "", "head -c 100K /dev/urandom > file")
		when := time.Now().Add(time.Duration(i-len(ids)) * time.Hour)
		must(t, os.Chtimes(s.path("runs", id), when, when))
	}
	expire := func(budget int64, want ...string) {
		t.Helper()
		must(t, Open(p.state).Expire(time.Now().Add(-MaxAge), budget, func(id string) bool { return id == "needed" }))
		kept, err := safefs.Plain.Names(s.path("runs"))
		if must(t, err); !slices.Equal(kept, want) {
			t.Fatalf("a budget of %d keeps %q, want %q", budget, kept, want)
		}
		for _, id := range kept {
			r, err := s.Run(id)
			must(t, err)
			for _, in := range []Snapshot{r.Start, r.End} {
				e, _, err := Open(p.state).Lookup(in, p.dir+"/file")
				_, readErr := s.Read(e.File)
				must(t, err, readErr)
			}
		}
		entry, err := s.Trashed(trash.ID)
		if must(t, err); !s.Has(entry.Changes[0].Before.File) {
			t.Fatal("the trash has lost its file")
		}
	}
	expire(0, "1", "2", "3", "4", "5", "needed") // the open entry holds the store
	trash.Close()
	expire(4*size, "4", "5", "needed")
	before := s.Size()
	expire(0, "5", "needed")
	if freed := before - s.Size(); freed < size {
		t.Errorf("%d bytes were freed", freed)
	}
}

func FuzzListing(f *testing.F) {
	f.Add(string(encodeListing([]Entry{{Name: "a", File: File{Mode: 0o100644, Size: 1, Object: hashOf(nil)}}})))
	f.Add("\x02a\xff")
	f.Fuzz(func(t *testing.T, data string) {
		entries, err := decodeListing(data)
		if err != nil {
			return
		}
		if again, err := decodeListing(string(encodeListing(entries))); err != nil || !slices.Equal(again, entries) {
			t.Errorf("%+v became %+v, %v", entries, again, err)
		}
	})
}
