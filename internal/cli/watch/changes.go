package watch

import (
	"path/filepath"
	"strings"
	"time"

	"sbx/internal/model/text"
	"sbx/internal/workspace/changes"
	"sbx/internal/workspace/git"
)

// A page of Changes has at most this many files, and as many refs and gaps.
const pageSize = 100

// Changes is one page of what a run has changed. Its strings have been escaped with text.Line.
type Changes struct {
	// Files has the held ones first, and the protected ones first among those and among the rest.
	Files []File `json:"files"`
	// From is the index of the first of Files among the Matching ones.
	From     int `json:"from"`
	Matching int `json:"matching"`
	PageSize int `json:"page_size"`

	Refs     []Ref         `json:"refs"`
	MoreRefs int           `json:"more_refs"`
	Gaps     []changes.Gap `json:"gaps"`
	MoreGaps int           `json:"more_gaps"`

	Held    Totals `json:"held"`
	Written Totals `json:"written"`
	// Age is the number of seconds since the files were read.
	Age int `json:"age"`
	// Problems says what could not be read.
	Problems []string `json:"problems"`
	// NoSnapshot is true for a live run of which it is not known what it wrote.
	NoSnapshot bool `json:"no_snapshot"`
	// Unfinished is true if it ended without a last snapshot, so that later changes are listed too.
	Unfinished bool `json:"unfinished"`
}

// Totals counts either the held changes, or those that a live run has written to the host.
type Totals struct {
	// Any is true if there is something to act on, even if it is not listed.
	Any       bool `json:"any"`
	Files     int  `json:"files"`
	Protected int  `json:"protected"`
	Conflicts int  `json:"conflicts"`
	Undone    int  `json:"undone"`
	// ConflictPaths names a few of the held conflicts.
	ConflictPaths string `json:"conflict_paths"`
	// AllUndone is true if an undo has nothing left to take back, in git either.
	AllUndone bool `json:"all_undone"`
}

// Target names one file's change in a request.
type Target struct {
	// Key is the absolute path. JSON encodes it as base64, so a name that is not UTF-8 survives.
	Key  []byte `json:"key"`
	Held bool   `json:"held"`
}

// File is the change to one path.
type File struct {
	Target
	changes.File
	// Undone is true if what a live run wrote is back as it was. Conflict says that it has changed in another way.
	Undone bool `json:"undone"`
	// Stamp changes when the file's patch may have.
	Stamp string `json:"stamp"`
}

// Ref is the change to one of git's refs, with its commits.
type Ref struct {
	changes.Ref
	Commits []git.Commit `json:"commits"`
}

// Changes returns a page of a run's changes. It starts at the index from, among the files whose path contains filter.
func (b *Board) Changes(id, filter string, from int) (page Changes, err error) {
	err = b.withListing(id, func(l *listing) error {
		page = l.page(filter, from)
		page.Age = int(time.Since(l.readAt).Seconds())
		for i, file := range page.Files {
			page.Files[i].Stamp = l.stamp(file.Target)
		}
		return nil
	})
	return page, err
}

// add takes a list of the project in dir into the changes, and counts it.
func (c *Changes) add(list changes.List, dir string, held bool) Totals {
	totals := Totals{Any: len(list.Files)+len(list.Refs) > 0, Files: len(list.Files)}
	for _, file := range list.Files {
		path := file.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		file.Path = text.Line(file.Path)
		c.Files = append(c.Files, File{Target: Target{[]byte(path), held}, File: file})
		if file.Protected {
			totals.Protected++
		}
	}
	for _, ref := range list.Refs {
		c.Refs = append(c.Refs, escapeRef(ref))
	}
	for _, gap := range list.NotCovered {
		gap.Path, gap.Reason = text.Line(gap.Path), text.Line(gap.Reason)
		c.Gaps = append(c.Gaps, gap)
	}
	return totals
}

func escapeRef(ref changes.Ref) Ref {
	for _, field := range []*string{&ref.Name, &ref.Before, &ref.After, &ref.Repository} {
		*field = text.Line(*field)
	}
	commits := make([]git.Commit, len(ref.Commits))
	for i, commit := range ref.Commits {
		commits[i] = git.Commit{ID: text.Line(commit.ID), Subject: text.Line(commit.Subject)}
	}
	ref.Commits = nil
	return Ref{ref, commits}
}

// page cuts one page out of all changes. If from is past the end, that is the last page.
func (c Changes) page(filter string, from int) Changes {
	if filter = strings.ToLower(filter); filter != "" {
		all := c.Files
		c.Files = nil
		for _, file := range all {
			if strings.Contains(strings.ToLower(file.Path), filter) {
				c.Files = append(c.Files, file)
			}
		}
	}
	c.Matching, c.PageSize = len(c.Files), pageSize
	c.From = max(min(from, (c.Matching-1)/pageSize*pageSize), 0)
	c.Files, _ = firstPage(c.Files[c.From:])
	c.Refs, c.MoreRefs = firstPage(c.Refs)
	c.Gaps, c.MoreGaps = firstPage(c.Gaps)
	c.Problems, _ = firstPage(c.Problems)
	return c
}

// firstPage returns a copy that is never nil, and the number of items that are left out.
func firstPage[T any](all []T) (page []T, more int) {
	page = append([]T{}, all[:min(len(all), pageSize)]...)
	return page, len(all) - len(page)
}
