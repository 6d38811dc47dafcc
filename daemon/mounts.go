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
	// sbxd's own mount namespace does not have the host's propagation types.
	table, err := os.ReadFile("/proc/1/mountinfo")
	if err != nil {
		return fmt.Errorf("cannot list the host's mounts: %w", err)
	}
	for _, point := range unbindableMounts(string(table)) {
		overlaps := func(path string) bool { return plan.Under(point, path) || plan.Under(path, point) }
		if slices.ContainsFunc(writable, overlaps) {
			return fail.New(fail.Failed, "cannot mount %s: it is an unbindable mount", text.Line(point)).
				WithHint("use `--backend rootless`, or run: sudo mount --make-private %s", text.Shell(point))
		}
	}
	return nil
}

// unbindableMounts parses each line by itself, so that one user's odd FUSE mount cannot fail everyone's starts.
func unbindableMounts(table string) (points []string) {
	for line := range strings.Lines(table) {
		if !strings.Contains(line, " unbindable ") {
			continue
		}
		mounts, _ := mountinfo.GetMountsFromReader(strings.NewReader(line), nil)
		if len(mounts) == 1 && strings.Contains(mounts[0].Optional, "unbindable") {
			points = append(points, mounts[0].Mountpoint)
		}
	}
	return points
}
