//go:build system

package faults_test

import (
	"encoding/binary"
	"os"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// stall returns a function that waits for a process to open the file. That process blocks until it is released.
func stall(t *testing.T, path string) (wait func() (pid string, release func())) {
	const flags = unix.FAN_CLASS_CONTENT | unix.FAN_CLOEXEC | unix.FAN_NONBLOCK
	fd, err := unix.FanotifyInit(flags, unix.O_RDONLY|unix.O_CLOEXEC)
	bed.Check(t, err)
	watch := os.NewFile(uintptr(fd), "fanotify")
	t.Cleanup(func() { watch.Close() })
	bed.Check(t, unix.FanotifyMark(fd, unix.FAN_MARK_ADD, unix.FAN_OPEN_PERM, unix.AT_FDCWD, path))
	return func() (string, func()) {
		var event unix.FanotifyEventMetadata
		bed.Check(t, watch.SetReadDeadline(time.Now().Add(bed.Timeout)))
		bed.Check(t, binary.Read(watch, binary.NativeEndian, &event))
		unix.Close(int(event.Fd))
		return strconv.Itoa(int(event.Pid)), func() { watch.Close() }
	}
}

func TestADetachedStartThatIsStoppedRunsNothing(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p, root := u.Project("demo", `filesystem { copy = ["~/slow"] }`).With("--detach"), bed.Root(t)
		slow := u.Write("slow", "text")
		start := func(signal, mark string) bed.Result {
			wait := stall(t, slow)
			client := bed.Begin(t, p.Command("touch", mark))
			first, release := wait()
			supervisor := root.Run("ps", "-o", "ppid:1=", "-p", first).OK().Out()
			for _, signal := range []string{"0", signal} {
				root.Sh(`kill -"$1" "$2"`, signal, supervisor).OK()
				bed.Eventually(t, "the supervisor to be idle", func() bool {
					const isIdle = `! grep -Eq '^(State:\s[^S]|ShdPnd:.*[1-9])' /proc/$1/task/*/status`
					return root.Sh(isIdle, supervisor).Status == 0
				})
			}
			release()
			return client.Wait()
		}
		start("0", "control").OK()
		start("TERM", "ran").Exits(125).Has("stopped during its start")
		bed.Eventually(t, "the control to run", func() bool { return p.Outside(`ls`).Out() == "control" })
		runs.NothingIsLeft(t, u)
	})
}
