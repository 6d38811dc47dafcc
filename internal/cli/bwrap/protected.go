package bwrap

import (
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

// withProtectedFiles returns the plan's mounts, and a read-only one for each single file that is protected by default.
// The plan has none for those, because sbx sets their changes aside at the end of a run, which the script cannot do.
func withProtectedFiles(p *plan.Plan) []plan.Mount {
	mounts := slices.Clone(p.Mounts)
	protection := rules.New(p.Project.Dir, p.Guard)
	for _, path := range defaultPaths(p.Guard.Found.Roots) {
		file := paths.Real(path)
		below := plan.MountAt(mounts, file)
		writable := below.Kind == plan.Write && below.Source == below.Target
		if writable && safefs.Plain.Stat(file).IsFile() && !protection.Excepted(path) {
			mounts = append(mounts, plan.Mount{Kind: plan.Redirect, Target: file, Origin: plan.Origin{File: "protect"}})
		}
	}
	return mounts
}

// defaultPaths lists what rules.DefaultProtect matches in the writable folders, and the hooks of their repositories,
// which may be symlinks to ordinary files.
func defaultPaths(roots []string) (found []string) {
	for _, root := range roots {
		for _, pattern := range append(slices.Clone(rules.DefaultProtect), ".git/hooks/*") {
			dir := filepath.Join(root, filepath.Dir(pattern))
			names, _ := safefs.Plain.Names(paths.Real(dir)) // most of these folders do not exist
			for _, name := range names {
				if doublestar.MatchUnvalidated(filepath.Base(pattern), name) {
					found = append(found, filepath.Join(dir, name))
				}
			}
		}
	}
	return found
}
