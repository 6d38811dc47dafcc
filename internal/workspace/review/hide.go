package review

import (
	"path/filepath"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/guard"
	"sbx/internal/workspace/safefs"
)

// findHidden returns the real paths to hide. A symlink is hidden by hiding what it leads to.
func (b *preparation) findHidden(scan guard.Scan) ([]string, error) {
	candidates := slices.Clone(scan.Matches)
	for _, pattern := range slices.Concat(b.rules.Hide, b.rules.AlwaysHide) {
		path := filepath.Join(b.rules.Dir, pattern)
		if !guard.IsGlob(pattern) || safefs.Plain.Stat(path).Exists() {
			candidates = append(candidates, path)
		}
	}
	if slices.Contains(scan.Closed, b.rules.Dir) {
		return nil, closed(b.rules.Dir)
	}
	found := slices.Clone(scan.Closed)
	for _, name := range candidates {
		if !b.rules.Hidden(name, false) && plan.Under(name, b.rules.Dir) {
			continue
		}
		path := b.resolve(name, originHide)
		// A planted symlink must not be able to hide the system's files or the whole project.
		reachable := b.writable(path) || plan.Under(path, b.rules.Dir) && (b.visible(path) || len(b.inCopies(path)) > 0)
		entry := safefs.Plain.Stat(path)
		dangling := !entry.Exists() && safefs.Plain.Stat(name).IsLink()
		if reachable && !dangling && !plan.Under(b.rules.Dir, path) && (!entry.IsDir() || b.rules.Hidden(name, true)) {
			found = append(found, path)
		}
	}
	slices.Sort(found)
	for _, path := range found {
		if !plan.UnderAny(path, b.found.Hidden) {
			b.found.Hidden = append(b.found.Hidden, path)
		}
	}
	return b.found.Hidden, nil
}

func (b *preparation) hide(paths []string) error {
	shown, err := b.fromGit(paths)
	if err != nil {
		return err
	}
	// Drop the policy's mounts from inside a hidden folder, which would otherwise lie on top of the mask.
	b.plan.Mounts = slices.DeleteFunc(b.plan.Mounts, func(m plan.Mount) bool {
		shows := m.Kind == plan.Copy || m.Source == m.Target
		return shows && slices.ContainsFunc(paths, func(path string) bool {
			return m.Source != path && plan.Under(m.Source, path)
		})
	})
	var present []string
	for _, path := range paths {
		targets := b.inCopies(path)
		if !slices.Contains(targets, path) {
			targets = append(targets, path)
		}
		for _, target := range targets {
			if source := shown[path]; source != "" {
				b.add(plan.Mount{Kind: plan.Read, Source: source, Target: target}, originHide)
			} else {
				b.add(plan.Mount{Kind: plan.Mask, Target: target}, originHide)
			}
		}
		if safefs.Plain.Stat(path).Exists() {
			present = append(present, path)
		}
	}
	b.announce(present, shown)
	return nil
}

// inCopies lists where a host path appears in the sandbox because of filesystem.copy.
func (b *preparation) inCopies(path string) (targets []string) {
	for _, m := range b.given {
		if m.Kind != plan.Copy || m.Source == "" || !plan.Under(path, m.Source) {
			continue
		}
		if target := m.Target + path[len(m.Source):]; plan.MountAt(b.given, target).Kind == plan.Copy {
			targets = append(targets, target)
		}
	}
	return targets
}

// announce names each hidden path at the first start that hides it.
func (b *preparation) announce(hidden []string, shown map[string]string) {
	if len(hidden) == 0 || b.dryRun {
		return
	}
	file := b.store.Path("announced")
	told, _ := safefs.LoadTable(file) // if it is lost, the user hears it again
	var news, tracked []string
	for _, path := range hidden {
		if told[path] == "" {
			news = append(news, path)
			told[path] = "1"
			if shown[path] != "" {
				tracked = append(tracked, path)
			}
		}
	}
	if len(news) == 0 {
		return
	}
	_ = told.Save(file)
	remark := ""
	if len(tracked) > 0 {
		remark = "; for " + b.rules.Names(tracked) + " the sandbox sees what git has"
	}
	b.notes = append(b.notes, b.rules.HiddenNote(news, remark))
}
