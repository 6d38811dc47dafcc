package unitgen

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/internal/host/mount"
)

func TestAnAnchorIsTheDeepestPathThatNoUserCanSwap(t *testing.T) {
	// Mode 755 stands for a folder of root's, so that the test needs no root.
	trusted := func(dir int) bool {
		var stat unix.Stat_t
		return unix.Fstat(dir, &stat) == nil && stat.Mode&0o777 == 0o755
	}
	top := t.TempDir()
	for _, dir := range []struct {
		path string
		mode os.FileMode
	}{
		{".", 0o755}, {"users", 0o755}, {"users/dev", 0o700}, {"users/dev/src", 0o755}, {"users/dev/src/shop", 0o755},
		{"tmp", 0o777}, {"tmp/work", 0o755}, {"srv", 0o755}, {"srv/data", 0o755},
	} {
		path := filepath.Join(top, dir.path)
		if err := errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, dir.mode)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("users/dev", top+"/link"); err != nil {
		t.Fatal(err)
	}
	root, err := unix.Open(top, unix.O_PATH, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(root)
	for _, c := range []struct {
		wanted, anchor string
		err            error
	}{
		{"/users/dev/src/shop", "/users/dev", nil},
		{"/users/dev/missing", "/users/dev", nil},
		{"/users/dev", "/users/dev", nil},
		{"/tmp/work", "/tmp", nil},
		{"/srv/data", "/srv/data", nil},
		{"/srv/missing/x", "", unix.ENOENT},
		{"/link", "", unix.ELOOP},
		{"/link/src", "", unix.ELOOP},
	} {
		if got, err := anchor(root, "/", c.wanted, trusted); got != c.anchor || !errors.Is(err, c.err) {
			t.Errorf("%s gives %q, %v; want %q, %v", c.wanted, got, err, c.anchor, c.err)
		}
	}
	if got, err := anchor(root, "/", "/", trusted); err == nil {
		t.Errorf("the root folder gives the anchor %q", got)
	}
}

func TestAnAnchorEndsAtAMountPoint(t *testing.T) {
	root, err := mount.Open("/", unix.O_PATH)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(root)
	got, err := anchor(root, "/", "/proc/sys/kernel", func(int) bool { return true })
	if got != "/proc" {
		t.Errorf("the anchor is %q, %v", got, err)
	}
}

func TestAnchorsLeaveOutMissingPathsAndRepeats(t *testing.T) {
	got, err := Anchors([]string{"/tmp/a/b", "/tmp/c", "/no-such-folder/x"})
	if err != nil || !slices.Equal(got, []string{"/tmp"}) {
		t.Errorf("the anchors are %q, %v", got, err)
	}
}
