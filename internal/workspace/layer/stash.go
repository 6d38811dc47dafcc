package layer

import (
	"cmp"
	"slices"
	"strings"

	"sbx/internal/workspace/git"
)

// listStashes gives a change to git.StashRef the list that goes with it, if the repository has reftables. With both,
// the user has changed the stashes too, and the sandbox's go on top.
func (r *repository) listStashes(ref *Ref, both bool) {
	host := git.OnDisk(r.access, r.gitDir)
	if !git.UsesReftable(host) {
		return
	}
	theirs, complete := git.ReadStashes(gitView{r.Overlay, r.gitDir})
	if complete && !both {
		ref.Stashes = &theirs
		return
	}
	all, _ := git.ReadStashes(host) // its tables have just been read
	for _, stash := range theirs {
		if !slices.ContainsFunc(all, func(ours git.Stash) bool { return ours.ID == stash.ID }) {
			all = append(all, stash)
		}
	}
	if len(all) > 0 {
		ref.New, ref.Stashes = all[len(all)-1].ID, &all
	}
}

// mergeStashLog puts the sandbox's stashes on top of the user's, in the files format.
func (r *repository) mergeStashLog(ref *Ref) error {
	log := r.stashLog
	if log == nil {
		return nil
	}
	ours, _ := r.access.Read(log.Path, git.MaxMergeSize) // the user may have dropped the last one
	theirs, _ := r.access.Read(log.Held, git.MaxMergeSize)
	merged, top := string(ours), ref.Old
	for line := range strings.Lines(string(theirs)) {
		fields := strings.SplitN(line, " ", 3)
		if len(fields) == 3 && git.IsObjectName(fields[1]) && !strings.Contains(string(ours), " "+fields[1]+" ") {
			merged += cmp.Or(top, strings.Repeat("0", len(fields[1]))) + line[len(fields[0]):]
			top = fields[1]
		}
	}
	if merged == string(ours) {
		// Either the sandbox has no stash of its own, or a killed apply has written the log and not yet the ref.
		lines := strings.Split(strings.TrimSpace(merged), "\n")
		if !strings.Contains(lines[len(lines)-1], " "+ref.New) {
			ref.New = ref.Old
		}
		return nil
	}
	ref.New = top
	err := r.holdMerged(log, log.New.Perm(), strings.NewReader(merged))
	r.changes = append(r.changes, *log)
	return err
}
