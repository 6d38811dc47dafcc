//go:build system

package lifecycle_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

func TestPipesCarryBytesUnchanged(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		p := u.Project("demo", runs.Offline)
		u.Sh("echo hi | " + start(u) + "cat | wc -c").Prints("3")
		if r := p.Sh("echo out; echo err >&2"); r.Stdout != "out\n" || r.Stderr != "err\n" {
			t.Errorf("the streams are mixed:\n%s", r)
		}
		u.Sh("echo in | " + start(u) + "sh -c 'cat /dev/stdin > /dev/stdout; echo err > /dev/stderr' 2>&1 | cat").
			Prints("in\nerr")
		u.Sh(start(u) + `yes | head -n 1; echo "${PIPESTATUS[0]}"`).Prints("y\n141").Lacks("sbxctl:")
		u.Sh(start(u) + "sh -c 'cat; echo closed' <&- 2>&-").Prints("closed")
	})
}

func TestAGigabyteGoesThroughPipesUnchanged(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		u.Project("demo", runs.Offline)
		u.Sh(`head -c 16M /dev/urandom > part; all() { for _ in $(seq 64); do cat part; done; }
			set -o pipefail; all | ` + start(u) + `cat | cmp - <(all) && echo same`).Prints("same")
	})
}

func TestFilesOnStandardStreamsWorkAsOutside(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		u.Project("demo", runs.Offline)
		u.Sh("head -c 5M /dev/urandom > in; " + start(u) + "cat < in > out; cmp in out").OK()
		u.Sh("echo 0 > log; " + start(u) + "sh -c 'echo 1; echo 2 >&2; echo 3' >> log 2>&1; cat log").
			Prints("0\n1\n2\n3")
		u.Sh(`seq 3 > lines; while read -r line; do ` + start(u) + `echo "$line"; done < lines`).Prints("1\n2\n3")
		u.Sh(`{ ` + start(u) + `sh -c 'read line'; cat; } < lines`).Prints("2\n3")
		u.Sh(`{ read -r _; ` + start(u) + `sh -c 'cat > /dev/null; echo 12345 > /dev/stdin'; cat; } < lines`).
			Prints("2\n3")
		u.Sh(`mkfifo in.fifo out.fifo; echo named > in.fifo & ` + start(u) + `cat < in.fifo > out.fifo &
			cat out.fifo; wait`).Prints("named")
		u.Sh(start(u)+"echo lost > /dev/full").Exits(125).Has("output is incomplete", "no space")
	})
}

func TestAFileOrFolderOnAStreamCannotBeOpenedAgain(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		u.Project("demo", runs.Offline)
		u.Write("notes", "private")
		for probe, shows := range map[string]string{
			`sh -c 'echo changed > /proc/self/fd/0' < file; cat file`:                                "changed",
			`sh -c 'exec 3>&1; dd if=/proc/self/fd/3 iflag=nonblock >&2' >> notes`:                   "private",
			`cat /proc/self/fd/0/notes < .`:                                                          "private",
			`sh -c 'stat -Lc %F /dev/stdin; chmod 666 /proc/self/fd/0' < file; stat -c mode=%a file`: "mode=666",
		} {
			u.Sh("set +e; echo original > file; " + start(u) + probe).Lacks(shows)
			u.Sh(probe).Has(shows)
			u.Sh("rm file").OK()
		}
	})
}

func TestASocketOnStandardStreamsIsRelayed(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		bed.Check(t, err)
		file, theirs := os.NewFile(uintptr(ends[0]), "ours"), os.NewFile(uintptr(ends[1]), "theirs")
		ours, err := net.FileConn(file)
		bed.Check(t, errors.Join(err, file.Close()))
		defer ours.Close()

		cmd := u.Project("demo", runs.Offline).Command("sh", "-c", "stat -Lc %F /dev/stdin /dev/stdout; tr a-z A-Z")
		cmd.Stdin, cmd.Stdout = theirs, theirs
		client := bed.Begin(t, cmd)
		_, err = io.WriteString(ours, "hello\n")
		bed.Check(t, errors.Join(err, theirs.Close(), ours.(*net.UnixConn).CloseWrite()))
		client.Wait().OK()
		if got, err := io.ReadAll(ours); string(got) != "fifo\nfifo\nHELLO\n" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestAProcessLeftInTheBackgroundDoesNotHoldUpTheEnd(t *testing.T) {
	t.Parallel()
	bed.EachBackend(t, func(_ *testing.T, u *bed.User) {
		u.Project("demo", runs.Offline)
		u.Sh(start(u) + "sh -c 'sleep 600 & echo done' | cat").Prints("done")
		u.Sh("id=$(" + start(u, "--detach") + `sleep 600 2>&1)
			sbxctl exec "$id" sh -c 'sleep 600 & echo done' > out 2>&1; cat out`).Prints("done")
	})
}
