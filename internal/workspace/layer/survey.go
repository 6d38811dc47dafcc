package layer

import (
	"errors"
	"io"
	"strconv"

	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
)

// Survey records which of the layer's paths exist on the host, so that deleting one there later counts as a conflict.
func (o *Overlay) Survey() error {
	seen, _ := safefs.LoadTable(o.path("seen"))
	known := len(seen)
	for i, source := range o.Sources() {
		survey(source, o.path(strconv.Itoa(i), "upper"), seen)
	}
	if len(seen) == known {
		return nil
	}
	return seen.Save(o.path("seen"))
}

// survey goes only where the host has a folder too, so new trees cost nothing.
func survey(dir, upper string, seen safefs.Table) {
	entries, _ := safefs.Plain.List(upper)
	for _, entry := range entries {
		path := join(dir, entry.Name())
		if seen[path] == "" && safefs.Plain.Stat(path).Exists() {
			seen[path] = "1"
		}
		if seen[path] != "" && entry.IsDir() {
			survey(path, join(upper, entry.Name()), seen)
		}
	}
}

// base is where KeepBase put a file as the host had it at the start.
func (o *Overlay) base(path string) string { return o.path("base", path) }

// KeepBase saves a file's original content, once the layer has its own version.
func (o *Overlay) KeepBase(path string, content io.ReadSeeker) error {
	if !safefs.Plain.Stat(o.Upper(path)).Exists() || safefs.Plain.Stat(o.base(path)).Exists() {
		return nil
	}
	_, err := content.Seek(0, io.SeekStart)
	err = errors.Join(err, safefs.Plain.Mkdir(o.path("base", path, "..")))
	return errors.Join(err, safefs.Plain.Write(o.base(path), 0o600, content))
}

// ownConfig returns the layer's version of a git configuration, and the keys that the sandbox changed in it.
func (o *Overlay) ownConfig(path string) (sandbox *git.Config, changed []git.Key) {
	text, known := o.about[baseKey+path]
	if !known {
		return nil, nil
	}
	base, err := git.ParseConfig(text)
	sandbox, unreadable := git.ReadConfig(o.access, o.Upper(path))
	if err != nil || unreadable != nil {
		return nil, nil
	}
	return sandbox, git.Differences(base, sandbox)
}

// mergeConfigs shows each git configuration as the host's current one plus the sandbox's changes.
func (c *comparison) mergeConfigs() []Change {
	var changes []Change
	for _, change := range c.changes {
		if sandbox, changed := c.ownConfig(change.Path); sandbox != nil {
			merged := c.path("merged", change.Path)
			host, err := git.ReadConfig(c.access, change.Path)
			if err == nil {
				err = errors.Join(
					c.access.Mkdir(c.path("merged", change.Path, "..")),
					c.access.WriteBytes(merged, []byte(host.Take(sandbox, changed))),
					c.access.Chmod(merged, change.Old.Perm()),
				)
			}
			if err == nil && sameConfig(c.access, change.Path, merged) {
				continue
			} else if err == nil {
				change.Held = merged
				change.New = c.access.Stat(merged)
				change.Conflict = false
			}
		}
		changes = append(changes, change)
	}
	return changes
}

// CarryUpstreams writes the branch upstreams that the sandbox set to the host's configuration.
func (o *Overlay) CarryUpstreams(path string) (err error) {
	if sandbox, changed := o.ownConfig(path); sandbox != nil {
		_, err = carryUpstreams(path, changed, sandbox)
	}
	return err
}
