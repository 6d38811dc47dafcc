package monitor

import (
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/safefs"
)

// isRelayed reports whether the file at a path is one to which sbx writes the command's output, under a name that the
// user did not give it. The kernel says that the host writes it, but the sandbox has chosen the name and the content.
func (p *project) isRelayed(path string) bool {
	return slices.ContainsFunc(p.plan.Guard.Relayed, func(r plan.Relayed) bool {
		if r.Path == path {
			return false
		}
		entry := safefs.Plain.Stat(path)
		return entry.Unknown() || entry.Device == r.Device && entry.Inode == r.Inode
	})
}
