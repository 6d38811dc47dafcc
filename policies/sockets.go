package policies

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"sbx/internal/model/fail"
)

// CheckSocket refuses a socket that gives control of the host.
func CheckSocket(socket string) error {
	name, folders := path.Base(socket), strings.Split(path.Dir(socket), "/")
	engines := []string{"docker", "dockerd", "dockershim", "podman", "containerd", "crio", "buildkitd", "libvirt", "lxd", "incus", "snapd"}
	stem, _, _ := strings.Cut(strings.ReplaceAll(name, "-", "."), ".")
	var instead string
	switch {
	case slices.Contains(engines, stem), name == "unix.socket" && (slices.Contains(folders, "lxd") || slices.Contains(folders, "incus")):
		instead = "start the container or machine on the host, and reach its port with host_ports"
	case name == "bus", name == "system_bus_socket", strings.HasPrefix(name, "dbus-"), strings.Contains(socket, "/run/sbx/"),
		strings.Contains(socket, "/run/") && slices.Contains(folders, "systemd") && !slices.Contains(folders, "journal"):
		instead = "run that command outside the sandbox, or name the socket of the one service that you need"
	case slices.Contains(folders, ".X11-unix"), strings.HasPrefix(folders[len(folders)-1], "tmux-"):
		instead = "run a display or terminal server of the sandbox's own, such as Xvfb or tmux, inside"
	default:
		return nil
	}
	return fail.New(fail.InvalidPolicy, "the socket %.200q gives control of the host", socket).WithHint("%s", instead)
}

func parseSocket(s string) (string, error) {
	if failure := fail.From(CheckSocket(s)); failure != nil {
		return "", fmt.Errorf("%s; %s", failure.Cause, failure.Hint)
	}
	return parsePath(s)
}
