package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func names(t *testing.T, dir string) []string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// wantOnly checks a file's content and mode, and that nothing else is in its folder.
func wantOnly(t *testing.T, path, content string, mode fs.FileMode) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Lstat(path)
	must(t, err)
	if string(data) != content || info.Mode() != mode {
		t.Errorf("got %q with mode %v, want %q with mode %v", data, info.Mode(), content, mode)
	}
	if all := names(t, filepath.Dir(path)); len(all) != 1 {
		t.Errorf("the folder holds %q", all)
	}
}

func TestWriteReplacesContentAndMode(t *testing.T) {
	for _, options := range []Options{{Perm: 0o666}, {Perm: 0o400, Durable: true}, {Perm: 0o640, Unnamed: true}} {
		path := t.TempDir() + "/file"
		must(t, os.WriteFile(path, []byte("older"), 0o600))
		must(t, Write(path, []byte("new"), options))
		wantOnly(t, path, "new", options.Perm)
	}
}

func TestAFailedWriteKeepsTheOldFile(t *testing.T) {
	for _, unnamed := range []bool{false, true} {
		path := t.TempDir() + "/file"
		must(t, os.WriteFile(path, []byte("old"), 0o600))
		err := WriteFunc(path, Options{Perm: 0o644, Unnamed: unnamed}, func(file *os.File) error {
			must(t, Bytes([]byte("half"))(file))
			return &fs.PathError{Op: "write", Path: path, Err: unix.ENOSPC}
		})
		if err != unix.ENOSPC {
			t.Errorf("got %v, want a bare ENOSPC", err)
		}
		wantOnly(t, path, "old", 0o600)
	}
}

func TestOverlappingWritesDoNotShareATemporaryFile(t *testing.T) {
	dir := t.TempDir()
	must(t, WriteFunc(dir+"/file", Options{Perm: 0o600}, func(file *os.File) error {
		if during := names(t, dir); len(during) != 1 || !IsTemp(during[0]) {
			t.Errorf("during the write the folder holds %q", during)
		}
		must(t, Write(dir+"/file", []byte("inner"), Options{Perm: 0o644}))
		return Bytes([]byte("outer"))(file)
	}))
	wantOnly(t, dir+"/file", "outer", 0o600)
}

func TestAnUnnamedFileIsNotInTheFolderWhileItIsWritten(t *testing.T) {
	dir := t.TempDir()
	fd, err := unix.Open(dir, unix.O_WRONLY|unix.O_TMPFILE, 0o600)
	if err != nil {
		t.Skipf("the file system has no O_TMPFILE: %v", err)
	}
	defer unix.Close(fd)
	must(t, WriteFunc(dir+"/file", Options{Unnamed: true}, func(*os.File) error {
		if during := names(t, dir); len(during) != 0 {
			t.Errorf("during the write the folder holds %q", during)
		}
		return nil
	}))
}

func TestInheritKeepsModeAndOwner(t *testing.T) {
	path := t.TempDir() + "/file"
	options := Options{Perm: 0o600, Inherit: true}
	must(t, Write(path, []byte("first"), options))
	wantOnly(t, path, "first", 0o600)

	owner := os.Geteuid()
	if os.Chown(path, 1234, -1) == nil {
		owner = 1234
	}
	must(t, os.Chmod(path, 0o664))
	must(t, Write(path, []byte("second"), options))
	wantOnly(t, path, "second", 0o664)
	var stat syscall.Stat_t
	must(t, syscall.Stat(path, &stat))
	if int(stat.Uid) != owner {
		t.Errorf("the owner is %d, want %d", stat.Uid, owner)
	}
}

func TestCreateOnlyNeverReplaces(t *testing.T) {
	path := t.TempDir() + "/file"
	options := Options{Perm: 0o600, CreateOnly: true}
	must(t, Write(path, []byte("first"), options))
	if err := Write(path, []byte("second"), options); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v, want ErrExist", err)
	}
	wantOnly(t, path, "first", 0o600)
}

func TestASymlinkIsReplacedNotFollowed(t *testing.T) {
	dir := t.TempDir()
	target := t.TempDir() + "/target"
	must(t, os.WriteFile(target, []byte("mine"), 0o600))
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
	must(t, err)
	defer unix.Close(fd)

	must(t, ReplaceAt(fd, "name", func(temp string) error { return unix.Symlinkat(target, fd, temp) }))
	if got, _ := os.Readlink(dir + "/name"); got != target {
		t.Fatalf("the symlink points to %q", got)
	}
	must(t, WriteAt(fd, "name", Options{Perm: 0o644}, Bytes([]byte("new"))))
	wantOnly(t, dir+"/name", "new", 0o644)
	wantOnly(t, target, "mine", 0o600)
}

func TestIsTemp(t *testing.T) {
	temporary := []string{".sbx-being-written", ".sbx-being-written-ABC"}
	for _, name := range append([]string{"file", ".sbx", ".sbx-being-written.txt"}, temporary...) {
		if got := IsTemp(name); got != slices.Contains(temporary, name) {
			t.Errorf("IsTemp(%q) = %v", name, got)
		}
	}
}
