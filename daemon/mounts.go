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

// checkMounts refuses the mounts with which ReadWritePaths does not work, and names a remedy.
func checkMounts(writable, anchors []string) error {
	// sbxd's own mount namespace does not have the host's propagation types.
	table, err := os.ReadFile("/proc/1/mountinfo")
	if err != nil {
		return fmt.Errorf("cannot list the host's mounts: %w", err)
	}
	for line := range strings.Lines(string(table)) {
		// Each line is parsed by itself, so that one user's odd FUSE mount cannot fail everyone's starts.
		if strings.Contains(line, " unbindable ") || strings.Contains(line, " - fuse") {
			if err := checkMount(line, writable, anchors); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkMount(line string, writable, anchors []string) error {
	mounts, _ := mountinfo.GetMountsFromReader(strings.NewReader(line), nil)
	if len(mounts) != 1 {
		return nil
	}
	m, point := mounts[0], mounts[0].Mountpoint
	overlaps := func(path string) bool { return plan.Under(point, path) || plan.Under(path, point) }
	closedToRoot := strings.HasPrefix(m.FSType, "fuse") && !strings.Contains(m.VFSOptions, "allow_other")
	switch {
	case closedToRoot && slices.Contains(anchors, point):
		return fail.New(fail.Denied, "cannot mount %s: it is a FUSE mount that is closed to root", text.Line(point)).
			WithHint("use `--backend rootless`")
	case strings.Contains(m.Optional, "unbindable") && slices.ContainsFunc(writable, overlaps):
		// systemd's bind mount would leave it out, and the sandbox would write to the folder hidden below it.
		return fail.New(fail.Failed, "cannot mount %s: it is an unbindable mount", text.Line(point)).
			WithHint("use `--backend rootless`, or run: sudo mount --make-private %s", text.Shell(point))
	}
	return nil
}
