package doctor

import (
	"sbx/apparmor"
	"sbx/internal/backend"
	"sbx/internal/model/fail"
)

// remedy returns what to change on this host to fix a failure, or "" if it knows of nothing.
func (f facts) remedy(failure *fail.Error, backendName string) string {
	switch {
	case failure.Kind != fail.Failed:
		return ""
	case failure.Code == fail.NoUserNamespace:
		return f.namespaceRemedy()
	case backendName == backend.Rootless:
		return f.rootlessRemedy(failure)
	}
	return f.systemdRemedy(failure.Code)
}

func (f facts) rootlessRemedy(failure *fail.Error) string {
	switch code := failure.Code; {
	case code == fail.NoCgroupController:
		return "use --backend systemd, or delegate the controller to your user's systemd: " +
			"`sudo systemctl edit user@.service`, add Delegate=cpu memory pids, and log in again"
	case code == fail.NoAddressFilter:
		return `only root can filter addresses: use --backend systemd, or mode = "allowlist"`
	// Ubuntu and many containers allow creating the user namespace, and then refuse the first operation in it.
	case (code == fail.NotPermitted || code == fail.InitDied) && (f.lacksProfile() || failure.Hint == ""):
		return f.namespaceRemedy()
	}
	return ""
}

func (f facts) systemdRemedy(code fail.Code) string {
	switch {
	case code == fail.NoCgroupController:
		return "boot with systemd.unified_cgroup_hierarchy=1 and without cgroup_disable=; " +
			"a container must be given the controller by its host"
	case code == fail.NoAddressFilter:
		return `use a kernel with CONFIG_CGROUP_BPF (in a container, permit the bpf system call), or mode = "allowlist"`
	case !f.systemd:
		return "this host does not run systemd: use --backend rootless"
	case !f.bus:
		return "sudo apt install dbus && sudo systemctl start dbus"
	case code == fail.NoPolkit && !f.polkit:
		return "sudo apt install polkitd"
	case code == fail.NoPolkit:
		return "sudo systemctl unmask polkit && sudo systemctl restart polkit"
	case code == fail.NoDaemon:
		return "sudo systemctl unmask sbxd && sudo systemctl restart sbxd" +
			"  # `sudo journalctl -u sbxd` says why it failed"
	case code == fail.NoEncryption:
		return "sudo systemd-creds setup  # it needs /etc/machine-id, and /var/lib/systemd on a disk"
	}
	return ""
}

func (f facts) namespaceRemedy() string {
	switch {
	case f.offSysctl != "":
		return "sudo sysctl " + f.offSysctl + "  # add it to /etc/sysctl.d to make it permanent"
	case f.container:
		return "start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined " +
			"--security-opt systempaths=unconfined"
	case f.restricted:
		return f.profileRemedy()
	}
	return ""
}

func (f facts) lacksProfile() bool {
	return f.restricted && f.profile != apparmor.Loaded && f.profile != apparmor.Installed
}

func (f facts) profileRemedy() string {
	install := "sudo " + Sbxctl() + " apparmor install"
	if f.profile == apparmor.Disabled {
		return "delete the link in /etc/apparmor.d/disable that disables sbx's profile, then: " + install
	}
	return install
}
