//go:build vm

package vm_test

import (
	"testing"

	"sbx/tests/bed"
)

// These repeat, on Debian's own kernel, the system tests whose result depends on the kernel's version.

// The real gateway closes itself at once, so it is replaced by a program that only waits.
func TestTheGatewayIsClosedFromItsFirstInstruction(t *testing.T) {
	project(t, "plain")
	const gateway = "/usr/libexec/sbx/sbx-gateway"
	root(t, `printf '#!/bin/sh -p\nkill -STOP $$\n' > /var/tmp/waits; chmod 755 /var/tmp/waits
		mount --bind /var/tmp/waits `+gateway).OK()
	t.Cleanup(func() { root(t, "umount --lazy "+gateway+"; pkill -KILL -x sbx-gateway || true").OK() })
	const inspect = `until pid=$(pgrep -x -r T sbx-gateway); do sleep 0.2; done; head -c 1 /proc/$pid/environ`
	dev(t, gateway+" > /dev/null 2>&1 & "+inspect+"; kill -KILL $pid").OK()
	id := dev(t, "sbxctl start --detach plain sleep 600").OK().Out()
	dev(t, inspect).Fails().Has("Permission denied")
	dev(t, "sbxctl stop "+id).OK()
}

func TestAStartIsRefusedWhereEveryProcessIsDumpable(t *testing.T) {
	project(t, "plain")
	t.Cleanup(func() { root(t, "sysctl fs.suid_dumpable=0").OK() })
	root(t, "sysctl fs.suid_dumpable=2").OK() // as on Ubuntu
	dev(t, start(bed.Systemd, "plain", "true")).OK()
	root(t, "sysctl fs.suid_dumpable=1").OK()
	dev(t, start(bed.Systemd, "plain", "true")).Exits(125).Has("hint: sudo sysctl fs.suid_dumpable=0")
}

func TestAReplacedFileIsHiddenAgain(t *testing.T) {
	project(t, "hides")
	eachBackend(t, func(t *testing.T, backend string) {
		dev(t, "cd hides; git init -q; echo KEY=old > .env").OK()
		id := dev(t, "sbxctl start --detach --backend "+backend+" hides sleep 600").OK().Out()
		dev(t, "cd hides; echo KEY=new > saved; mv saved .env; git config user.name "+backend+"; cat .env").
			Prints("KEY=new")
		bed.Eventually(t, "the file to be hidden again", func() bool {
			return dev(t, "sbxctl exec "+id+" sh -c 'cat .env; true'").OK().Stdout == ""
		})
		dev(t, "sbxctl exec "+id+" git config core.pager planted; sbxctl stop "+id+"; cat hides/.git/config").
			OK().Has(backend).Lacks("planted")
	})
}
