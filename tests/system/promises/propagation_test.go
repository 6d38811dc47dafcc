//go:build system

package promises_test

import (
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// Such a mount would arrive writable, under a path that is only to be read.
func TestAMountThatTheHostMakesLaterDoesNotArrive(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		root, data := bed.Root(t), u.Mkdir("data")
		root.Sh(`mount -t tmpfs tmpfs "$1"; mount --make-shared "$1"; mkdir "$1/later"`, data).OK()
		t.Cleanup(func() { root.Run("umount", "--recursive", "--lazy", data).OK() })
		p := u.Project("demo", runs.Offline+`
			filesystem { read = ["~/data"] }`)
		id := p.Detach("sleep", "600")
		root.Sh(`mount -t tmpfs tmpfs "$1/later"; touch "$1/later/file"`, data).OK()
		u.Sbxctl("exec", id, "ls", data+"/later").Prints("")
		p.Start("ls", data+"/later").Prints("file")
	})
}
