package doctor

import (
	"strings"
	"testing"

	"sbx/apparmor"
	"sbx/internal/backend"
	"sbx/internal/model/fail"
)

func TestEachGapHasItsOwnHint(t *testing.T) {
	healthy := facts{systemd: true, bus: true, polkit: true}
	ubuntu := facts{systemd: true, bus: true, polkit: true, restricted: true, profile: apparmor.Absent}
	disabled := facts{restricted: true, profile: apparmor.Disabled}
	for _, c := range []struct {
		host    facts
		backend string
		code    fail.Code
		want    string
	}{
		{ubuntu, backend.Rootless, fail.NotPermitted, "apparmor install"},
		{ubuntu, backend.Rootless, fail.InitDied, "apparmor install"},
		{ubuntu, backend.Systemd, fail.NoUserNamespace, "apparmor install"},
		{ubuntu, backend.Systemd, fail.NotPermitted, ""},
		{ubuntu, backend.Rootless, "", ""},
		{disabled, backend.Rootless, fail.NoUserNamespace, "/etc/apparmor.d/disable"},
		{facts{container: true}, backend.Rootless, fail.NotPermitted, "--security-opt"},
		{facts{offSysctl: "a=1", restricted: true}, backend.Rootless, fail.NoUserNamespace, "sudo sysctl a=1"},
		{healthy, backend.Rootless, fail.NotPermitted, ""},
		{facts{}, backend.Systemd, fail.NoDaemon, "--backend rootless"},
		{facts{systemd: true}, backend.Systemd, fail.NoDaemon, "apt install dbus"},
		{healthy, backend.Systemd, fail.NoDaemon, "restart sbxd"},
		{facts{systemd: true, bus: true}, backend.Systemd, fail.NoPolkit, "apt install polkitd"},
		{healthy, backend.Systemd, fail.NoPolkit, "restart polkit"},
		{healthy, backend.Systemd, fail.NoEncryption, "systemd-creds setup"},
		{healthy, backend.Rootless, fail.NoCgroupController, "Delegate="},
		{healthy, backend.Systemd, fail.NoCgroupController, "cgroup_disable"},
		{healthy, backend.Rootless, fail.NoAddressFilter, "only root"},
		{healthy, backend.Systemd, fail.NoAddressFilter, "CONFIG_CGROUP_BPF"},
	} {
		// The message names several gaps, to show that only the code decides.
		failure := fail.New(fail.Failed, "user namespace, cgroup controller: permission denied").WithCode(c.code)
		got := c.host.remedy(failure, c.backend)
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestARefusalByPolicyKeepsItsHint(t *testing.T) {
	refusal := fail.New(fail.Denied, "above the ceiling").WithHint("ask").WithCode(fail.NoAddressFilter)
	if hint := fail.From(WithHint(refusal, backend.Systemd)).Hint; hint != "ask" {
		t.Errorf("the hint became %q", hint)
	}
}
