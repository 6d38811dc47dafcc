package supervisor

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// checkOutside makes sure of what can only be seen from here, and returns PID 1's
// namespaces. systemd skips a protection that the host lacks with no more than a log line.
func (k *keeper) checkOutside() (map[string]string, error) {
	host := "self"
	if k.inUnit {
		host = "1"
		var root unix.Statfs_t
		if err := unix.Statfs("/", &root); err != nil || root.Flags&unix.ST_RDONLY == 0 {
			return nil, unenforced("ProtectSystem=strict has no effect")
		}
	}
	namespaces := map[string]string{}
	for _, kind := range []string{"pid", "mnt", "ipc", "uts", "net", "cgroup", "user"} {
		inner, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", k.inside.pid, kind))
		if err != nil {
			return nil, fmt.Errorf("cannot see the sandbox's namespaces: %w", err)
		}
		namespaces[kind] = inner
		if kind == "user" || (kind == "net" && k.Plan.Network.Mode == plan.ModeHost) {
			continue
		}
		if outer, err := os.Readlink("/proc/" + host + "/ns/" + kind); err != nil || outer == inner {
			return nil, unenforced("the sandbox has no %s namespace of its own", kind)
		}
	}
	if k.Plan.Network.Mode == plan.ModeHost && len(k.Denied) > 0 && (!k.inUnit || !k.cgroup.filtersAddresses()) {
		return nil, unenforced(`address filtering (IPAddressDeny), which deny needs in mode "host", is not available`)
	}
	return namespaces, k.cgroup.check(k.Plan.Limits)
}

func unenforced(format string, args ...any) error {
	return fail.New(fail.Failed, "this host cannot enforce the policy: "+format, args...).WithHint("run `sbxctl doctor`")
}
