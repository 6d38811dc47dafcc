package ceiling

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The FUSE server here never answers, so any question to it would wait until the watchdog disconnects it.
func TestAUsersFUSEMountIsNeverEntered(t *testing.T) {
	server, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Skip("it needs /dev/fuse:", err)
	}
	watchdog := time.AfterFunc(time.Minute, func() { unix.Close(server) })
	defer func() {
		if watchdog.Stop() {
			unix.Close(server)
		} else {
			t.Error("it waited for the server")
		}
	}()
	runtime.LockOSThread() // the thread ends with the test, and so does its mount namespace
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		t.Skip("it needs root, to mount:", err)
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	check(unix.Mount("tmpfs", "/tmp", "tmpfs", 0, "mode=0755"))
	check(os.MkdirAll("/tmp/home/src", 0o755))
	if resolved, rest := ResolveRootOwned("/tmp/home/src/demo"); resolved != "/tmp/home/src/demo" {
		t.Fatalf("the control stops at %s, before %s", resolved, rest)
	}
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=1234,group_id=1234,allow_other", server)
	check(unix.Mount("silent", "/tmp/home", "fuse", 0, options))
	if resolved, rest := ResolveRootOwned("/tmp/home/src/demo"); resolved != "/tmp/home" {
		t.Errorf("it stops at %s, before %s", resolved, rest)
	}
}
