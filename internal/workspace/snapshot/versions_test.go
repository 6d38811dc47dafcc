package snapshot

import (
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/internal/workspace/safefs"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func write(path, text string) error { return safefs.Plain.WriteBytes(path, []byte(text)) }

func save(t *testing.T, s Versions, path string) File {
	t.Helper()
	file, err := s.Save(safefs.Plain, path)
	must(t, err)
	return file
}

func wantContent(t *testing.T, s Versions, file File, want string) {
	t.Helper()
	if data, err := s.Read(file); err != nil || string(data) != want {
		t.Errorf("the store has %.40q, %v; want %.40q", data, err, want)
	}
}

func objectNames(t *testing.T, s Versions) []string {
	t.Helper()
	names, err := safefs.Plain.Names(string(s))
	must(t, err)
	return names
}

func TestAVersionIsReadAsItWasSaved(t *testing.T) {
	s, path := OpenVersions(t.TempDir()), t.TempDir()+"/file"
	for _, text := range []string{"", "text\x00\xff", strings.Repeat("long", 100_000)} {
		must(t, write(path, text), unix.Chmod(path, 0o4750))
		file := save(t, s, path)
		if file.Mode != unix.S_IFREG|0o750 || file.Size != int64(len(text)) || !file.Is(safefs.Plain, path) {
			t.Errorf("%.40q was saved as %+v", text, file)
		}
		must(t, os.Remove(path))
		wantContent(t, s, file, text)
	}
}

func TestEqualContentIsStoredOnce(t *testing.T) {
	s, dir := OpenVersions(t.TempDir()), t.TempDir()
	must(t, write(dir+"/a", "same"), write(dir+"/b", "same"))
	a, b := save(t, s, dir+"/a"), save(t, s, dir+"/b")
	if names := objectNames(t, s); a != b || !slices.Equal(names, []string{a.Object}) {
		t.Errorf("the store has %q for %+v and %+v", names, a, b)
	}
}

func TestASymlinkIsSavedAndNotFollowed(t *testing.T) {
	s, dir := OpenVersions(t.TempDir()), t.TempDir()
	must(t, write(dir+"/secret", "value"), os.Symlink("secret", dir+"/link"), os.Symlink(".", dir+"/folder"))
	link := save(t, s, dir+"/link")
	if link.Mode&unix.S_IFMT != unix.S_IFLNK || !link.Is(safefs.Plain, dir+"/link") {
		t.Errorf("the symlink was saved as %+v", link)
	}
	wantContent(t, s, link, "secret")
	if file := save(t, s, dir+"/folder/secret"); file.Exists() {
		t.Errorf("a file behind a symlink was saved as %+v", file)
	}
}

func TestOnlyFilesAndSymlinksHaveVersions(t *testing.T) {
	s, dir := OpenVersions(t.TempDir()), t.TempDir()
	must(t, os.Mkdir(dir+"/folder", 0o700), unix.Mkfifo(dir+"/pipe", 0o600))
	for name, isNothing := range map[string]bool{"missing": true, "folder": true, "pipe": false} {
		file := save(t, s, dir+"/"+name)
		if file != (File{}) || file.Is(safefs.Plain, dir+"/"+name) != isNothing {
			t.Errorf("%s was saved as %+v", name, file)
		}
		wantContent(t, s, file, "")
	}
	if names := objectNames(t, s); len(names) > 0 {
		t.Errorf("the store has %q", names)
	}
}

// A caller would take the zero File to mean that the user has no such file, and later set it aside.
func TestAFileThatCannotBeExaminedIsNotSavedAsMissing(t *testing.T) {
	tooLong := t.TempDir() + "/" + strings.Repeat("x", unix.NAME_MAX+1)
	if file, err := OpenVersions(t.TempDir()).Save(safefs.Plain, tooLong); err == nil {
		t.Errorf("it was saved as %+v", file)
	}
}

func TestIsNoticesEveryChange(t *testing.T) {
	s, path := OpenVersions(t.TempDir()), t.TempDir()+"/file"
	for what, change := range map[string]func() error{
		"other content": func() error { return write(path, "next") },
		"more content":  func() error { return write(path, "text and more") },
		"another mode":  func() error { return os.Chmod(path, 0o700) },
		"a symlink":     func() error { return safefs.Plain.Symlink("text", path) },
		"a removal":     func() error { return os.Remove(path) },
	} {
		must(t, write(path, "text"))
		file := save(t, s, path)
		must(t, change())
		if file.Is(safefs.Plain, path) {
			t.Errorf("%s passes for the saved version", what)
		}
	}
}

func TestDamageIsNoticedAndTheNextSaveRepairsIt(t *testing.T) {
	for what, damage := range map[string]func(object string) error{
		"emptied":  func(object string) error { return os.Truncate(object, 0) },
		"changed":  func(object string) error { return write(object, "next") },
		"extended": func(object string) error { return write(object, "text and more") },
		"removed":  os.Remove,
	} {
		t.Run(what, func(t *testing.T) {
			s, path := OpenVersions(t.TempDir()), t.TempDir()+"/file"
			must(t, write(path, "text"))
			file := save(t, s, path)
			must(t, damage(s.path(file.Object)))
			if data, err := s.Read(file); err == nil {
				t.Errorf("the store returned %q", data)
			}
			wantContent(t, s, save(t, s, path), "text")
		})
	}
}

func TestAFileIsCopiedAndNeverLinked(t *testing.T) {
	dir := t.TempDir() // for both, so that a link would be possible
	s, path := OpenVersions(dir), dir+"/file"
	must(t, write(path, "before"))
	file := save(t, s, path)
	if object := safefs.Plain.Stat(s.path(file.Object)); object.Linked || object.Perm() != 0o600 {
		t.Errorf("the object is %+v", object)
	}
	must(t, safefs.Plain.Overwrite(path, []byte("after")))
	wantContent(t, s, file, "before")
}

func TestPruneKeepsOnlyWhatIsWanted(t *testing.T) {
	s, dir := OpenVersions(t.TempDir()), t.TempDir()
	s.Prune(nil) // before the store exists
	must(t, write(dir+"/a", "wanted"), write(dir+"/b", "unwanted"))
	wanted := save(t, s, dir+"/a")
	save(t, s, dir+"/b")
	must(t, write(s.path("new-1"), "left by a save that was killed"))
	s.Prune(map[string]bool{wanted.Object: true, "unknown": true})
	if names := objectNames(t, s); !slices.Equal(names, []string{wanted.Object}) {
		t.Errorf("the store has %q", names)
	}
	wantContent(t, s, wanted, "wanted")
}
