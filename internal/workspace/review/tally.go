package review

import "sbx/internal/model/text"

// Tally counts changes as the user sees them.
type Tally struct {
	// Files and Folders exclude git's own, unless they are protected. Git is true if there is any of git's own.
	Files, Folders int
	Git            bool
}

func (t *Tally) add(item *Item) {
	t.Git = t.Git || item.GitDir != ""
	switch {
	case item.GitDir != "" && item.Protected == "":
	case item.New.IsDir() || !item.New.Exists() && item.Old.IsDir():
		t.Folders++
	default:
		t.Files++
	}
}

// Any reports whether a change has been counted.
func (t Tally) Any() bool { return t != Tally{} }

// Changes is a phrase such as "the changes to 2 files". It mentions folders only if there are no files.
func (t Tally) Changes() string {
	var phrase string
	switch {
	case t.Files > 0:
		phrase = "the changes to " + text.Count(t.Files, "file")
	case t.Folders > 0:
		phrase = "the changes to " + text.Count(t.Folders, "folder")
	case t.Git:
		return "the changes in git"
	default:
		return "no changes"
	}
	if t.Git {
		phrase += ", and those in git"
	}
	return phrase
}
