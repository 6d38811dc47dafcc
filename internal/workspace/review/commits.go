package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
)

const maxCommits = 20

// describeGit summarizes the changes to a repository.
func (h *Held) describeGit(gitDir string, items []Item) (lines []string) {
	access := h.layer.Access()
	name := "git: " + text.Line(h.Rel(gitDir)) + ": "
	if items[0].Protected != "" {
		name = "PROTECTED: " + name
	}
	exists := access.Stat(gitDir + "/HEAD").Exists()
	if exists && !h.overlay.Survives(gitDir) {
		return []string{name + "the repository is deleted" + conflictMark(items...)}
	}
	describe := func(update git.RefUpdate, held, mark string) {
		line := fmt.Sprintf("%s%s: %s -> %s", name, text.Line(update.Name), short(update.Old), short(update.New))
		lines = append(lines, line+mark)
		if strings.HasPrefix(update.Name, "refs/heads/") && len(lines) < 10*maxCommits {
			lines = append(lines, h.newCommits(gitDir, held)...)
		}
	}
	var others []Item
	for _, item := range items {
		if item.Ref != nil {
			describe(item.Ref.RefUpdate, item.Ref.Held, mark(item))
		} else if !item.New.IsDir() && !item.Old.IsDir() {
			others = append(others, item)
		}
	}
	if !exists {
		refs, _ := h.overlay.Refs(gitDir) // its files are counted below in any case
		for _, ref := range slices.Sorted(maps.Keys(refs)) {
			describe(git.RefUpdate{Name: ref, New: refs[ref]}, refs[ref], "")
		}
	}
	if len(others) > 0 {
		count := text.Count(len(others), "internal file")
		lines = append(lines, name+count+", such as objects and the index"+conflictMark(others...))
	}
	return lines
}

func mark(item Item) string {
	if item.Merged && !item.Conflict {
		return " (merged with the host's changes)"
	}
	return conflictMark(item)
}

func short(value string) string {
	switch {
	case value == "":
		return "none"
	case git.IsObjectName(value):
		return value[:7]
	}
	return text.Line(fmt.Sprintf("%.100s", strings.TrimPrefix(value, git.Symbolic)))
}

// newCommits lists the commits up to tip that no ref on the host reaches.
func (h *Held) newCommits(gitDir, tip string) (lines []string) {
	common := git.CommonDir(h.layer.Access(), gitDir)
	host, _ := git.ReadRefs(git.OnDisk(h.layer.Access(), common)) // without them, more commits are listed
	objects := []string{common + "/objects", h.overlay.Upper(common + "/objects")}
	known := slices.Collect(maps.Values(host))
	commits, count, err := git.NewCommits(h.overlay.ScratchDir(), objects, tip, known, maxCommits)
	if err != nil {
		return []string{"  its commits cannot be read"}
	}
	for _, commit := range commits {
		lines = append(lines, fmt.Sprintf("  %s %s", short(commit.ID), text.Line(fmt.Sprintf("%.100s", commit.Subject))))
	}
	if count > len(commits) {
		lines = append(lines, fmt.Sprintf("  and %d more", count-len(commits)))
	}
	return lines
}
