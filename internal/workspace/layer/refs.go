package layer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// Ref is a change to one ref, however the repository stores it.
type Ref struct {
	git.RefUpdate
	GitDir string
	// Held is the sandbox's value. It is not New if the change is a merge.
	Held string
}

func (r *Ref) changes() bool { return r.New != r.Old || r.SetsStashes() }

// encodeRefs never returns "", which stands for refs that were not noted.
func encodeRefs(refs git.Refs) string {
	var lines strings.Builder
	for name, value := range refs {
		lines.WriteString(name + " " + value + "\n")
	}
	return lines.String() + "\n"
}

// baseRefs returns the refs at the start of the run or, if they were not noted, the host's.
func (o *Overlay) baseRefs(gitDir string) git.Refs {
	base := git.Refs{}
	atStart := o.about[o.key(refsKey, gitDir)]
	if atStart == "" {
		host, _ := git.ReadRefs(git.OnDisk(o.access, gitDir)) // the host may not have the repository
		maps.Copy(base, host)
	}
	for line := range strings.Lines(atStart) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), " "); found {
			base[name] = value
		}
	}
	return base
}

// baseUnknown reports whether baseRefs may be wrong about a ref.
func (r *repository) baseUnknown(name string) bool {
	began := r.about.Int("began")
	changed := func(name string) bool { return r.access.Stat(r.gitDir + "/" + name).ChangedSince(began) }
	return r.about[r.key(refsKey, r.gitDir)] == "" &&
		(changed(name) || changed("packed-refs") || changed(git.TablesList))
}

// Refs returns the refs of a git folder as the sandbox saw them.
func (o *Overlay) Refs(gitDir string) (git.Refs, error) {
	base := o.baseRefs(gitDir)
	refs, err := git.ReadRefsOver(gitView{o, gitDir}, base)
	if err != nil {
		return nil, err
	}
	// If the host has packed a loose ref since, the layer's packed-refs shows the value that the loose one had hidden.
	for line := range strings.Lines(o.about[o.key(looseKey, gitDir)]) {
		name, hidden, _ := strings.Cut(strings.TrimSpace(line), " ")
		path := gitDir + "/" + name
		if base[name] != "" && refs[name] == hidden && o.View(path) == path && !o.access.Stat(path).IsFile() {
			refs[name] = base[name]
		}
	}
	return refs, nil
}

// viewRefs is Refs for a caller to whom damaged refs are none, since they are not applied.
func (o *Overlay) viewRefs(gitDir string) git.Refs {
	refs, _ := o.Refs(gitDir)
	return refs
}

// shadowed returns what packed-refs has for each loose ref, which may be nothing.
func shadowed(gitDir string) git.Refs {
	hidden, files := git.Refs{}, git.OnDisk(safefs.Plain, gitDir)
	packed, _ := git.PackedRefs(files) // the caller has just read both
	names, _ := files.Below("refs")
	for _, name := range names {
		if git.ValidRef(name) {
			hidden[name] = packed[name]
		}
	}
	return hidden
}

// mergeRefs adds a change for each ref that the sandbox has changed.
func (r *repository) mergeRefs() error {
	if len(r.refFiles) == 0 {
		return nil
	}
	host, err := git.ReadRefs(git.OnDisk(r.access, r.gitDir))
	if err != nil {
		return fmt.Errorf("cannot read the refs in %s: %w", r.gitDir, err)
	}
	base := r.baseRefs(r.gitDir)
	held, err := r.Refs(r.gitDir)
	if err != nil {
		const note = "the sandbox damaged the refs in %s, so they are left out: %s"
		r.Notes = append(r.Notes, fmt.Sprintf(note, text.Line(r.gitDir), text.Line(err.Error())))
		return nil
	}
	r.hostLog, r.heldLog = git.Logs(git.OnDisk(r.access, r.gitDir)), git.Logs(gitView{r.Overlay, r.gitDir})
	after := maps.Clone(host)
	maps.Copy(after, held)
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(after)) {
		ref := &Ref{RefUpdate: git.RefUpdate{Name: name, Old: host[name], New: held[name]}, GitDir: r.gitDir}
		ref.Held = ref.New
		change := Change{Path: r.gitDir + "/" + name, Ref: ref}
		if err := r.decideRef(&change, base[name]); err != nil {
			return err
		}
		after[name] = ref.New
		if ref.changes() {
			changes = append(changes, change)
		}
	}
	maps.DeleteFunc(after, func(_, value string) bool { return value == "" })
	r.addRefs(changes, host, after.Clashes())
	return nil
}

