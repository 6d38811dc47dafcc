// Package changes says what a run has changed in the writable folders, and takes that back. It runs as the user, and
// knows nothing about backends or the policy language.
package changes

import (
	"fmt"
	"strings"

	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/snapshot"
)

// The values of File.Change.
const (
	Added    = "added"
	Modified = "modified"
	Deleted  = "deleted"
)

// List is a set of changes, as `changes --json` prints it. Its paths are relative to the project, or absolute outside.
type List struct {
	// Files has the protected paths first.
	Files      []File `json:"files"`
	Refs       []Ref  `json:"refs"`
	NotCovered []Gap  `json:"not_covered"`
	// Elsewhere lists the paths of refs and of git's files that changed, but cannot be traced to the run's worktree.
	Elsewhere []string `json:"elsewhere,omitempty"`
}

// File is the change to a file, a symlink or an empty folder.
type File struct {
	Path      string `json:"path"`
	Change    string `json:"change"`
	Protected bool   `json:"protected"`
	Conflict  bool   `json:"conflict,omitempty"`
}

// Ref is the change to one of git's refs. Before and After are an object name, "ref: " and another ref, or empty.
type Ref struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
	// Repository is the git folder.
	Repository string `json:"repository"`
	// Count is the number of new commits, and Commits lists the newest of them.
	Count    int          `json:"commit_count"`
	Commits  []git.Commit `json:"-"`
	Conflict bool         `json:"conflict,omitempty"`
}

// Gap is a file or folder whose content the snapshots do not have.
type Gap struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Changed is true if it was there at the start, and is known to have changed or gone. Nothing is known of what
	// happened inside a folder.
	Changed bool `json:"changed"`
	// Created is true if it was not there at the start.
	Created bool `json:"created"`
}

func (r Ref) String() string {
	line := fmt.Sprintf("%s: %s -> %s", text.Line(r.Name), git.Short(r.Before), git.Short(r.After))
	if r.Count > 0 {
		line += " (" + text.Count(r.Count, "commit") + ")"
	}
	if r.Repository != ".git" {
		line += " in " + text.Line(r.Repository)
	}
	return line
}

func (g Gap) String() string { return fmt.Sprintf("%s (%s)", text.Line(g.Path), g.Reason) }

// CanBeRemoved reports whether it is new, and of the kind that undo removes if it is a container's.
func (g Gap) CanBeRemoved() bool { return g.Created && g.Reason == snapshot.Unreadable.String() }

// Count sums up the changes. Its Summary is empty if there are none.
func (l List) Count() *record.Changes {
	const mostBranches = 3
	counted := &record.Changes{Files: len(l.Files), Refs: len(l.Refs)}
	var parts []string
	if len(l.Files) > 0 {
		parts = append(parts, text.Count(len(l.Files), "file")+" changed")
	}
	named, others := 0, 0
	for _, ref := range l.Refs {
		counted.Commits += ref.Count
		branch, isBranch := strings.CutPrefix(ref.Name, git.BranchPrefix)
		if ref.Count > 0 && named < mostBranches {
			named++
			parts = append(parts, fmt.Sprintf("%s on %.60s", text.Count(ref.Count, "commit"), text.Line(branch)))
		} else if isBranch || ref.Name != "HEAD" && !strings.HasPrefix(ref.Name, "refs/remotes/") {
			others++
		}
	}
	switch {
	case others > 0 && named > 0:
		parts = append(parts, text.Count(others, "other ref")+" changed")
	case others > 0 || len(parts) == 0 && len(l.Refs) > 0:
		parts = append(parts, text.Count(len(l.Refs), "ref")+" changed")
	}
	counted.Summary = strings.Join(append(parts, sumUpGaps(l.NotCovered)...), ", ")
	return counted
}

// sumUpGaps leaves out new ignored folders, which most builds make.
func sumUpGaps(gaps []Gap) (parts []string) {
	var created, lost []string
	for _, gap := range gaps {
		if gap.Changed {
			lost = append(lost, gap.Path)
		} else if gap.Created && gap.Reason != snapshot.Ignored.String() {
			created = append(created, gap.String())
		}
	}
	if len(created) > 0 {
		parts = append(parts, fmt.Sprintf("created %.200s", text.Names(created)))
	}
	if len(lost) > 0 {
		parts = append(parts, fmt.Sprintf("changed or removed without a snapshot: %.200s", text.Names(lost)))
	}
	return parts
}
