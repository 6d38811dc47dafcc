package doctor

import (
	"slices"
	"strings"

	"sbx/apparmor"
	"sbx/internal/backend"
	"sbx/internal/model/fail"
)

// mend goes by the words of the cause, since a failure has crossed processes and the bus as text.
func (f facts) mend(failure *fail.Error, backendName string) string {
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(failure.Cause, word) })
	}
	rootless := backendName == backend.Rootless
	switch {
	case says("cgroup controller") && rootless:
		return "use --backend systemd, or let your own systemd have the controller: `sudo systemctl edit user@.service`, Delegate=cpu memory pids, and log in again"
	case says("cgroup controller"):
		return "boot with systemd.unified_cgroup_hierarchy=1 and without cgroup_disable=; a container must be given the controller by its host"
	case says("address filtering") && rootless:
		return `only root can filter addresses: use --backend systemd, or mode = "allowlist"`
	case says("address filtering"):
		return `use a kernel with CONFIG_CGROUP_BPF (in a container, permit the bpf system call), or mode = "allowlist"`
	case says("user namespace"):
		return f.mendNamespaces()
	// Ubuntu lets the namespace be made, and then refuses whatever is done first in it. So do containers.
	case rootless && says("not permitted", "permission denied", "process died", "ended before") && (f.lacksProfile() || failure.Hint == ""):
		return f.mendNamespaces()
	case rootless:
		return ""
	case !f.systemd:
		return "this host does not run systemd: use --backend rootless"
	case !f.bus:
		return "sudo apt install dbus && sudo systemctl start dbus"
	case says("ask polkit", "PolicyKit") && !f.polkit:
		return "sudo apt install polkitd"
	case says("ask polkit", "PolicyKit"):
		return "sudo systemctl unmask polkit && sudo systemctl restart polkit"
	case says("sbxd does not answer"):
		return "sudo systemctl unmask sbxd && sudo systemctl restart sbxd  # `sudo journalctl -u sbxd` says why it failed"
	case says("cannot encrypt"):
		return "sudo systemd-creds setup  # it needs /etc/machine-id, and /var/lib/systemd on a disk"
	}
	return ""
}

func (f facts) mendNamespaces() string {
	switch {
	case f.offSysctl != "":
		return "sudo sysctl " + f.offSysctl + "  # and the same in /etc/sysctl.d, to keep it"
	case f.container:
		return "start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	case f.restricted:
		return f.mendProfile()
	}
	return ""
}

func (f facts) lacksProfile() bool {
	return f.restricted && f.profile != apparmor.Loaded && f.profile != apparmor.Installed
}

func (f facts) mendProfile() string {
	install := "sudo " + Sbxctl() + " apparmor install"
	if f.profile == apparmor.Disabled {
		return "delete the link in /etc/apparmor.d/disable that turns sbx's profile off, then: " + install
	}
	return install
}
