package daemon

import (
	"strings"
	"testing"
)

func TestOnlyMountsThatReadWritePathsCannotHandleAreRefused(t *testing.T) {
	writable, anchors := []string{"/mnt/a b/project"}, []string{"/mnt/a b"}
	tooLong := "/" + strings.Repeat("x", 1<<17)
	for mount, refused := range map[string]bool{
		`/mnt/a\040b/project/sub rw unbindable - tmpfs tmpfs rw`:      true,
		`/mnt/a\040b rw unbindable - tmpfs tmpfs rw`:                  true,
		`/mnt/other rw unbindable - tmpfs tmpfs rw`:                   false,
		`/mnt/a\040b/project/sub rw - fuse unbindable rw`:             false,
		`/mnt/a\040b rw - fuse.sshfs host: rw,user_id=1000`:           true,
		`/mnt/a\040b rw - fuseblk /dev/sdb1 rw,user_id=0,allow_other`: false,
		tooLong + ` rw - fuse source rw`:                              false,
	} {
		if err := checkMount("2 1 0:2 / "+mount+"\n", writable, anchors); (err != nil) != refused {
			t.Errorf("%.100s gives %v", mount, err)
		}
	}
}
