//go:build system

package review_test

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/tests/bed"
)

// deadMount mounts a FUSE file system whose server has exited. Its owner gets ENOTCONN, and everyone else EACCES.
func deadMount(t *testing.T, dir string, owner *bed.User) {
	_ = unix.Mknod("/dev/fuse", unix.S_IFCHR|0o600, int(unix.Mkdev(10, 229))) // a box starts without it
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		t.Skipf("this box has no FUSE: %v", err)
	}
	defer device.Close()
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d", device.Fd(), owner.UID, owner.GID)
	bed.Check(t, unix.Mount("dead", dir, "fuse", 0, options))
	t.Cleanup(func() { bed.Check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
}

func TestADeadMountDoesNotStopAPattern(t *testing.T) {
	bed.EachBackendInTurn(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", offline+`filesystem { read = ["~/.local/lib"] }`)
		u.Sh(`mkdir -p .local/lib; echo plain > .local/lib/plain; echo s3cret > .local/lib/tls.pem`).OK()
		for dir, owner := range map[string]*bed.User{".gvfs": bed.Root(t), "remote": u, ".local/remote": u} {
			deadMount(t, u.Mkdir(dir), owner)
			u.Run("stat", dir).Fails()
		}
		const probe = `cat ~/.local/lib/{plain,tls.pem} || true`
		p.Sh(probe).Prints("plain\ns3cret")
		ceiling(t, u, `hide = ["~/**/*.pem", "~/*/.env"]`)
		p.Sh(probe).Prints("plain")
	})
}
