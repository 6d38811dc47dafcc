package doctor

import (
	"strings"
	"testing"

	"sbx/apparmor"
	"sbx/internal/backend"
	"sbx/internal/model/fail"
)

func TestEachGapHasItsOwnHint(t *testing.T) {
	whole := facts{systemd: true, bus: true, polkit: true}
	ubuntu := facts{systemd: true, bus: true, polkit: true, restricted: true, profile: apparmor.Absent}
	for _, c := range []struct {
		host                 facts
		backend, cause, want string
	}{
		{ubuntu, backend.Rootless, "cannot make mounts private: operation not permitted", "apparmor install"},
		{ubuntu, backend.Systemd, "cannot make and use a user namespace inside: EPERM", "apparmor install"},
		{ubuntu, backend.Systemd, "cannot mount /srv: permission denied", ""},
		{ubuntu, backend.Rootless, "port 3000 is in use", ""},
		{facts{restricted: true, profile: apparmor.Disabled}, backend.Rootless, "cannot make a user namespace", "/etc/apparmor.d/disable"},
		{facts{container: true}, backend.Rootless, "cannot mount proc: operation not permitted", "--security-opt"},
		{facts{offSysctl: "a=1", restricted: true}, backend.Rootless, "cannot make a user namespace", "sudo sysctl a=1"},
		{whole, backend.Rootless, "cannot mount /srv: permission denied", ""},
		{facts{}, backend.Systemd, "cannot reach the system bus", "--backend rootless"},
		{facts{systemd: true}, backend.Systemd, "cannot reach the system bus", "apt install dbus"},
		{facts{systemd: true, bus: true}, backend.Systemd, "cannot ask polkit", "apt install polkitd"},
		{whole, backend.Rootless, "limits need the cgroup controller cpu", "Delegate="},
	} {
		got := c.host.mend(fail.New(fail.Failed, "%s", c.cause), c.backend)
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestARefusalByPolicyKeepsItsHint(t *testing.T) {
	refusal := fail.New(fail.Denied, "address filtering and user namespaces are above the ceiling").WithHint("ask")
	if hint := fail.From(WithHint(refusal, backend.Systemd)).Hint; hint != "ask" {
		t.Errorf("the hint became %q", hint)
	}
}
