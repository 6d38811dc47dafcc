package git

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"sbx/internal/workspace/safefs"
)

func TestIndexReadsAsGitReadsIt(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		dir := t.TempDir()
		git(t, dir, "init", "-q", "--object-format="+format)
		for _, name := range []string{"a", "a b/é", strings.Repeat("long/", 60) + "x", "m", "z"} {
			write(t, dir+"/"+name, name)
		}
		git(t, dir, "add", ".")
		hashSize, err := HashSize(safefs.Plain, dir+"/.git")
		if err != nil {
			t.Fatal(err)
		}
		git(t, dir, "update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("ab", hashSize)+",sub")
		write(t, dir+"/.env", "secret")
		git(t, dir, "add", "-N", ".env")
		for _, version := range []string{"3", "4"} {
			git(t, dir, "update-index", "--index-version", version)
			var got strings.Builder
			err := ReadIndex(safefs.Plain, dir+"/.git/index", hashSize, func(e IndexEntry) {
				fmt.Fprintf(&got, "%o %x %d\t%s\x00", e.Mode, e.Object, e.Stage, e.Path)
				if e.Intent != (string(e.Path) == ".env") {
					t.Errorf("%s: Intent is %t", e.Path, e.Intent)
				}
			})
			if want := git(t, dir, "ls-files", "-sz"); err != nil || got.String() != want {
				t.Errorf("%s, version %s: %v\n got %q\nwant %q", format, version, err, got.String(), want)
			}
		}
		git(t, dir, "-c", "index.threads=3", "update-index", "--force-write-index")
		data, _ := safefs.Plain.Read(dir+"/.git/index", maxIndexSize)
		if _, err := parseIndex(data, hashSize); err != nil {
			t.Errorf("an index with an offset table gave %v", err)
		}
		data[strings.Index(string(data), "IEOT")+15]++
		if _, err := parseIndex(data, hashSize); !errors.Is(err, errForged) {
			t.Errorf("a forged offset table gave %v", err)
		}
	}
}

func TestHashSizeIsUnknownIfTheConfigIsBroken(t *testing.T) {
	dir := t.TempDir()
	if size, err := HashSize(safefs.Plain, dir); size != 20 || err != nil {
		t.Errorf("without a configuration: got %d, %v", size, err)
	}
	write(t, dir+"/config", "[extensions]\nobjectformat = sha256\n[broken")
	_, err := HashSize(safefs.Plain, dir)
	if _, ok := errors.AsType[*SyntaxError](err); !ok {
		t.Errorf("got %v, want a syntax error", err)
	}
}

func FuzzIndex(f *testing.F) {
	entry := strings.Repeat("\x00", 60) + "\x00\x01"
	f.Add([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x01" + entry + "a\x00" + entry[:20]))
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x02" + entry + "\x00a\x00" + entry + "\x01b\x00" + entry[:20]))
	f.Fuzz(func(t *testing.T, data []byte) {
		index, err := parseIndex(data, 20)
		if err != nil {
			return
		}
		_, _, _ = readBitmap(index.link, 100)
		index.entries(func(e IndexEntry) {
			if len(e.Path) > maxPath || len(e.Object) != 20 {
				t.Errorf("an entry is out of bounds: %v", e)
			}
		})
	})
}

func TestIgnoreAgreesWithGit(t *testing.T) {
	const text = "# note\r\n*.log\r\n!keep.log\n/top\nbuild/\ndoc/*.html\n**/deep/x\nout/**\n{a,b}\n[0-9]z \n\\#hash\n"
	dir, rules := t.TempDir(), ParseIgnore(text)
	git(t, dir, "init", "-q")
	write(t, dir+"/.gitignore", text)
	for _, path := range []string{
		"a.log", "s/a.log", "keep.log", "top", "s/top", "build/", "s/build", "doc/a.html",
		"doc/s/a.html", "s/doc/a.html",
		"p/q/deep/x", "out/y", "a", "{a,b}", "5z", "#hash",
	} {
		name, isDir := strings.CutSuffix(path, "/")
		want := exec.Command("git", "-C", dir, "check-ignore", "-q", path).Run() == nil
		if got, _ := rules.Match(name, isDir); got != want {
			t.Errorf("%s: got %t, and git says %t", path, got, want)
		}
	}
}
