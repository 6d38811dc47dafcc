//go:build system

package promises_test

import (
	"fmt"
	"strconv"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// Until it is executed, a command is a copy of PID 1, and /proc/self leads to PID 1's open files.

func TestACommandDoesNotStartInAFolderOfTheFirstProcess(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		src := u.Mkdir(p.Path("src"))
		p.Write("other/file", "")
		id := p.With("--review").Detach("sleep", "600")
		startsIn := func(target string) bed.Result {
			u.Sbxctl("exec", id, "sh", "-ec", `rm -rf "$1"; ln -s "$2" "$1"`, "sh", src, target).OK()
			return u.Sh(`cd "$1"; sbxctl exec "$2" ls`, src, id)
		}
		startsIn("other").Prints("file")
		pid := runs.Show(u, id).PID
		folders := 0
		for fd := range 40 {
			if bed.Root(t).Run("test", "-d", fmt.Sprintf("/proc/%d/fd/%d", pid, fd)).Status == 0 {
				folders++
				startsIn(fmt.Sprint("/proc/self/fd/", fd)).Prints("other\nsrc")
			}
		}
		if folders == 0 {
			t.Error("PID 1 holds no folder, so nothing was tried")
		}
	})
}

// A script that begins with #!/proc/self/exe gives the sandbox PID 1's own file.
func TestTheProgramOfTheFirstProcessCannotBeChanged(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Sh(`mkdir bin; cp /usr/bin/sbxctl /usr/libexec/sbx/sbx-* bin`).OK()
		p := u.Project("demo", runs.Offline)
		id := u.Run(u.Path("bin/sbxctl"), "start", "--backend", u.Backend, "--detach", p.Name, "sleep", "600").
			OK().Out()
		u.Sbxctl("exec", id, "/proc/self/exe").Has("this is a part of sbx")
		const touch = `touch -c -a "/proc/$1/exe"`
		bed.Root(t).Sh(touch, strconv.Itoa(runs.Show(u, id).PID)).Fails().Has("Read-only")
		outside := bed.Begin(t, u.Command(u.Path("bin/sbxctl"), "exec", id, "sleep", "600"))
		bed.Root(t).Sh(touch, strconv.Itoa(outside.Cmd.Process.Pid)).OK()
	})
}
