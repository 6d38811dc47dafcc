package rootfs

import (
	"path"
	"slices"
	"strings"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
)

// resolveAll returns each path, and the real path that it leads to on this host now.
func resolveAll(denied []string) []string {
	var all []string
	for _, text := range denied {
		all = append(all, text, paths.Real(text))
	}
	return slices.Compact(all)
}

// applyDeny masks or refuses the paths that a ceiling denies, and returns the mounts in the order to make them.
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
		// Remounted while the sandbox runs, this mount would show the denied path until its mask followed.
		// So it is mounted only once, and anything that the host puts in its place is masked entirely.
		if len(added) > before && m.Keep && m.Kind != plan.Overlay {
			all = append(all, plan.Mount{Kind: plan.Mask, Target: m.Target, Keep: true})
			m.Keep = false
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
	// If the sandbox renamed a parent, the next run would not recognize the path.
	for dir := path.Dir(target); m.Kind == plan.Write && dir != m.Target; dir = path.Dir(dir) {
		covers = append(covers, plan.Mount{Kind: plan.Pin, Target: dir, Keep: true})
	}
	return covers, nil
}
