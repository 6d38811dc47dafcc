//go:build system

package promises_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// A child of PID 1 begins as a copy of it, in which /proc/self leads to PID 1's open files.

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
		for _, folder := range foldersOfTheFirstProcess(t, u, id) {
			startsIn(folder).Prints("other\nsrc")
		}
	})
}

// foldersOfTheFirstProcess returns the paths under /proc/self/fd by which PID 1 reaches the folders that it holds.
func foldersOfTheFirstProcess(t *testing.T, u *bed.User, id string) []string {
	t.Helper()
	dir := fmt.Sprintf("/proc/%d/fd", runs.Show(u, id).PID)
	found := bed.Root(t).Run("find", dir, "-mindepth", "1", "-xtype", "d", "-printf", "/proc/self/fd/%f ").Out()
	if found == "" {
		t.Fatal("PID 1 holds no folder, so there is nothing to try")
	}
	return strings.Fields(found)
}

// echoWithInterpreter returns a copy of echo that names another ELF interpreter, and the one that it named before.
func echoWithInterpreter(t *testing.T, interpreter string) (program, original string) {
	t.Helper()
	data, err := os.ReadFile("/usr/bin/echo")
	bed.Check(t, err)
	file, err := elf.NewFile(bytes.NewReader(data))
	bed.Check(t, err)
	section := file.Section(".interp")
	field := data[section.Offset:][:section.Size]
	original = strings.TrimRight(string(field), "\x00")
	clear(field)
	copy(field, interpreter)
	return string(data), original
}

func TestNoProgramIsFoundThroughAFolderOfTheFirstProcess(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		program, loader := echoWithInterpreter(t, "loader")
		p.Write("binary", program)
		p.Write("script", "#!root/usr/bin/echo\n")
		p.Outside(`chmod +x binary script; ln -s "root$1" loader`, loader).OK()
		id := p.With("--env", "PATH="+p.Path("root/usr/bin")).Detach("/usr/bin/sleep", "600")
		try := func(folder string, check func(bed.Result)) {
			p.Outside(`ln -sfn "$1/../../../../../../../.." root`, folder).OK()
			for _, command := range []string{"root/usr/bin/echo", "echo", "./script", "./binary"} {
				check(u.Sbxctl("exec", id, command, "marker"))
			}
		}
		try("/proc/self/cwd", func(r bed.Result) { r.OK().Has("marker") })
		for _, folder := range foldersOfTheFirstProcess(t, u, id) {
			try(folder, func(r bed.Result) { r.Prints("").Has("hint:") })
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
