package changes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// Undo is a plan to take changes back.
type Undo struct {
	// List has the changes that it takes back and, marked as conflicts, those that it leaves.
	List List
	// Folders sums up the changes in the folders of containers. List does not have those.
	Folders []Folder
	// Repositories lists the git folders in which it restores more than the refs, such as the index.
	Repositories []string
	// Unnamed lists the protected paths that it leaves because they were not named. Their earlier versions may be
	// another sandbox's.
	Unnamed []string
	// OnlyCopies lists the files that it leaves because they came from where no snapshot has them, and Lost those
	// whose earlier versions are missing from the store.
	OnlyCopies, Lost []string
	// Users lists the hidden files that it leaves because only the user can have changed them, and Elsewhere the paths
	// of what it leaves in git because it may be another worktree's.
	Users, Elsewhere []string
	// OutOfReach lists the containers' files that it leaves because it was not planned in an owners.Job, and Whole
	// their folders that it leaves because it could take back only a part.
	OutOfReach []string
	Whole      []KeptFolder
	// Reowned counts the paths at which it only puts back the owner.
	Reowned int
	// Overwritten counts the later changes that it takes back too.
	Overwritten int
	// Backups lists the refs that it makes for the commits among those.
	Backups []string

	request request
	plan    *reversal
}

// PlanUndo finds out how to put the absolute paths, or everything, back as they were at the start. It changes nothing.
func (r *Run) PlanUndo(named []string, overwrite bool) (*Undo, error) {
	id := r.run.ID
	switch {
	case r.Running:
		return nil, fail.New(fail.Failed, "cannot undo %s while it runs", id).
			WithHint("stop it first: sbxctl stop %s", id)
	case r.Unfinished && !overwrite:
		const format = "%s ended without a last snapshot, so its changes cannot be told from later ones"
		return nil, fail.New(fail.Failed, format, id).
			WithHint("`sbxctl undo --overwrite %s` takes back all changes since it began", id)
	}
	wanted, err := r.request(named, overwrite)
	if err != nil {
		return nil, err
	}
	u, err := newUndo(wanted)
	if err != nil {
		return nil, err
	}
	u.Elsewhere = append(u.Elsewhere, r.elsewhere(named)...)
	all, err := r.List()
	for i, ref := range u.List.Refs {
		same := func(other Ref) bool { return other.Name == ref.Name && other.Repository == ref.Repository }
		if j := slices.IndexFunc(all.Refs, same); j >= 0 && all.Refs[j].After == ref.After {
			u.List.Refs[i].Count, u.List.Refs[i].Commits = all.Refs[j].Count, all.Refs[j].Commits
		}
	}
	for _, gap := range all.NotCovered {
		if u.request.selects(u.request.absolute(gap.Path)) {
			u.List.NotCovered = append(u.List.NotCovered, gap)
		}
	}
	return u, err
}

func movedError(action, dir string) error {
	const format = "cannot %s: the folder that was at %s has been moved or removed"
	return fail.New(fail.NotFound, format, action, text.Line(dir)).
		WithHint("move it back, or add --overwrite to restore the files at that path anyway")
}

func newUndo(wanted request) (*Undo, error) {
	access := safefs.Force()
	defer access.Close()
	p, err := newReversal(wanted, access)
	if err != nil {
		return nil, fmt.Errorf("cannot %s: %w", wanted.reason, err)
	}
	u := &Undo{request: wanted, plan: p, List: List{Files: []File{}, Refs: []Ref{}, NotCovered: []Gap{}}}
	u.describe()
	return u, nil
}

