package safefs

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func track(t *testing.T, path string) *Tracker {
	t.Helper()
	tracker, err := Plain.Track(path)
	must(t, err)
	t.Cleanup(tracker.Close)
	return tracker
}

func TestAnIdentityBelongsToTheFileAndNotToItsName(t *testing.T) {
	dir := t.TempDir()
	must(t, Plain.WriteBytes(dir+"/a", nil))
	original := Plain.Identify(dir + "/a")
	must(t, os.Rename(dir+"/a", dir+"/renamed"), os.Link(dir+"/renamed", dir+"/linked"),
		Plain.Overwrite(dir+"/renamed", []byte("new")), Plain.Chmod(dir+"/renamed", 0),
		Plain.WriteBytes(dir+"/a", nil), Plain.Symlink("renamed", dir+"/symlink"))
	for name, same := range map[string]bool{"renamed": true, "linked": true, "a": false, "symlink": false} {
		if id := Plain.Identify(dir + "/" + name); id == (Identity{}) || (id == original) != same {
			t.Errorf("%s is %+v, and the original %+v", name, id, original)
		}
	}
}

func TestWhatCannotBeReachedHasNoIdentity(t *testing.T) {
	dir := t.TempDir()
	must(t, Plain.WriteBytes(dir+"/file", nil), Plain.Symlink(".", dir+"/link"))
	for _, name := range []string{"missing", "file/below", "link/file"} {
		if id := Plain.Identify(dir + "/" + name); id != (Identity{}) {
			t.Errorf("%s is %+v", name, id)
		}
		if _, err := Plain.Track(dir + "/" + name); !Missing(err) {
			t.Errorf("tracking %s gives %v", name, err)
		}
	}
}

func TestWithFollowsNoSymlinkAndPassesErrorsOn(t *testing.T) {
	dir := t.TempDir()
	must(t, Plain.WriteBytes(dir+"/file", nil), Plain.Symlink("file", dir+"/link"))
	for name, want := range map[string]error{"file": unix.EDOM, "link": unix.ELOOP} {
		err := Plain.With(dir+"/"+name, unix.O_RDONLY, func(int) error { return unix.EDOM })
		if !errors.Is(err, want) {
			t.Errorf("%s gives %v, want %v", name, err, want)
		}
	}
}

func TestATrackerFollowsItsFile(t *testing.T) {
	for _, c := range []struct {
		what   string
		change func(dir string) error
		// path is "" if the tracker cannot know it.
		path   string
		exists bool
	}{
		{"nothing", func(string) error { return nil }, "/in/file", true},
		{"a rename", func(dir string) error { return os.Rename(dir+"/in/file", dir+"/new") }, "/new", true},
		{"a rename above", func(dir string) error { return os.Rename(dir+"/in", dir+"/out") }, "/out/file", true},
		{"a removal", func(dir string) error { return os.Remove(dir + "/in/file") }, "", false},
		{"a replacement", func(dir string) error { return Plain.WriteBytes(dir+"/in/file", nil) }, "", false},
		{"a link and a removal", func(dir string) error {
			return errors.Join(os.Link(dir+"/in/file", dir+"/other"), os.Remove(dir+"/in/file"))
		}, "", true},
		// The kernel adds " (deleted)" to the path of a removed file.
		{"a rename to look removed", func(dir string) error {
			return os.Rename(dir+"/in/file", dir+"/in/file (deleted)")
		}, "/in/file (deleted)", true},
		{"a removal and a decoy", func(dir string) error {
			return errors.Join(os.Remove(dir+"/in/file"), Plain.WriteBytes(dir+"/in/file (deleted)", nil))
		}, "", false},
	} {
		dir := t.TempDir()
		must(t, Plain.Mkdir(dir+"/in"), Plain.WriteBytes(dir+"/in/file", nil))
		tracker := track(t, dir+"/in/file")
		must(t, c.change(dir))
		want := c.path
		if want != "" {
			want = dir + want
		}
		if path := tracker.Path(Plain); path != want || tracker.Exists() != c.exists {
			t.Errorf("after %s it is at %q, want %q; Exists is %v", c.what, path, want, tracker.Exists())
		}
	}
}

func TestATrackerFindsItsFileInAClosedFolder(t *testing.T) {
	dir := t.TempDir()
	must(t, Plain.Mkdir(dir+"/closed"), unix.Mkfifo(dir+"/pipe", 0o600))
	tracker := track(t, dir+"/pipe") // which must not wait for a writer
	must(t, os.Rename(dir+"/pipe", dir+"/closed/pipe"), Plain.Chmod(dir+"/closed", 0))
	force := Force()
	path := tracker.Path(force)
	force.Close()
	if mode := Plain.Stat(dir + "/closed").Perm(); path != dir+"/closed/pipe" || mode != 0 {
		t.Errorf("it is at %q, and the folder has mode %o", path, mode)
	}
	must(t, Plain.Chmod(dir+"/closed", 0o700))
}
