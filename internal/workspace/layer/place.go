package layer

import (
	"fmt"
	"strconv"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/safefs"
)

// identity leaves out the device, whose number can change with a reboot.
func identity(path string) string {
	id := safefs.Plain.Identify(path)
	return fmt.Sprint(id.Inode, " ", id.Birth)
}

// Displaced lists the folders under the layer that are missing, or are no longer the ones that the run had.
func (o *Overlay) Displaced() (sources []string) {
	for i, source := range o.Sources() {
		was := o.about[identityKey+strconv.Itoa(i)]
		younger := was == "" && safefs.Plain.Identify(source).Birth > o.about.Int("began") // a layer of 0.1.1
		if !safefs.Plain.Stat(source).IsDir() || younger || was != "" && was != identity(source) {
			sources = append(sources, source)
		}
	}
	return sources
}

// Follow puts the layer over dir, if that is the project's own folder under a new name.
func (o *Overlay) Follow(dir string) (followed bool, err error) {
	for i, source := range o.Sources() {
		if source == o.Dir() && o.about[identityKey+strconv.Itoa(i)] == identity(dir) {
			o.about[movedKey] = dir
			o.sources = nil
			return true, o.Save()
		}
	}
	return false, nil
}

// Current returns where a path from the time of the run is now. The layer's tables keep the old paths.
func (o *Overlay) Current(path string) string { return rebase(path, o.about["dir"], o.about[movedKey]) }

// Since is Current for the paths of a run that had the project at dir.
func (o *Overlay) Since(dir string) func(path string) string {
	return func(path string) string { return rebase(path, dir, o.Dir()) }
}

func (o *Overlay) original(path string) string {
	return rebase(path, o.about[movedKey], o.about["dir"])
}

func (o *Overlay) key(prefix, path string) string { return prefix + o.original(path) }

func rebase(path, from, to string) string {
	if from == "" || to == "" || !plan.Under(path, from) {
		return path
	}
	return to + path[len(from):]
}