func (u *Undo) describe() {
	rules, p := u.request.rules, u.plan
	var changes []snapshot.Change
	conflicts := map[string]bool{}
	for _, s := range p.steps {
		switch s.verdict {
		case unnamed:
			u.Unnamed = append(u.Unnamed, rules.Rel(s.Path))
		case lost:
			u.Lost = append(u.Lost, rules.Rel(s.Path))
			gap := Gap{Path: rules.Rel(s.Path), Reason: "missing from the store", Changed: true}
			u.List.NotCovered = append(u.List.NotCovered, gap)
		case users:
			u.Users = append(u.Users, rules.Rel(s.Path))
		case onlyCopy:
			u.OnlyCopies = append(u.OnlyCopies, rules.Rel(s.Path))
			gap := Gap{Path: rules.Rel(s.Path), Reason: "moved in from elsewhere"}
			u.List.NotCovered = append(u.List.NotCovered, gap)
		case conflict:
			conflicts[s.Path] = true
			if s.GitDir != "" && !isProtected(rules, s.Change) {
				s.GitDir = "" // so that it is listed
			}
			changes = append(changes, s.Change)
		case due:
			changes = append(changes, s.Change)
			if s.GitDir != "" && !slices.Contains(u.Repositories, rules.Rel(s.GitDir)) {
				u.Repositories = append(u.Repositories, rules.Rel(s.GitDir))
			}
			if s.overwrites && !s.now.IsDir() {
				u.Overwritten++
			}
		case reown:
			u.Reowned++
		case leave, elsewhere:
		}
	}
	for _, path := range slices.Sorted(maps.Keys(p.outOfReach)) {
		u.OutOfReach = append(u.OutOfReach, rules.Rel(path))
	}
	u.Whole = p.whole
	changes, u.Folders = p.sumUpFolders(listed(rules, changes), conflicts)
	for _, c := range changes {
		file := describeFile(rules, c)
		file.Conflict = conflicts[c.Path]
		u.List.Files = append(u.List.Files, file)
	}
	for _, backups := range p.backups() {
		for _, backup := range backups {
			u.Backups = append(u.Backups, backup.Name)
		}
	}
	for _, s := range p.refs {
		ref := describeRef(rules, s.RefChange)
		ref.Conflict = s.verdict == conflict
		if s.verdict == due && s.now != s.New {
			ref.After = s.now
			u.Overwritten++
		}
		if s.verdict == elsewhere && strings.HasPrefix(s.Name, git.BranchPrefix) {
			u.Elsewhere = append(u.Elsewhere, rules.Rel(refPath(s.RefChange)))
		} else if s.verdict == due || s.verdict == conflict {
			u.List.Refs = append(u.List.Refs, ref)
		}
	}
}

// Empty reports whether there is nothing to write.
func (u *Undo) Empty() bool { return len(u.plan.due()) == 0 }

// KeepsContainers reports whether it leaves any of the containers' files.
func (u *Undo) KeepsContainers() bool { return len(u.OutOfReach)+len(u.Whole) > 0 }

// Conflicts counts the files and refs that it leaves because they have changed since.
func (u *Undo) Conflicts() (count int) {
	for _, file := range u.List.Files {
		if file.Conflict {
			count++
		}
	}
	for _, ref := range u.List.Refs {
		if ref.Conflict {
			count++
		}
	}
	return count
}

// Do carries out the plan, unless the files have changed in a way that alters it. It returns the entry of the trash
// that has what was replaced, if there is one, even after an error.
func (u *Undo) Do() (trashEntry string, err error) {
	lock, err := u.request.store.LockWrites()
	if err != nil {
		return "", fmt.Errorf("cannot %s: %w", u.request.reason, err)
	}
	defer lock.Close()
	access := safefs.Force()
	defer access.Close()
	p, err := newReversal(u.request, access)
	if err == nil && !slices.Equal(p.due(), u.plan.due()) {
		return "", fail.New(fail.Failed, "nothing was changed, because the files are no longer as they were shown").
			WithHint("run the same command again")
	}
	if err == nil {
		err = p.keepHidden()
	}
	if err == nil {
		trashEntry, err = p.saveToTrash()
	}
	if err == nil {
		err = p.writeAndFollow()
	}
	if err == nil {
		u.request.store.Finished(trashEntry)
	}
	if err != nil && fail.From(err).Hint == "" {
		err = fail.New(fail.Failed, "cannot %s: %s", u.request.reason, text.Line(err.Error())).
			WithHint("nothing is lost: fix that, then run the same command again to finish")
	}
	return trashEntry, err
}
