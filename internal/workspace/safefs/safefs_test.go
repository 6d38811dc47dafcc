package safefs

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"sbx/internal/host/atomicfile"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestNoSymlinkIsFollowed(t *testing.T) {
	dir := t.TempDir()
	must(t, Plain.Mkdir(dir+"/out"), Plain.WriteBytes(dir+"/out/file", []byte("mine")),
		Plain.Symlink("out", dir+"/link"), Plain.Symlink("out/file", dir+"/last"))
	_, unread := Plain.Read(dir+"/last", 10)
	for what, err := range map[string]error{
		"write":     Plain.WriteBytes(dir+"/link/file", nil),
		"overwrite": Plain.Overwrite(dir+"/last", nil),
		"chmod":     Plain.Chmod(dir+"/last", 0o777),
		"mkdir":     Plain.Mkdir(dir + "/link/new"),
		"read":      unread,
	} {
		if err == nil {
			t.Errorf("%s went through a symlink", what)
		}
	}
	must(t, Plain.Remove(dir+"/link/file"), Plain.RemoveAll(dir+"/link"), Plain.WriteBytes(dir+"/last", nil))
	data, err := Plain.Read(dir+"/out/file", 10)
	if string(data) != "mine" || Plain.Stat(dir+"/out/file").Perm() != 0o600 {
		t.Errorf("the file behind the symlinks has %q, %v", data, err)
	}
}

func TestACopyIsNeverSetuidAndKeepsItsHoles(t *testing.T) {
	dir := t.TempDir()
	must(t, Plain.WriteBytes(dir+"/a", []byte("start")), os.Truncate(dir+"/a", 1<<36), unix.Chmod(dir+"/a", 0o6755))
	must(t, Plain.Put(dir+"/a", dir+"/b"))
	if copied := Plain.Stat(dir + "/b"); copied.Mode&0o7777 != 0o755 || copied.Size != 1<<36 || Size(dir+"/b") > 1<<20 {
		t.Errorf("the copy has mode %o and size %d, and takes %d", copied.Mode, copied.Size, Size(dir+"/b"))
	}
}

func TestReadDoesNotBlockOnAFIFO(t *testing.T) {
	pipe := t.TempDir() + "/pipe"
	must(t, unix.Mkfifo(pipe, 0o600))
	if _, err := Plain.Read(pipe, 10); err == nil {
		t.Error("a pipe was read as a file")
	}
}

func TestRemoveAllGoesBeyondPathMax(t *testing.T) {
	dir := t.TempDir() + "/top"
	must(t, Plain.Mkdir(dir))
	t.Chdir(dir)
	for range 30 {
		must(t, os.Mkdir(strings.Repeat("x", 200), 0o700), os.Chdir(strings.Repeat("x", 200)))
	}
	must(t, Plain.RemoveAll(dir))
	if Plain.Stat(dir).Exists() {
		t.Error("the folder is still there")
	}
}

func TestAWriteRemovesWhatAKilledWriterLeft(t *testing.T) {
	dir := t.TempDir()
	// Version 0.1.1 used the first name.
	for _, name := range []string{".sbx-being-written", atomicfile.TempPrefix + "-ABC", ".sbx-mine"} {
		must(t, os.WriteFile(dir+"/"+name, nil, 0o600))
	}
	must(t, os.Chmod(dir, 0o500))
	access := Force()
	must(t, access.WriteBytes(dir+"/file", nil))
	access.Close()
	names, err := Plain.Names(dir)
	must(t, err, os.Chmod(dir, 0o700))
	if !slices.Equal(names, []string{".sbx-mine", "file"}) {
		t.Errorf("the folder holds %q", names)
	}
}

func TestSaveLockedHoldsTheLockUntilClose(t *testing.T) {
	path := t.TempDir() + "/table"
	locked, err := Table{"key": "value"}.SaveLocked(path)
	must(t, err)
	if _, err := TryLock(path); !errors.Is(err, unix.EWOULDBLOCK) {
		t.Errorf("while it is locked, TryLock gave %v", err)
	}
	must(t, locked.Close())
	again, err := TryLock(path)
	must(t, err, again.Close())
	if table, err := LoadTable(path); table["key"] != "value" {
		t.Errorf("got %q, %v", table, err)
	}
}

func FuzzTable(f *testing.F) {
	f.Add(tableHeader + "\x01a\x02\x00\xff")
	f.Add(tableHeader + "\x05a")
	path := f.TempDir() + "/table"
	f.Fuzz(func(t *testing.T, data string) {
		table, ok := parseTable(data)
		if !ok {
			return
		}
		must(t, table.Save(path))
		if again, err := LoadTable(path); err != nil || !maps.Equal(table, again) {
			t.Errorf("%q came back as %q, %v", table, again, err)
		}
	})
}
