package planner

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

const dirOrFile = fs.ModeDir // a regular file has no bit of its own

// sealed lists the places that no source may show, wholly or in part. A
// read-only mount does not keep a program from connecting to a socket in it.
var sealed = []string{
	"/proc", paths.SystemRun, "/run/dbus", "/run/systemd", "/run/docker.sock", "/run/docker", "/run/containerd",
	"/run/podman", "/run/crio", "/run/libvirt", "/run/snapd.socket",
	"/dev/pts", "/dev/shm", "/dev/mqueue", "/dev/input", "/dev/uinput", "/dev/console", "/dev/ptmx", "/sys/fs", "/sys/kernel",
}

// sealedForUser is the same for /run/user/N.
var sealedForUser = []string{"bus", "systemd", "docker.sock", "podman", "libvirt", "at-spi"}

// refusal is an error in a policy, with the line that caused it.
func refusal(origin plan.Origin, format string, args ...any) *fail.Error {
	return cite(fail.New(fail.InvalidPolicy, format, args...), origin)
}

func cite(err error, origin plan.Origin) *fail.Error {
	failure := fail.From(err)
	failure.Kind = fail.InvalidPolicy
	if origin.File != "" {
		failure.Cause += "\n  " + origin.String() + " asks for it"
	}
	return failure
}

func isDevice(f found) bool { return plan.Under(f.real, "/dev") }

// checkSource refuses what would open a way to the host, and what lies above a ceiling.
func (b *builder) checkSource(kind plan.MountKind, f found, origin plan.Origin) error {
	switch place := sealedBy(f.real); {
	case place != "":
		return refusal(origin, "%s would show %s, which leads to the host's processes", f.real, place).
			WithHint("name the files that are needed, and a socket in network.host_sockets")
	case plan.Under(f.real, b.state.real) || plan.Under(f.real, paths.SystemState):
		return refusal(origin, "%s is part of sbx's state, which holds every project's home and keys", f.real).
			WithHint("keep what two projects share in a folder of its own")
	case f.mode&fs.ModeSocket != 0:
		return refusal(origin, "%s is a socket", f.real).WithHint("name it in network.host_sockets")
	case f.mode&fs.ModeDevice != 0 && (f.mode&fs.ModeCharDevice == 0 || !isDevice(f) || isTerminal(f.real)):
		return refusal(origin, "%s is a disk or a terminal, or a device outside /dev", f.real).WithHint("name the files that are needed")
	case isDevice(f) && kind != plan.Write:
		return refusal(origin, "%s is a device, which cannot be made read-only", f.real).WithHint("name it in filesystem.write")
	case plan.Under(f.real, "/sys") && kind == plan.Write:
		return refusal(origin, "%s holds settings of the host's kernel", f.real).WithHint("name it in filesystem.read")
	case kind == plan.Copy && (plan.Under(b.state.real, f.real) || plan.Under(b.dir.real, f.real)):
		return refusal(origin, "a copy of %s would hold the project or sbx's state", f.real).WithHint("name the files that are needed")
	case kind == plan.Copy && b.host.steered(f):
		return refusal(origin, "a sandbox could have made the symlink that leads to %s", f.real).WithHint("name the file itself")
	}
	return b.policy.CheckPath(f.real, kind == plan.Write, origin)
}

// sealedBy names a sealed place that the real path would show.
func sealedBy(path string) string {
	places := sealed
	if plan.Under(path, "/run/user") {
		places = slices.Clone(places)
		uid, _, _ := strings.Cut(strings.TrimPrefix(path[len("/run/user"):], "/"), "/")
		for _, name := range sealedForUser {
			places = append(places, filepath.Join("/run/user", uid, name))
		}
	}
	for _, place := range places {
		if plan.Under(path, place) || plan.Under(place, path) {
			return place
		}
	}
	return ""
}

// isTerminal tells a console from a serial port such as /dev/ttyUSB0.
func isTerminal(path string) bool {
	return strings.TrimRight(path, "0123456789") == "/dev/tty" || strings.HasPrefix(path, "/dev/vcs")
}

// controlSockets lists where sockets that give control of the host lie among
// the user's own files. A wide source, such as the home, has them masked.
func (b *builder) controlSockets() []string {
	places := []string{"/tmp/.X11-unix", "/tmp/tmux-" + strconv.Itoa(os.Getuid())}
	for _, name := range []string{".docker/desktop", ".docker/run", ".colima", ".lima", ".rd/docker.sock"} {
		places = append(places, filepath.Join(b.home.real, name))
	}
	return append(places, b.namedSockets()...)
}

// namedSockets lists the bus and the container engine that the caller's variables name.
func (b *builder) namedSockets() []string {
	var places []string
	for _, name := range []string{"DBUS_SESSION_BUS_ADDRESS", "DOCKER_HOST", "CONTAINER_HOST", "TMUX"} {
		address, _, _ := strings.Cut(b.req.getenv(name), ",")
		if f := b.host.find(strings.TrimPrefix(strings.TrimPrefix(address, "unix://"), "unix:path=")); f.exists {
			places = append(places, f.real)
		}
	}
	return places
}
