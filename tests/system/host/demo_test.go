//go:build system

package host_test

import (
	"testing"

	"sbx/tests/bed"
)

// A box cannot fetch modules, so this fake go command "builds" by copying the installed programs.
const fakeGo = `#!/bin/sh
case $1 in
  env) echo auto ;;
  build) mkdir -p bin && cp /usr/bin/sbxctl /usr/libexec/sbx/sbx-* bin ;;
esac
`

func TestDemoWorksWithAndWithoutSystemd(t *testing.T) {
	t.Parallel()
	const hideSystemd = "mount -t tmpfs -o mode=755 tmpfs /run"
	for backend, prepare := range map[string]string{bed.Systemd: "true", bed.Rootless: hideSystemd} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			u := bed.NewUser(t)
			u.Write("tools/go", fakeGo)
			u.Sh("mkdir sbx; cd /src; cp -r Makefile mk debian examples go.mod ~/sbx").OK()
			demo := `PATH=~/tools:$PATH make -C ~/sbx demo`
			script := prepare + `; exec runuser "$0" -c "$1"`
			bed.Root(t).Run("unshare", "--mount", "sh", "-ec", script, u.Name, demo).OK().Has(
				"tea       18.00", "orders.csv: readable", ".env: PASSWORD=hidden-by-sbx",
				"notes.txt: No such file", "on the "+backend+" backend: ", " 0 failed")
			u.Sh("ls -A").Prints("sbx\ntools")
			u.Sbxctl("list", "--all", "--json").Prints("[]")
		})
	}
}
