package ceiling

import (
	"path"
	"slices"
	"strings"

	"sbx/internal/model/fail"
)

// CheckSocket refuses a socket that gives control of the host. This applies even where there is no ceiling.
func CheckSocket(socket string) error {
	name := path.Base(socket)
	folders := strings.Split(path.Dir(socket), "/")
	var hint string
	switch {
	case isEngineSocket(name, folders):
		hint = "start the container or machine on the host, and reach its port with host_ports"
	case isBusSocket(name), isServiceManagerSocket(socket, folders):
		hint = "run that command outside the sandbox, or name the socket of the one service that you need"
	case slices.Contains(folders, ".X11-unix"), strings.HasPrefix(folders[len(folders)-1], "tmux-"):
		hint = "run a separate display or terminal server, such as Xvfb or tmux, inside the sandbox"
	default:
		return nil
	}
	return fail.New(fail.InvalidPolicy, "the socket %.200q gives control of the host", socket).WithHint("%s", hint)
}

// isEngineSocket recognizes the managers of containers, virtual machines and snaps.
func isEngineSocket(name string, folders []string) bool {
	engines := []string{
		"docker", "dockerd", "dockershim", "podman", "containerd", "crio", "buildkitd",
		"libvirt", "lxd", "incus", "snapd",
	}
	if name == "unix.socket" {
		return slices.Contains(folders, "lxd") || slices.Contains(folders, "incus")
	}
	stem, _, _ := strings.Cut(strings.ReplaceAll(name, "-", "."), ".")
	return slices.Contains(engines, stem)
}

func isBusSocket(name string) bool {
	return name == "bus" || name == "system_bus_socket" || strings.HasPrefix(name, "dbus-")
}

// isServiceManagerSocket recognizes the sockets of sbx itself, and those of systemd except for the journal's.
func isServiceManagerSocket(socket string, folders []string) bool {
	inSystemd := slices.Contains(folders, "systemd") && !slices.Contains(folders, "journal")
	return strings.Contains(socket, "/run/sbx/") || (strings.Contains(socket, "/run/") && inSystemd)
}
