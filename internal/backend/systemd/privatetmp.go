package systemd

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// checkPrivateTmp refuses a plan with files from a /tmp that only the caller sees. A unit would look for them in the
// host's, and find nothing, or other files.
func checkPrivateTmp(p *plan.Plan) error {
	for _, tmp := range []string{"/tmp", "/var/tmp"} {
		i := slices.IndexFunc(p.Mounts, func(m plan.Mount) bool { return m.Source != "" && plan.Under(m.Source, tmp) })
		if i >= 0 && isPrivate(tmp) {
			const format = "%s is in a private %s, as with PrivateTmp=yes, which the systemd backend cannot see"
			return fail.New(fail.Failed, format, p.Mounts[i].Source, tmp).
				WithHint("keep it elsewhere, such as in the service's StateDirectory, or use `--backend rootless`")
		}
	}
	return nil
}

func isPrivate(dir string) bool {
	own := locate(dir, "self")
	if hosts := locate(dir, "1"); hosts != "" && own != "" {
		return own != hosts
	}
	return strings.Contains(own, "/systemd-private-") // ProtectProc or hidepid hides PID 1
}

// locate returns the device that a process has at a folder, and the folder's path on it, or "".
func locate(dir, process string) (location string) {
	table, err := os.Open("/proc/" + process + "/mountinfo")
	if err != nil {
		return ""
	}
	defer table.Close()
	mounts, _ := mountinfo.GetMountsFromReader(table, nil)
	deepest := 0
	for _, m := range mounts {
		if plan.Under(dir, m.Mountpoint) && len(m.Mountpoint) >= deepest {
			deepest = len(m.Mountpoint)
			location = fmt.Sprintf("%d:%d %s", m.Major, m.Minor, path.Join(m.Root, dir[deepest:]))
		}
	}
	return location
}
