package changes

import (
	"slices"

	"sbx/internal/workspace/jobfiles"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// dropJobFiles leaves out the output and the id files that sbx has written, for this run or for one beside it.
func (r *Run) dropJobFiles() {
	if len(r.delta.Changes)+len(r.gaps) == 0 {
		return
	}
	ours := jobfiles.Load(r.state, func(id string) bool { return id == r.run.ID || monitor.Running(r.state, id) })
	r.delta.Changes = slices.DeleteFunc(r.delta.Changes, func(c snapshot.Change) bool {
		return ours.Has(c.Path, safefs.Entry{Mode: c.After.Mode, Inode: c.After.Inode, Ctime: c.After.Ctime})
	})
	r.gaps = slices.DeleteFunc(r.gaps, func(g snapshot.Gap) bool { return ours.Has(g.Path, safefs.Plain.Stat(g.Path)) })
}
