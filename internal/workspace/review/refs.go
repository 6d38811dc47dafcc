package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
)

// writeRefs updates the refs of each repository, after making backups of those whose commits would be lost.
func (h *Held) writeRefs(items []*Item, done *Applied) error {
	access := h.layer.Access()
	byGitDir := map[string][]*Item{}
	for _, gitDir := range h.overlay.Locked() { // even without an update, this removes the locks of a killed apply
		if access.Stat(gitDir).IsDir() {
			byGitDir[gitDir] = nil
		}
	}
	for _, item := range items {
		if item.Ref != nil {
			byGitDir[item.Ref.GitDir] = append(byGitDir[item.Ref.GitDir], item)
		}
	}
	for _, gitDir := range slices.Sorted(maps.Keys(byGitDir)) {
		err := h.backUp(gitDir, byGitDir[gitDir], done)
		var updates []git.RefUpdate
		for _, item := range byGitDir[gitDir] {
			updates = append(updates, item.Ref.RefUpdate)
		}
		if err == nil {
			err = git.UpdateRefs(access, gitDir, updates)
		}
		if err != nil {
			return fmt.Errorf("cannot update the refs in %s: %w", h.Rel(gitDir), err)
		}
	}
	return nil
}

// backUp keeps the old value of a ref if no other ref would reach it, or if --overwrite moves the ref off it.
func (h *Held) backUp(gitDir string, items []*Item, done *Applied) error {
	if len(items) == 0 {
		return nil
	}
	access := h.layer.Access()
	common := git.CommonDir(access, gitDir)
	after, err := git.ReadRefs(git.OnDisk(access, common))
	if err != nil {
		return err
	}
	for _, item := range items {
		after[item.Ref.Name] = item.Ref.New
	}
	// A fetch or a checkout drops these without a word, so they keep nothing safe.
	maps.DeleteFunc(after, func(name, _ string) bool { return name == "HEAD" || isRemote(name) })
	var backups []git.RefUpdate
	var notes []string
	for _, item := range items {
		ref := item.Ref
		for _, dropped := range ref.OldStashes.Without(ref.NewStashes) {
			backup := git.Backup(ref.Name, dropped)
			backups = append(backups, backup)
			const note = "the sandbox dropped your stash %s; it is kept as %s"
			notes = append(notes, fmt.Sprintf(note, git.Short(dropped), backup.Name))
		}
		if !git.IsObjectName(ref.Old) || isRemote(ref.Name) || ref.Name == git.StashRef {
			continue
		}
		keepers := []string{ref.New}
		if !item.Conflict {
			keepers = slices.AppendSeq(keepers, maps.Values(after))
		}
		if !h.isLost(common, ref.Old, keepers) {
			continue
		}
		backup := git.Backup(ref.Name, ref.Old)
		backups = append(backups, backup)
		const note = "%s no longer has your commits up to %s; they are kept as %s"
		notes = append(notes, fmt.Sprintf(note, h.refName(item), git.Short(ref.Old), text.Line(backup.Name)))
	}
	if len(backups) == 0 {
		return nil
	}
	if err := git.UpdateRefs(access, common, backups); err != nil {
		return err
	}
	done.Notes = append(done.Notes, notes...)
	return nil
}

func isRemote(ref string) bool { return strings.HasPrefix(ref, "refs/remotes/") }

// isLost reports whether none of the keepers reaches a commit. In doubt, it says yes.
func (h *Held) isLost(common, commit string, keepers []string) bool {
	if slices.Contains(keepers, commit) {
		return false
	}
	scratch, err := git.NewScratch(h.overlay.ScratchDir(), len(commit)/2, common+"/objects")
	if err != nil {
		return true
	}
	defer scratch.Close()
	_, count, err := scratch.NewCommits(commit, keepers, 0)
	return err != nil || count > 0
}

// refName names a ref for a message, with its repository unless that is the project's own.
func (h *Held) refName(item *Item) string {
	name := strings.TrimPrefix(strings.TrimPrefix(item.Path, item.Ref.GitDir+"/"), "refs/heads/")
	if item.Ref.GitDir != h.Dir()+"/.git" {
		name += " in " + h.Rel(item.Ref.GitDir)
	}
	return text.Line(name)
}

func (h *Held) noteOnRef(item *Item) []string {
	switch ref := item.Ref; {
	case item.Merged:
		const note = "%s had new commits on both sides, so it is now at the merge commit %s"
		return []string{fmt.Sprintf(note, h.refName(item), git.Short(ref.New))}
	case item.Path != ref.GitDir+"/"+ref.Name:
		const note = "the sandbox's %s is kept as %s, because its name clashes with one of your refs"
		return []string{fmt.Sprintf(note, h.refName(item), text.Line(ref.Name))}
	}
	return nil
}
