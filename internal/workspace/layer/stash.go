package layer

import (
	"slices"
	"strings"

	"sbx/internal/workspace/git"
)

func stashIDs(stashes git.Stashes) (ids []string) {
	for _, stash := range stashes.List() {
		ids = append(ids, stash.ID)
	}
	return ids
}

// baseStashes returns the stashes at the start of the run, as far as they are known.
func (r *repository) baseStashes(host git.Stashes) []string {
	if atStart := r.about[r.key(stashesKey, r.gitDir)]; atStart != "" {
		return strings.Fields(atStart)
	}
	if r.IsUsers(r.gitDir+"/"+git.StashLog) || r.IsUsers(r.gitDir+"/"+git.TablesList) {
		return nil
	}
	return stashIDs(host)
}

// mergeStashes drops the stashes that the sandbox has dropped, and puts its new ones on top of the user's.
func (r *repository) mergeStashes(ref *Ref) {
	ref.New = ref.Old
	ours, readable := git.ReadStashes(git.OnDisk(r.access, r.gitDir), ref.Old)
	theirs, complete := git.ReadStashes(gitView{r.Overlay, r.gitDir}, ref.Held)
	base, held, host := r.baseStashes(ours), stashIDs(theirs), stashIDs(ours)
	merged := slices.DeleteFunc(ours.List(), func(stash git.Stash) bool {
		return complete && slices.Contains(base, stash.ID) && !slices.Contains(held, stash.ID)
	})
	for _, stash := range theirs.List() {
		fits := r.hashSize == 0 || len(stash.ID) == 2*r.hashSize
		if fits && !slices.Contains(base, stash.ID) && !slices.Contains(host, stash.ID) {
			merged = append(merged, stash)
		}
	}
	// A killed apply may have written the list, and not yet the ref.
	stashes := git.JoinStashes(merged)
	if readable && (stashes != ours || stashes.Top() != ref.Old && stashes.Top() == ref.Held) {
		ref.New, ref.OldStashes, ref.NewStashes = stashes.Top(), ours, stashes
	}
}
