package daemon

import (
	"slices"
	"strings"
	"testing"
)

func TestUnbindableMountsAreFoundAmongAnyOthers(t *testing.T) {
	table := "1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n" +
		"2 1 0:2 / /" + strings.Repeat("x", 1<<17) + " rw - fuse unbindable rw\n" +
		"3 1 0:3 / /named rw - fuse unbindable rw\n" +
		`4 1 0:4 / /srv/a\040b rw unbindable - tmpfs tmpfs rw` + "\n"
	if got := unbindableMounts(table); !slices.Equal(got, []string{"/srv/a b"}) {
		t.Errorf("got %.100q", got)
	}
}
