package daemon

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

// refuseUnbindable fails if an unbindable mount lies in a writable path, or holds one. systemd's bind mount for
// ReadWritePaths would leave it out, and the sandbox would write to the folder that is hidden below it.
func refuseUnbindable(writable []string) error {
	table, err := os.Open("/proc/1/mountinfo") // sbxd's own namespace does not have the host's propagation types
	if err != nil {
		return fmt.Errorf("cannot list the host's mounts: %w", err)
	}
	defer table.Close()
	mounts, err := mountinfo.GetMountsFromReader(table, nil)
	if err != nil {
		return fmt.Errorf("cannot list the host's mounts: %w", err)
	}
	for _, m := range mounts {
		overlaps := func(path string) bool { return plan.Under(m.Mountpoint, path) || plan.Under(path, m.Mountpoint) }
		if strings.Contains(m.Optional, "unbindable") && slices.ContainsFunc(writable, overlaps) {
			return fail.New(fail.Failed, "cannot mount %s: it is an unbindable mount", text.Line(m.Mountpoint)).
				WithHint("use `--backend rootless`, or run: sudo mount --make-private %s", text.Shell(m.Mountpoint))
		}
	}
	return nil
}
