//go:build system

// These tests build and check the packages of a release. They run outside any box, after `make deb`.
package release_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"sbx/tests/bed"
)

// sh runs a script in the root of the checkout.
func sh(t *testing.T, script string, args ...string) bed.Result {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-ec", script, "bash"}, args...)...)
	cmd.Dir = "../.."
	return bed.Run(t, cmd)
}

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// The build is for the other architecture, which takes a minute even without optimisation.
func TestSourcePackageBuildsOffline(t *testing.T) {
	arch := "arm64"
	if runtime.GOARCH == "arm64" {
		arch = "amd64"
	}
	dir := t.TempDir()
	sh(t, `rm -f dist/sbx_*.dsc; make -s dsc; dpkg-source --extract dist/sbx_*.dsc "$1/tree"`, dir).OK()
	sh(t, `export GOCACHE=$(go env GOCACHE) GOMODCACHE=$1/no-modules DEB_BUILD_OPTIONS=noopt
		cd "$1/tree"
		unshare --net dpkg-buildpackage --build=binary --no-sign --no-check-builddeps --host-arch "$2"
		dpkg-deb --extract ../sbx_*_"$2".deb ../root`, dir, arch).OK()

	for _, program := range programs(t, filepath.Join(dir, "root/usr")) {
		file, err := elf.Open(program)
		bed.Check(t, err)
		if file.Machine != machines[arch] {
			t.Errorf("%s is for %v", program, file.Machine)
		}
		file.Close()
	}
	t.Run("lintian is clean", func(t *testing.T) {
		sh(t, `lintian --allow-root --fail-on error,warning dist/sbx_*.dsc dist/sbx_*_"$1".deb`, runtime.GOARCH).OK()
	})
	t.Run("the package has every guide", func(t *testing.T) {
		sh(t, `for guide in docs/*; do cmp "$guide" "$1/root/usr/share/doc/sbx/${guide#docs/}"; done`, dir).OK()
	})
	t.Run("each module has its licence", func(t *testing.T) {
		sh(t, `cd "$1/tree"
			for module in $(awk '/^# /{m=$2} /^[a-z]/{print m}' vendor/modules.txt | sort -u); do
				grep -qx "Files: vendor/$module/\*" debian/copyright || echo "$module"
			done`, dir).OK().Prints("")
	})
}

func TestMakeInstallWorksUnderAnyPrefix(t *testing.T) {
	stage := filepath.Join(t.TempDir(), "a stage")
	sh(t, `make -s install install-service DESTDIR="$1" PREFIX=/opt/sbx`, stage).OK()
	programs(t, stage+"/opt/sbx")
	version := sh(t, "dpkg-parsechangelog --show-field Version").OK().Out()
	sh(t, `cd /; "$1/opt/sbx/bin/sbxctl" --version`, stage).OK().Has(version)
	unit := stage + "/opt/sbx/lib/systemd/system/sbxd.service"
	sh(t, `grep ^ExecStart= "$1"`, unit).Prints("ExecStart=/opt/sbx/libexec/sbx/sbxd")
}

// programs returns the installed path of each program in cmd/, and fails if one is missing.
func programs(t *testing.T, prefix string) []string {
	t.Helper()
	commands, err := os.ReadDir("../../cmd")
	bed.Check(t, err)
	var paths []string
	for _, command := range commands {
		path := filepath.Join(prefix, "libexec/sbx", command.Name())
		if command.Name() == "sbxctl" {
			path = filepath.Join(prefix, "bin/sbxctl")
		}
		_, err := os.Stat(path)
		bed.Check(t, err)
		paths = append(paths, path)
	}
	return paths
}