// decideRef sets the value that a ref is to have, which is its old one if only the user has changed it.
func (r *repository) decideRef(change *Change, base string) (err error) {
	ref := change.Ref
	if r.about[r.key(settledKey, change.Path)] == refStamp(ref) || !r.plausible(ref) {
		ref.New = ref.Old
		return nil
	}
	unknown := r.baseUnknown(ref.Name)
	switch {
	case ref.Name == git.StashRef:
		r.mergeStashes(ref)
	case ref.New == ref.Old, unknown && ref.New == "", !unknown && ref.New == base, r.cameFromHost(ref):
		ref.New = ref.Old
	case unknown && ref.Old != "":
		err = r.mergeRef(change, "")
	case ref.Old != base:
		err = r.mergeRef(change, base)
	}
	return err
}

// cameFromHost reports whether the layer has a ref's value only because the host had it when the sandbox packed the
// refs: the sandbox has logged no move of its own. The ref may have been rewritten since, as in another worktree.
func (r *repository) cameFromHost(ref *Ref) bool {
	logsMayBeApplied := r.about[r.key(lockedKey, r.gitDir)] != ""
	if logsMayBeApplied || r.has(r.gitDir+"/"+ref.Name) {
		return false
	}
	onHost := map[string]bool{}
	for _, e := range r.hostLog(ref.Name) {
		onHost[e.Key()] = true
	}
	held := r.heldLog(ref.Name)
	return slices.ContainsFunc(held, func(e git.LogEntry) bool { return e.ID == ref.New }) &&
		!slices.ContainsFunc(held, func(e git.LogEntry) bool { return !onHost[e.Key()] })
}

func refStamp(ref *Ref) string { return "ref " + ref.Held }

// plausible is false for a value that would leave the host's repository broken.
func (r *repository) plausible(ref *Ref) bool {
	if git.IsObjectName(ref.New) {
		return r.hashSize == 0 || len(ref.New) == 2*r.hashSize
	}
	return ref.New != "" || ref.Name != "HEAD"
}

func (r *repository) addRefs(changes []Change, host git.Refs, clashes map[string]string) {
	entry := func(value string) safefs.Entry {
		if value == "" {
			return safefs.Entry{}
		}
		return safefs.Entry{Mode: unix.S_IFREG | 0o644, Size: int64(len(value))}
	}
	for _, change := range changes {
		ref := change.Ref
		if clashes[ref.Name] != "" && ref.Old == "" { // such as a/b from the sandbox, and a from the user
			ref.Name = "refs/sbx/" + r.ID + strings.TrimPrefix(ref.Name, "refs")
			ref.Old, ref.OldStashes, ref.NewStashes = host[ref.Name], "", ""
		}
		change.Old, change.New = entry(ref.Old), entry(ref.New)
		if ref.changes() {
			r.changes = append(r.changes, change)
		}
	}
}

// mergeRef decides about a ref that both sides have changed. base is "" if the ref is new, or its start is not known.
func (r *repository) mergeRef(change *Change, base string) error {
	ref := change.Ref
	isBranch := strings.HasPrefix(ref.Name, git.BranchPrefix)
	switch {
	case strings.HasPrefix(ref.Name, "refs/remotes/"):
		ref.New = ref.Old
		return nil
	case !git.IsObjectName(ref.Old) || !git.IsObjectName(ref.New) || !isBranch && ref.Name != "HEAD":
		change.Conflict = true
		return nil
	}
	if err := r.openScratch(); err != nil {
		return err
	}
	reaches := r.scratch.Reaches
	switch {
	case reaches(ref.Old, ref.New): // a conflict if the sandbox took commits off the branch
		if change.Conflict = reaches(base, ref.New); !change.Conflict {
			ref.New = ref.Old
		}
	case reaches(ref.New, ref.Old): // the sandbox built on the user's commits, unless the user took some off
		change.Conflict = reaches(base, ref.Old)
	case base != "" && (!reaches(ref.Old, base) || !reaches(ref.New, base)):
		change.Conflict = true // a merge would bring back the commits that one side has rewritten
	default:
		message := fmt.Sprintf("Merge sandbox %s into %s", r.ID, strings.TrimPrefix(ref.Name, git.BranchPrefix))
		merge, err := r.scratch.MergeCommits(ref.Old, ref.New, message)
		if err == nil {
			ref.New, change.Merged = merge, true
		} else if change.Conflict = errors.Is(err, git.ErrConflict); !change.Conflict {
			return err
		}
	}
	return nil
}
