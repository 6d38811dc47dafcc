package changes

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// request asks to take back a delta: that of a run, or of an entry of the trash.
type request struct {
	state layer.Store
	store *snapshot.Store
	rules *rules.Rules
	// hiding says which files are hidden. The trash has no policy, so an entry passes on the rules of its run.
	hiding *rules.Rules
	delta  snapshot.Delta
	// ended is about when the delta was made, in nanoseconds.
	ended int64
	// reason is for the trash, and follows "cannot" in an error.
	reason string
	// named lists absolute paths. Without any, everything is taken back.
	named     []string
	overwrite bool
	// guarded says that a protected file is written only if it is named.
	guarded bool
	// unsure says that the delta may include the user's later work.
	unsure bool
	// unsound holds those of git's new objects that must not stay.
	unsound map[string]bool
	// cameIn, if set, reports whether a file existed before the delta, but where no snapshot has it.
	cameIn func(path string) bool
	// isUsers, if set, reports whether only the user can have made a change.
	isUsers func(snapshot.Change) bool
	// oldGaps lists what a run's first snapshot lacks, and gaps those that are new or have changed.
	oldGaps, gaps []snapshot.Gap
	// filled lists the paths below which an After is the present state, and not that at the end.
	filled []string
	// otherBranches holds the paths of the branches that other worktrees have checked out now.
	otherBranches map[string]bool
}

func (r request) selects(path string) bool { return len(r.named) == 0 || plan.UnderAny(path, r.named) }

// isLater reports whether a change's After is newer than the delta.
func (r request) isLater(c snapshot.Change) bool {
	return c.After.HasContent() && c.After.Ctime > r.ended && plan.UnderAny(c.Path, r.filled)
}

func (r request) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.rules.Dir, path)
}

func (r *Run) request(named []string, overwrite bool) (wanted request, err error) {
	wanted = request{
		state: r.state, store: r.store, rules: r.rules, reason: "undo " + r.run.ID, named: named, overwrite: overwrite,
		ended: r.end.Began, guarded: r.run.Shared, unsure: r.Unfinished, cameIn: r.cameIn(), isUsers: r.isUsers,
	}
	wanted.otherBranches = r.otherBranches()
	for _, root := range r.run.Moved() {
		concerned := func(c snapshot.Change) bool { return plan.Under(c.Path, root) && wanted.selects(c.Path) }
		if !overwrite && slices.ContainsFunc(r.delta.Changes, concerned) {
			return wanted, movedError(wanted.reason, root)
		}
	}
	wanted.hiding, wanted.gaps, wanted.filled = r.rules, r.gaps, r.filled
	if wanted.oldGaps, err = r.store.Gaps(r.run.Start); err == nil {
		wanted.delta, err = r.withSpareObjects(r.withNamed(named))
	}
	if err == nil {
		wanted.unsound, err = r.unsoundObjects(wanted)
	}
	if err != nil {
		err = fmt.Errorf("cannot %s: %w", wanted.reason, err)
	}
	return wanted, err
}

// cameIn returns the test for whether a file is older than the run, but not in its first snapshot under any name.
func (r *Run) cameIn() func(path string) bool {
	recorded := sync.OnceValue(func() map[uint64]bool {
		inodes := map[uint64]bool{}
		for root, e := range r.run.Start.Roots {
			inodes[e.Inode] = true
			// A listing that cannot be read only makes undo keep more.
			_ = r.store.Walk(r.run.Start, root, func(_ string, e snapshot.Entry) { inodes[e.Inode] = true })
		}
		return inodes
	})
	return func(path string) bool {
		id, entry := safefs.Plain.Identify(path), safefs.Plain.Stat(path)
		return entry.IsFile() && !entry.Linked && id.Birth != 0 && id.Birth < r.run.Start.Began && !recorded()[id.Inode]
	}
}

// isUsers reports whether a change is to a hidden file in its place, which the sandbox could only have moved away.
func (r *Run) isUsers(c snapshot.Change) bool {
	return plan.UnderAny(c.Path, r.rules.Found.Hidden) && c.After.HasContent() && c.Before.HasContent() &&
		!slices.ContainsFunc(r.delta.Changes, func(other snapshot.Change) bool {
			return other.Path != c.Path && other.After.Inode == c.Before.Inode && other.After.Same(c.Before)
		})
}
