package rootfs

import (
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// resolveAll adds to the paths where they lead on this host now.
func resolveAll(paths []string) []string {
	var all []string
	for _, text := range paths {
		all = append(all, text, resolve(text))
	}
	return slices.Compact(all)
}

// applyDeny holds the mounts to the paths that a ceiling denies, and returns them in the order to make them.
func applyDeny(mounts []plan.Mount, denied []string) ([]plan.Mount, error) {
	var all, added []plan.Mount
	for _, m := range mounts {
		before := len(added)
		for _, text := range denied {
			covers, err := coverDenied(m, text)
			if err != nil {
				return nil, err
			}
			added = append(added, covers...)
		}
		// Made while the sandbox runs, the mount would show the denied path until its mask followed.
		// So it is made now and never again, and what the host puts in its place is masked whole.
		if len(added) > before && m.Keep && m.Kind != plan.Overlay {
			all, m.Keep = append(all, plan.Mount{Kind: plan.Mask, Target: m.Target, Keep: true}), false
		}
		all = append(all, m)
	}
	all = append(all, added...)
	plan.SortMounts(all)
	return all, nil
}

func coverDenied(m plan.Mount, denied string) ([]plan.Mount, error) {
	if m.Source == "" {
		return nil, nil
	}
	inLayer := m.Layer != "" && (plan.Under(m.Layer, denied) || plan.Under(denied, m.Layer))
	holds := plan.Under(denied, m.Source)
	if plan.Under(m.Source, denied) || inLayer || (holds && m.Kind == plan.Copy) {
		return nil, fail.New(fail.Denied, "%s would show %s, which a ceiling denies", m.Source, denied).
			WithHint("remove it from the policy, or ask your administrator")
	}
	if !holds {
		return nil, nil
	}
	target := path.Join(m.Target, strings.TrimPrefix(denied, m.Source))
	covers := []plan.Mount{{Kind: plan.Mask, Target: target, Keep: true}}
	// With a parent renamed, the next run would not know the path.
	for dir := path.Dir(target); m.Kind == plan.Write && dir != m.Target; dir = path.Dir(dir) {
		covers = append(covers, plan.Mount{Kind: plan.Pin, Target: dir, Keep: true})
	}
	return covers, nil
}

// resolve follows the symlinks in as much of the path as exists.
func resolve(text string) string {
	fd, err := unix.Open(text, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(fd)
		if found, err := os.Readlink(fdPath(fd)); err == nil {
			return found
		}
	}
	if parent := path.Dir(text); parent != text {
		return path.Join(resolve(parent), path.Base(text))
	}
	return text
}
