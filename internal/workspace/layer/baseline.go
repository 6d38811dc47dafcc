package layer

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"sbx/internal/workspace/safefs"
)

// baseline is the start of a run. An entry of the layer is compared with the host as it was at the start of the run
// that first wrote it, since that run saw the user's earlier changes, and no later run sees any.
type baseline struct {
	run   string
	began int64
}

func (b baseline) String() string { return fmt.Sprint(b.run, " ", b.began) }

func (o *Overlay) baselineOf(path string) baseline {
	if o.about[latestKey] == "" {
		return baseline{o.ID, o.about.Int("began")}
	}
	found := o.about[o.key(fromKey, path)]
	for dir := path; found == "" && dir != "/"; dir = filepath.Dir(dir) {
		found = o.about[o.key(belowKey, dir)]
	}
	run, began, _ := strings.Cut(cmp.Or(found, o.about[latestKey]), " ")
	nanos, _ := strconv.ParseInt(began, 10, 64) // without it, everything counts as changed
	return baseline{run, nanos}
}

// LatestRun returns the id of the last run that has been planned in the layer.
func (o *Overlay) LatestRun() string {
	run, _, _ := strings.Cut(cmp.Or(o.about[latestKey], o.ID), " ")
	return run
}

// pinBaselines records the baseline of all that the layer has, and makes next that of whatever is written from now on.
func (o *Overlay) pinBaselines(next baseline) error {
	pinned := safefs.Table{latestKey: next.String()}
	for i, source := range o.Sources() {
		if err := o.pin(source, o.path(strconv.Itoa(i), "upper"), pinned); err != nil {
			return err
		}
	}
	maps.DeleteFunc(o.about, func(key, _ string) bool { return hasAnyPrefix(key, fromKey, belowKey) })
	maps.Copy(o.about, pinned)
	return nil
}

func (o *Overlay) pin(path, upper string, pinned safefs.Table) error {
	was := o.baselineOf(path).String()
	bothFolders := o.access.Stat(upper).IsDir() && o.access.Stat(path).IsDir()
	if !bothFolders || o.isOpaque(upper) {
		pinned[o.key(belowKey, path)] = was
	}
	if !bothFolders {
		return nil
	}
	if o.isSettled(path, upper) { // apply has made the host's folder
		pinned[o.key(fromKey, path)] = pinned[latestKey]
	} else {
		pinned[o.key(fromKey, path)] = was
	}
	names, err := o.access.Names(upper)
	for _, name := range names {
		if err == nil {
			err = o.pin(join(path, name), join(upper, name), pinned)
		}
	}
	return err
}
