//go:build system

package dbus_test

import (
	"fmt"
	"strings"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

// withStreams returns Python code after the functions of testdata/streams.py.
func withStreams(t *testing.T, code string) string {
	return bed.Root(t).Read(bed.Source("tests/system/dbus/testdata/streams.py")) + code
}

func TestStreamsCarryEverythingBeforeTheEndIsSignalled(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Project("demo", runs.Offline)
	u.Write("task", "the task\n")
	u.Run("python3", "-c", withStreams(t, `
print(run("cat; head -c 3M /dev/zero >&2", stdin=open("task"), stdout=open("out", "w"), stderr=open("err", "w")))
print(open("out").read().strip(), os.path.getsize("err"))

ours, theirs = socket.socketpair()
ours.sendall(b"ping\n"); ours.shutdown(socket.SHUT_WR)
print(run("cat; echo dropped >&2; test ! -t 2", stdin=theirs, stdout=theirs), ours.recv(99))
`)).Prints("0 exit\nthe task 3145728\n0 exit b'ping\\n'")
}

func TestAReaderThatIsSlowOrGoneLosesNothingSilently(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Project("demo", runs.Offline)
	u.Run("python3", "-c", withStreams(t, `
import fcntl, time
def unread(name, options={}):
    """Returns when the command has written to a pipe that was full already."""
    ours, theirs = os.pipe()
    os.write(theirs, bytes(fcntl.fcntl(theirs, fcntl.F_GETPIPE_SZ)))
    sandbox = start(f"echo last; touch {name}", options, stdout=theirs)
    os.close(theirs)
    while not os.path.exists(f"src/demo/{name}"): time.sleep(0.02)
    return ours, sandbox

ours, slow = unread("slow")
_, limited = unread("limited", {"timeout": ("i", 2)})
_, stopped = unread("stopped")

gone, theirs = os.pipe(); os.close(gone)
print(run("echo lost", stdout=theirs))

call("Stop", "s", stopped)
print(call("Get", "s", slow)["state"][1], os.fdopen(ours).read().strip("\0\n"))
sys.stdout.flush()
for sandbox in slow, stopped, limited:
    os.system(f"sbxctl wait {sandbox} 2>&1 | grep -o 'nothing read it' || echo complete")
`)).Prints("125 incomplete the command's standard output is incomplete: broken pipe\n" +
		"running last\ncomplete\nnothing read it\nnothing read it")
}

func TestTheSandboxGetsNothingFromTheCallersDescriptors(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	p := u.Project("demo", runs.Offline)
	p.Write("probe", `#!/bin/bash
		found=$(for fd in /proc/{$$,1}/fd/*; do
			[ -f $fd ] && grep -ax earlier $fd
			[ -f $fd ] && [ $fd -ef /proc/$$/fd/0 ] && echo planted >> $fd
		done 2> /dev/null)
		echo "found [$found] in a $(stat -Lc %F /proc/$$/fd/[012] | sort -u)"`)
	const files = `echo task > in; echo earlier > out; `
	u.Sh(files+`"$1" < in >> out; cat in out`, p.Path("probe")).Has("found [earlier]", "planted") // the control
	u.Sh(files+`python3 -c "$1"; cat in out`, withStreams(t, `
run("./probe", stdin=open("in"), stdout=open("out", "a"))
master, terminal = pty.openpty()
run("stat -Lc %F /proc/$$/fd/1", stdout=terminal)
print(os.read(master, 99).decode().strip())
`)).Prints("fifo\ntask\nearlier\nfound [] in a fifo")

	refusals := u.Run("python3", "-c", withStreams(t, `
for name, fd in [
    ("stdin", os.open(".", os.O_RDONLY)), ("stdin", os.open("in", os.O_PATH)), ("stdout", os.open("in", os.O_PATH)),
    ("stdin", os.open("in", os.O_WRONLY)), ("stderr", os.open("in", os.O_RDONLY)), ("stdin", pty.openpty()[1]),
]:
    print(start("touch ran", **{name: fd}))
`)).OK().Has("it is a folder", "it is a terminal", "not open for reading", "not open for writing")
	if strings.Count(refusals.Stdout, "cannot use the descriptor") != 6 || u.Exists(p.Path("ran")) {
		t.Errorf("not all were refused:\n%s", refusals)
	}
}

func TestSbxdNeitherLendsNorKeepsDescriptors(t *testing.T) {
	t.Parallel()
	u := bed.NewUser(t)
	u.Project("demo", runs.Offline)
	sent := u.Write("sent", "")
	u.Run("python3", "-c", withStreams(t, `
fd = os.open("sent", os.O_RDWR)
for number in "i", "u":
    print(start("true", {"stdout": (number, 2)}))
def starting(**streams):
    return new_method_call(SBX, "Start", "sasa{sv}", ("demo", ["true"], {n: ("h", f) for n, f in streams.items()}))
print(send_raw(starting(stdin=fd, stdout=fd, stderr=fd), [fd]))
print(send_raw(starting(stdout=fd), [fd] * 4))

private = SBX.with_interface("io.sbx.Private1")
elsewhere = DBusAddress("/other", bus_name=SBX.bus_name, interface=SBX.interface)
call("Get", "h", fd); call("Nothing", "h", fd); call("Start", "h", fd); call("StartPlan", "h", fd, to=private)
call("Ping", "h", fd, to=SBX.with_interface("org.freedesktop.DBus.Peer"))
call("Start", "sasa{sv}", "demo", [], {"stdin": ("h", fd)}, to=elsewhere)
call("Start", "sasa{sv}", "nowhere", [], {"stdin": ("h", fd)})
start("true", {"other": ("ah", [fd, fd])})
signal = new_signal(SBX, "Exited", "h", (fd,))
signal.header.fields[HeaderFields.destination] = SBX.bus_name
bus.send(signal)
bus.send(new_method_call(SBX, "Start", "sasa{sv}", ("demo", [], {"odd": ("a{bh}", {True: fd})})))
print(len(start("sleep 600", stdout=fd)))
`)).OK().Has("more than three", "\n12\n").Has(strings.Repeat("the option stdout takes a descriptor\n"+
		"hint: its type is h, and the connection must be able to pass descriptors\n", 3))

	holders := func() string {
		return bed.Root(t).Sh(`find /proc/[0-9]*/fd -lname "$1" 2> /dev/null | cut -d/ -f3 | sort -u |
			xargs -r ps -o comm=`, sent).Out()
	}
	bed.Eventually(t, "only the supervisor to have the file", func() bool { return holders() == "sbx-supervisor" })
}

func TestChangesIsWhatTheCommandPrints(t *testing.T) {
	t.Parallel()
	u, call := bed.NewUser(t), client(busctl)
	u.Project("demo", runs.Offline)
	for _, review := range []string{"false", "true"} {
		id := call.start(u, "demo", `touch "$SBX_ID" $'\xff'$SBX_ID`, option{"review", "b", review})
		u.Sbxctl("wait", id).OK()
		var list string
		call(u, "Changes", id).OK().JSON(&list)
		u.Sbxctl("changes", "--json", id).Prints(strings.TrimSpace(list)).Has(fmt.Sprintf(`"path": %q`, id))
		call(bed.Root(t), "Changes", id).Fails().Has("there is no sandbox")
	}

	// sbxd reads nothing for the caller that they cannot read themselves.
	id := runs.IDs(u, "--all")[0]
	snapshots := u.Path(".local/state/sbx/projects/demo/review/snapshots.v1/runs/" + id)
	bed.Root(t).Sh(`chown root "$1"; chmod 600 "$1"`, snapshots).OK()
	call(u, "Changes", id).Fails().Has("permission denied")
}
