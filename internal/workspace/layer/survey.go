package layer

import (
	"errors"
	"io"
	"path/filepath"
	"strconv"

	"sbx/internal/workspace/safefs"
)

// Survey records which of the layer's paths exist on the host, and which folders are there. Outside the snapshot, that
// is how a later deletion or swap on the host is found.
func (o *Overlay) Survey() error {
	seen, _ := safefs.LoadTable(o.path("seen"))
	known := len(seen)
	for i, source := range o.Sources() {
		o.survey(source, o.path(strconv.Itoa(i), "upper"), seen)
	}
	if len(seen) == known {
		return nil
	}
	return seen.Save(o.path("seen"))
}

// survey goes only where the host has a folder too, so new trees cost nothing.
func (o *Overlay) survey(dir, upper string, seen safefs.Table) {
	entries, _ := safefs.Plain.List(upper)
	for _, entry := range entries {
		path := join(dir, entry.Name())
		key := o.original(path)
		if seen[key] == "" {
			switch host := safefs.Plain.Stat(path); {
			case host.IsDir() && !mayHaveMoved(host, safefs.Plain.Stat(dir), o.baselineOf(path).began):
				seen[key] = inode(host)
			case host.Exists():
				seen[key] = noted
			}
		}
		if seen[key] != "" && entry.IsDir() {
			o.survey(path, join(upper, entry.Name()), seen)
		}
	}
}

// base is where KeepBase put a file as the host had it at the start.
func (o *Overlay) base(path string) string { return o.path("base", o.original(path)) }

// KeepBase saves a file's original content, once the layer has its own version.
func (o *Overlay) KeepBase(path string, content io.ReadSeeker) error {
	if !safefs.Plain.Stat(o.Upper(path)).Exists() || safefs.Plain.Stat(o.base(path)).Exists() {
		return nil
	}
	_, err := content.Seek(0, io.SeekStart)
	err = errors.Join(err, safefs.Plain.Mkdir(filepath.Dir(o.base(path))))
	return errors.Join(err, safefs.Plain.Write(o.base(path), 0o600, content))
}
