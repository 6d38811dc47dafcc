package layer

import (
	"path/filepath"
	"strings"
)

// Begin implements Layer. It notes whatever would look like the user's work if apply were killed. A file that is only
// written needs no note, since it is then either as it was, or equal to the layer's.
func (o *Overlay) Begin(changes []*Change) error {
	for path, known := range o.folders { // what apply writes next to a folder makes it look moved
		o.about[o.key(folderKey, path)] = known
	}
	for _, change := range changes {
		if change.Ref != nil {
			o.about[o.key(lockedKey, change.Ref.GitDir)] = "1"
			continue
		}
		if filepath.Base(change.Path) == "index" && len(o.GitDirs(change.Path)) > 0 {
			o.about[o.key(lockedKey, filepath.Dir(change.Path))] = "1"
		}
		if change.Merged {
			o.about[o.key(resultKey, change.Path)] = o.digest(change.Held)
		}
		if change.Conflict || change.Old.IsDir() || change.New.IsDir() {
			o.noteBegun(change.Path)
		} else {
			o.noteBegun(filepath.Dir(change.Path))
		}
	}
	return o.Save()
}

func (o *Overlay) noteBegun(path string) {
	for ; path != "/" && o.about[o.key(begunKey, path)] == ""; path = filepath.Dir(path) {
		o.about[o.key(begunKey, path)] = noted
	}
}

// Locked lists the git folders in which an apply has taken git's locks, and may have left them.
func (o *Overlay) Locked() (gitDirs []string) {
	for key := range o.about {
		if gitDir, found := strings.CutPrefix(key, lockedKey); found {
			gitDirs = append(gitDirs, o.Current(gitDir))
		}
	}
	return gitDirs
}

// Done implements Layer.
func (o *Overlay) Done(changes []*Change) error {
	for _, change := range changes {
		if change.Ref != nil {
			o.about[o.key(settledKey, change.Path)] = refStamp(change.Ref)
		} else {
			o.about[o.key(settledKey, change.Path)] = o.access.Stat(o.Upper(change.Path)).Stamp()
		}
	}
	return o.Save()
}
